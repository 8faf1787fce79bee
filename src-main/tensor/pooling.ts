import type { Graph } from './graph'
import type { Tensor } from './tensor'

/** For each of `rows`, the place in `indices` of its first use, then of its second, and so on; or one past the end. */
function usesOf(rows: Int32Array, indices: Int32Array): Int32Array[] {
  const rounds: Int32Array[] = []
  const uses = new Map([...rows].map((row, slot) => [row, { slot, count: 0 }]))
  indices.forEach((row, place) => {
    const use = uses.get(row)!
    const round = (rounds[use.count++] ??= new Int32Array(rows.length).fill(indices.length))
    round[use.slot] = place
  })
  return rounds
}

/**
 * For each of `rows`, the sum of the rows of `input` that `indices` gives to it. No backend adds into repeated rows in a
 * fixed order, so each gathers its uses, and then zeros.
 */
export function pooled(graph: Graph, input: Tensor, indices: Int32Array, rows: Int32Array): Tensor {
  const padded = graph.padTo(input, 1, indices.length + 1)
  let total: Tensor | undefined
  for (const places of usesOf(rows, indices)) {
    const round = graph.getRows(padded, graph.input(places))
    total = total ? graph.add(total, round) : round
  }
  return total!
}
