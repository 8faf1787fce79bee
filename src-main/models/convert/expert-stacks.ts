/** Converts a tensor that holds all of a layer's experts, one expert at a time. */
import { readRange } from '../../formats/files'
import { byteSize, GgmlType } from '../../formats/ggml-types'
import type { SafeTensor } from '../../formats/safetensors'
import type { Weight } from './checkpoint'
import { faulty } from './folder'

/** An MXFP4 block has 32 values of four bits, and one exponent. */
export const [MXFP4_VALUES, MXFP4_BYTES] = [32, 16]
const NAN_EXPONENT = 255
/** How many rows are transposed at a time, so that they stay in the CPU's cache. */
const TILE = 64

export async function* convertStack({ source, scales, shape, stack }: Weight): AsyncGenerator<Uint8Array> {
  const [count, { outputs }] = [shape[0]!, stack!]
  for (let expert = 0; expert < count; expert++) {
    const own = ({ path, offset, bytes }: SafeTensor) =>
      readRange(path, offset + expert * (bytes / count), bytes / count)
    const values = await own(source)
    if (!scales) {
      yield transpose(values, source.type, shape.at(-1)!, outputs)
      continue
    }
    const exponents = await own(scales)
    if (exponents.includes(NAN_EXPONENT)) throw faulty(`${scales.name} holds NaN`, 'Use another copy of the model.')
    yield repack(values, exponents, shape[2]!, outputs)
  }
}

/** Makes a row of each of the `wanted` columns of a matrix. */
export function transpose(matrix: Uint8Array, type: number, columns: number, wanted: Int32Array): Uint8Array {
  const Values = type === GgmlType.F32 ? Uint32Array : Uint16Array
  // The copy is aligned for its values, which a piece of a file need not be.
  const from = new Values(new Uint8Array(matrix).buffer)
  const rows = from.length / columns
  const to = new Values(wanted.length * rows)
  for (let first = 0; first < rows; first += TILE) {
    const end = Math.min(first + TILE, rows)
    for (let place = 0; place < wanted.length; place++)
      for (let row = first; row < end; row++) to[place * rows + row] = from[row * columns + wanted[place]!]!
  }
  return new Uint8Array(to.buffer)
}

/**
 * Moves the `wanted` rows, each of `blocks` blocks, into ggml's layout, and changes no value. transformers puts values
 * 2i and 2i + 1 in byte i of a block. ggml starts with the exponent, and then puts values i and i + 16 in byte i.
 */
function repack(nibbles: Uint8Array, exponents: Uint8Array, blocks: number, wanted: Int32Array): Uint8Array {
  const result = new Uint8Array(byteSize(GgmlType.MXFP4, [blocks * MXFP4_VALUES, wanted.length]))
  const half = MXFP4_BYTES / 2
  let to = 0
  for (const row of wanted) {
    for (let block = row * blocks; block < (row + 1) * blocks; block++) {
      result[to++] = exponents[block]!
      for (let at = block * MXFP4_BYTES, end = at + half; at < end; at++) {
        const early = nibbles[at]!
        const late = nibbles[at + half]!
        result[to++] = (early & 15) | (late << 4)
        result[to++] = (early >> 4) | (late & 0xf0)
      }
    }
  }
  return result
}
