import type { Graph } from './graph'
import type { Tensor } from './tensor'

/**
 * Plans the gathers of `scatterAdd`. Array k holds, for each of `rows`, the position in `indices` of that row's k-th
 * occurrence, or `indices.length` (the row of zeros) if it has no more.
 */
function occurrencesOf(rows: Int32Array, indices: Int32Array): Int32Array[] {
  const rounds: Int32Array[] = []
  const uses = new Map([...rows].map((row, outputRow) => [row, { outputRow, count: 0 }]))
  indices.forEach((row, position) => {
    const use = uses.get(row)!
    const round = (rounds[use.count++] ??= new Int32Array(rows.length).fill(indices.length))
    round[use.outputRow] = position
  })
  return rounds
}

/**
 * Returns one row for each of `rows`: the sum of the rows i of `input` for which `indices[i]` is that row.
 *
 * No backend has a scatter-add that sums repeated indices in a fixed order. To stay deterministic, this sums a series
 * of gathers instead, from a copy of `input` that ends in a row of zeros.
 */
export function scatterAdd(graph: Graph, input: Tensor, indices: Int32Array, rows: Int32Array): Tensor {
  const padded = graph.padTo(input, 1, indices.length + 1)
  let total: Tensor | undefined
  for (const positions of occurrencesOf(rows, indices)) {
    const round = graph.getRows(padded, graph.input(positions))
    total = total ? graph.add(total, round) : round
  }
  return total!
}
