/** Turns one stored tensor into its GGUF form, a few megabytes at a time. */
import { readPieces, readRange } from '../../formats/files'
import { toFloat32 } from '../../formats/floats'
import { byteSize, GgmlType } from '../../formats/ggml-types'
import type { Weight } from './checkpoint'
import { convertStack, transpose } from './expert-stacks'
import { faulty } from './folder'
import type { PlannedTensor } from './plan'

/** The bytes of reordered rows that are held at a time. */
const PIECE_BYTES = 2 ** 22

/** In PyTorch's order. */
export function writtenShape({ shape, reshaped, rowOrder, isTransposed }: PlannedTensor): number[] {
  if (isTransposed) return shape.toReversed()
  return reshaped ?? (rowOrder ? shape.with(0, rowOrder.length) : shape)
}

/** `type` is F32, or the stored type. */
export async function* convertWeight(weight: Weight, type: number): AsyncGenerator<Uint8Array> {
  const { columnOrder } = weight
  for await (const stored of piecesOf(weight)) {
    const piece = columnOrder ? reorderColumns(stored, columnOrder, weight) : stored
    // `widen` checks for NaN and infinity. Data that is not widened goes to the quantizer, which does the same.
    yield type === GgmlType.F32 ? widen(weight, piece) : piece
  }
}

function piecesOf(weight: Weight): AsyncIterable<Uint8Array> {
  const { source, shape, rowOrder, columnOrder, stack } = weight
  if (stack) return convertStack(weight)
  if (weight.isTransposed) return readTransposed(weight)
  const rowBytes = source.bytes / (shape[0] ?? 1)
  if (rowOrder) return readRows(source, rowOrder, rowBytes)
  return readPieces(source.path, source.offset, source.bytes, columnOrder && rowBytes * rowsInPiece(rowBytes))
}

async function* readTransposed({ source, shape }: Weight): AsyncGenerator<Uint8Array> {
  const columns = new Int32Array(shape[1]!).map((_, column) => column)
  yield transpose(await readRange(source.path, source.offset, source.bytes), source.type, columns.length, columns)
}

const rowsInPiece = (rowBytes: number) => Math.ceil(PIECE_BYTES / rowBytes)

/** Reads rows in any order. The rows of a piece that are neighbours in the file are read together. */
async function* readRows(source: Weight['source'], order: Int32Array, rowBytes: number): AsyncGenerator<Uint8Array> {
  for (let start = 0; start < order.length; start += rowsInPiece(rowBytes)) {
    const wanted = order.subarray(start, start + rowsInPiece(rowBytes))
    const sorted = wanted.toSorted()
    const rows = new Map<number, Uint8Array>()
    for (let first = 0, end = 1; first < sorted.length; first = end++) {
      while (sorted[end] === sorted[end - 1]! + 1) end++
      const run = await readRange(source.path, source.offset + sorted[first]! * rowBytes, (end - first) * rowBytes)
      for (const [place, row] of sorted.subarray(first, end).entries())
        rows.set(row, run.subarray(place * rowBytes, (place + 1) * rowBytes))
    }
    const piece = new Uint8Array(wanted.length * rowBytes)
    wanted.forEach((row, place) => piece.set(rows.get(row)!, place * rowBytes))
    yield piece
  }
}

function reorderColumns(rows: Uint8Array, order: Int32Array, { source, shape }: Weight): Uint8Array {
  const [rowBytes, valueBytes] = [source.bytes / shape[0]!, byteSize(source.type, [1])]
  const result = new Uint8Array((rows.length / rowBytes) * order.length * valueBytes)
  for (let row = 0, to = 0; row < rows.length; row += rowBytes)
    for (const column of order)
      for (let byte = 0; byte < valueBytes; byte++) result[to++] = rows[row + column * valueBytes + byte]!
  return result
}

function widen({ source, map }: Weight, piece: Uint8Array): Uint8Array {
  const values = toFloat32(source.type, piece)
  for (let index = 0; index < values.length; index++) {
    if (!Number.isFinite(values[index]))
      throw faulty(`${source.name} holds NaN or infinity`, 'Use another copy of the model.')
  }
  return new Uint8Array((map ? values.map((value) => map(value)) : values).buffer)
}
