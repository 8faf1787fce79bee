/** Plans the work and the memory of `kernels/delta-rule.c`. */
import { chunksOf, type DeltaResult, type DeltaRule, deltaSizes } from '../../delta-rule'
import type { Graph } from '../../graph'
import type { CachedStates } from '../../primitives'
import type { Tensor } from '../../tensor'
import type { TokenTree } from '../../token-tree'
import type { Kernels } from './library'

// These must equal the constants in `kernels/delta-chunk.h`.
const CHUNK = 32
const ROW_GAP = 16
const CHUNK_MATRICES = 20
const SQUARE_MATRICES = 3

/**
 * Lists the chunks as the kernels' `chunk` structs. A slot holds a state for as long as chunks have yet to start from
 * it. The last of them takes the slot over, so a sequence of any length needs one slot, and a fork one more.
 */
function planChunks(tree: TokenTree) {
  const chunks = chunksOf(tree, CHUNK)
  const slots: number[] = []
  const fields = chunks.flatMap(({ start, length, parent }) => {
    const isLastChild = parent >= 0 && tree.ends[start] === tree.ends[chunks[parent]!.start]
    const slot = parent < 0 ? 0 : slots[parent]! + Number(!isLastChild)
    slots.push(slot)
    return [start, length, parent, slot, Number(tree.ends[start]! > start + length)]
  })
  return { fields, count: chunks.length, slots: 1 + slots.reduce((most, slot) => Math.max(most, slot)) }
}

export function tunedDeltaRule(graph: Graph, kernels: Kernels, rule: DeltaRule): DeltaResult {
  const { mixed, logDecay, strength, tree } = rule
  const { size, heads, keyHeads, tokens } = deltaSizes(rule)
  const { fields, count, slots } = planChunks(tree)
  const chunks = graph.once(tree, 'delta chunks', () => graph.input(Int32Array.from(fields), [5, count]))
  const padded = CHUNK * Math.ceil(size / CHUNK)

  /** Each thread works on one head at a time, so all heads and layers share its memory. One row is for alignment. */
  function scratch(moreRows: number): Tensor {
    const rows = 1 + CHUNK_MATRICES * CHUNK + SQUARE_MATRICES * padded + moreRows
    const shape = [padded + ROW_GAP, rows, Math.min(keyHeads, graph.device.threadCount)]
    return graph.once(tree, `delta scratch ${shape.join()}`, () => graph.leaf(shape))
  }

  const inputs = [mixed, logDecay, strength, chunks]
  return {
    output: graph.kernel(kernels.delta_rule, [size, heads, tokens], [...inputs, scratch(slots * padded)], [keyHeads]),
    backward(gradient) {
      const sources = [...inputs, scratch(tokens + (count + slots) * padded), gradient]
      const all = graph.kernel(kernels.delta_rule_backward, [mixed.size + 2 * strength.size], sources, [keyHeads])
      return {
        mixed: graph.section(all, 0, mixed.shape),
        logDecay: graph.section(all, mixed.size, logDecay.shape),
        strength: graph.section(all, mixed.size + logDecay.size, strength.shape),
      }
    },
  }
}

export function tunedCachedDeltaRule(graph: Graph, kernels: Kernels, rule: DeltaRule, cached: CachedStates): Tensor {
  const { size, heads, keyHeads, tokens } = deltaSizes(rule)
  const runs = graph.once(cached.runs, 'runs', () => graph.input(cached.runs, [4, cached.runs.length / 4]))
  const inputs = [rule.mixed, rule.logDecay, rule.strength, runs, cached.states]
  const output = graph.kernel(kernels.cached_delta_rule, [size, heads, tokens], inputs, [keyHeads])
  // The kernel also updates the states, which later passes need even if this one asks for no logits.
  graph.keep(output)
  return output
}
