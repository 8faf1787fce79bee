/** Carries the gated delta rule's states from chunk to chunk. `delta-batch.ts` has the arithmetic within a chunk. */
import { appendChain, type Chunk, chunksOf, type DeltaResult, type DeltaRule, deltaSizes } from '../../delta-rule'
import type { Graph } from '../../graph'
import { type CachedStates, listRuns } from '../../primitives'
import { evenRanges, type Range } from '../../ranges'
import type { Tensor } from '../../tensor'
import { type Affine, deltaBatch, PADDED_LENGTHS } from './delta-batch'

const [, CHUNK_TOKENS] = PADDED_LENGTHS
/** How many chunks are computed together. The backward pass recomputes a batch from the states that it starts from. */
const BATCH_CHUNKS = 16

type States = Map<number, Tensor>

/** `initial` has the state before each chunk that has no parent and does not start from zeros. */
function scan(graph: Graph, rule: DeltaRule, chunks: readonly Chunk[], initial?: States) {
  const { size, heads, tokens } = deltaSizes(rule)
  const zeros = graph.once(scan, `${size} ${heads}`, () =>
    graph.input(new Float32Array(size * size * heads), [size, size, heads]),
  )
  const batches = evenRanges(chunks.length, BATCH_CHUNKS)
  /** The state that each chunk ends in. Only those that a later batch starts from outlive their own batch. */
  const ends: States = new Map()

  function apply({ matrix, offset }: Affine, member: number, state: Tensor | undefined): Tensor {
    const own = (all: Tensor) => graph.slice(all, 3, member, 1)
    return state ? graph.add(graph.matmul(own(matrix), state), own(offset)) : graph.copy(own(offset))
  }

  function compute({ start, length }: Range) {
    const members = chunks.slice(start, start + length)
    const batch = deltaBatch(graph, rule, members)
    const starts = members.map(({ parent }, member) => {
      const state = ends.get(parent) ?? initial?.get(start + member)
      ends.set(start + member, apply(batch.step, member, state))
      return state ?? zeros
    })
    return { batch, members, states: graph.concatenate(starts, 3) }
  }

  function backward(gradient: Tensor) {
    const rows = graph.reshape(gradient, [size * heads, tokens])
    const endGradients: States = new Map()
    const parts = batches.toReversed().map((range) => {
      const { batch, members, states } = compute(range)
      const { step, inputGradients } = batch.backward(rows)
      for (const [member, { parent }] of [...members.entries()].toReversed()) {
        if (parent < 0) continue
        const [part, others] = [apply(step, member, endGradients.get(range.start + member)), endGradients.get(parent)]
        endGradients.set(parent, others ? graph.add(others, part) : part)
      }
      const own = members.map((_, member) => endGradients.get(range.start + member) ?? zeros)
      return inputGradients(states, graph.concatenate(own, 3))
    })
    const joined = (name: keyof (typeof parts)[number]) =>
      graph.concatenate(parts.map((part) => part[name]).toReversed(), 1)
    return { mixed: joined('mixed'), logDecay: joined('logDecay'), strength: joined('strength') }
  }

  const outputs = batches.map((range) => {
    const { batch, states } = compute(range)
    return batch.output(states)
  })
  return { output: graph.reshape(graph.concatenate(outputs, 1), [size, heads, tokens]), ends, backward }
}

export function portableDeltaRule(graph: Graph, rule: DeltaRule): DeltaResult {
  return scan(graph, rule, chunksOf(rule.tree, CHUNK_TOKENS))
}

export function portableCachedDeltaRule(graph: Graph, rule: DeltaRule, { states, runs }: CachedStates): Tensor {
  const { size, heads } = deltaSizes(rule)
  const stored = (row: number) => graph.section(states, row * states.shape[0], [size, size, heads])
  const chunks: Chunk[] = []
  const initial: States = new Map()
  /** For each row that this pass writes, the latest chunk whose state goes there. */
  const writers = new Map<number, number>()
  for (const { first: start, end, from, to } of listRuns(runs)) {
    if (!writers.has(from)) initial.set(chunks.length, stored(from))
    writers.set(to, appendChain(chunks, { start, length: end - start }, writers.get(from) ?? -1, CHUNK_TOKENS))
  }
  const { output, ends } = scan(graph, rule, chunks, initial)
  for (const [row, chunk] of writers) graph.keep(graph.copyInto(stored(row), ends.get(chunk)!))
  return output
}
