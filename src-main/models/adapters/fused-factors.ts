/**
 * LoRA factors of matrices that are separate in GGUF and are one module in transformers, such as Granite 4's gate and
 * up. LoRA scales by alpha / rank, so B is rescaled whenever the rank changes.
 */
import type { FusedPart } from '../model-spec'
import type { Factors } from './adapter'

/** Makes one module's factors of its parts'. The As are stacked, and the Bs lie along the diagonal. */
export function joinFactors(parts: readonly (Factors & { fused: FusedPart })[]): Factors {
  const rank = parts.reduce((total, part) => total + part.rank, 0)
  const inputs = parts[0]!.a.length / parts[0]!.rank
  const [a, b] = [new Float32Array(rank * inputs), new Float32Array(parts[0]!.fused.outputs * rank)]
  let firstColumn = 0
  for (const part of parts) {
    a.set(part.a, firstColumn * inputs)
    part.b.forEach((value, index) => {
      const row = part.fused.start + Math.floor(index / part.rank)
      b[row * rank + firstColumn + (index % part.rank)] = (value * rank) / part.rank
    })
    firstColumn += part.rank
  }
  return { rank, a, b }
}

/**
 * Cuts the factors of the `rows` outputs from `start` on. It drops the columns of B that act only on other outputs,
 * and so undoes `joinFactors`. Returns nothing if no column is left.
 */
export function cutFactors(whole: Factors, start: number, rows: number): Factors | undefined {
  const own = whole.b.subarray(start * whole.rank, (start + rows) * whole.rank)
  function isUsedIn(values: Float32Array, column: number): boolean {
    for (let index = column; index < values.length; index += whole.rank) if (values[index] !== 0) return true
    return false
  }
  const columns = [...Array(whole.rank).keys()].filter((column) => isUsedIn(own, column) || !isUsedIn(whole.b, column))
  const [rank, inputs] = [columns.length, whole.a.length / whole.rank]
  if (rank === 0) return undefined

  const a = new Float32Array(rank * inputs)
  columns.forEach((column, index) => a.set(whole.a.subarray(column * inputs, (column + 1) * inputs), index * inputs))
  const b = new Float32Array(rows * rank).map(
    (_, index) => (own[Math.floor(index / rank) * whole.rank + columns[index % rank]!]! * rank) / whole.rank,
  )
  return { rank, a, b }
}
