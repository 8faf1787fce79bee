/**
 * LoRA factors of matrices that are separate in GGUF and are one module in transformers, such as Granite 4's gate and
 * up. LoRA scales by alpha / rank, so B is rescaled whenever the rank changes. `count` is the number of matrices in a
 * stack of experts, each of which has factors of its own.
 */
import type { FusedPart } from '../model-spec'
import type { Factors } from './adapter'

/** The row of the module's B, counted through the whole stack, of each row of a part's B. */
function rowsInModule({ start, step = 1, outputs }: FusedPart, rows: number, count: number): number[] {
  return Array.from(
    { length: rows * count },
    (_, row) => Math.floor(row / rows) * outputs + start + step * (row % rows),
  )
}

/** Makes one module's factors of its parts'. The As are stacked, and the Bs lie along the diagonal. */
export function joinFactors(parts: readonly (Factors & { fused: FusedPart })[], count = 1): Factors {
  const rank = parts.reduce((total, part) => total + part.rank, 0)
  const inputs = parts[0]!.a.length / parts[0]!.rank / count
  const [a, b] = [new Float32Array(count * rank * inputs), new Float32Array(count * parts[0]!.fused.outputs * rank)]
  let firstColumn = 0
  for (const part of parts) {
    const size = part.rank * inputs
    for (let matrix = 0; matrix < count; matrix++)
      a.set(part.a.subarray(matrix * size, (matrix + 1) * size), (matrix * rank + firstColumn) * inputs)
    const rows = rowsInModule(part.fused, part.b.length / part.rank / count, count)
    part.b.forEach((value, index) => {
      b[rows[Math.floor(index / part.rank)]! * rank + firstColumn + (index % part.rank)] = (value * rank) / part.rank
    })
    firstColumn += part.rank
  }
  return { rank, a, b }
}

/**
 * Cuts out the factors of a part that has `outputs` rows. It drops the columns of B that act only on other outputs, and
 * so undoes `joinFactors`. Returns nothing if no column is left.
 */
export function cutFactors(whole: Factors, part: FusedPart, outputs: number, count = 1): Factors | undefined {
  const rows = rowsInModule(part, outputs, count)
  const valueAt = (row: number, column: number) => whole.b[row * whole.rank + column]!
  function isUsedAnywhere(column: number): boolean {
    for (let row = 0; row < count * part.outputs; row++) if (valueAt(row, column) !== 0) return true
    return false
  }
  const columns = [...Array(whole.rank).keys()].filter(
    (column) => rows.some((row) => valueAt(row, column) !== 0) || !isUsedAnywhere(column),
  )
  const [rank, inputs] = [columns.length, whole.a.length / whole.rank / count]
  if (rank === 0) return undefined

  const a = new Float32Array(count * rank * inputs)
  for (let row = 0; row < count * rank; row++) {
    const from = Math.floor(row / rank) * whole.rank + columns[row % rank]!
    a.set(whole.a.subarray(from * inputs, (from + 1) * inputs), row * inputs)
  }
  const b = new Float32Array(rows.length * rank).map(
    (_, index) => (valueAt(rows[Math.floor(index / rank)]!, columns[index % rank]!) * rank) / whole.rank,
  )
  return { rank, a, b }
}
