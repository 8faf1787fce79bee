import { GgmlType } from '../formats/ggml-types'
import type { Graph } from './graph'
import type { Range } from './ranges'
import type { Tensor } from './tensor'

/** CUDA dequantizes these types only in rows that are a multiple of 256 long, which gpt-oss's 2,880 is not. */
const JOINED_TYPES: number[] = [GgmlType.MXFP4, GgmlType.IQ4_NL]
const CUDA_ROW_MULTIPLE = 256

/** How many of a matrix's rows are read as one, so that every backend can dequantize it. */
function rowsToJoin({ type, shape: [inputs, outputs] }: Tensor): number {
  if (!JOINED_TYPES.includes(type)) return 1
  return [1, 2, 4, 8].find((count) => (count * inputs) % CUDA_ROW_MULTIPLE === 0 && outputs % count === 0) ?? 1
}

/** A range of the rows of a matrix of any type, in f32. */
export function unpackedRows(graph: Graph, matrix: Tensor, { start, length }: Range): Tensor {
  const [[inputs], joined] = [matrix.shape, rowsToJoin(matrix)]
  const [first, end] = [Math.floor(start / joined), Math.ceil((start + length) / joined)]
  const indices = graph.once(unpackedRows, `${first} to ${end}`, () =>
    graph.input(Int32Array.from({ length: end - first }, (_, index) => first + index)),
  )
  if (joined === 1) return graph.getRows(matrix, indices)
  const rows = graph.reshape(graph.getRows(graph.reshape(matrix, [joined * inputs, -1]), indices), [inputs, -1])
  return rows.shape[1] === length ? rows : graph.copy(graph.slice(rows, 1, start - first * joined, length))
}
