/** One forward pass of the scheduler: which tokens it holds, and the logits that it gives. */
import { isTileToken } from '../../formats/tile-tokens'
import type { LanguageModel } from '../../models/language-model'
import type { Tuning } from '../../models/tuning'
import { Graph } from '../../tensor/graph'
import type { KeyValueCache } from '../../tensor/key-value-cache'
import { Operations, primitivesFor } from '../../tensor/operations'
import type { Layout } from '../prefix-cache'
import { pastTile, type Slot } from '../slot'
import type { Logits } from './choose-token'

/**
 * Chooses a pass's tokens. Every sequence gets its next one, and prompts share `promptTokens` more equally, so that a
 * short prompt never waits for a long one. `ready` has the sequences whose last token is among them.
 *
 * A picture's tile cannot be cut, so one that does not fit waits for a later pass. That of the oldest prompt never
 * waits, however long it is.
 */
export function fill<Sequence extends { slots: readonly Slot[] }>(
  sequences: readonly Sequence[],
  promptTokens: number,
): { batch: Set<Slot>; ready: Sequence[] } {
  const [batch, ready] = [new Set<Slot>(), [] as Sequence[]]
  // The cache keeps no logits, so the last token is computed even if another sequence has left it there.
  const firstMissing = ({ slots }: Sequence) =>
    slots.findLastIndex((slot, index) => index < slots.length - 1 && (slot.resumable || batch.has(slot))) + 1
  const byNeed = sequences
    .map((sequence) => ({ sequence, need: sequence.slots.length - firstMissing(sequence) }))
    .sort((one, other) => one.need - other.need)
  const oldest = sequences.find((sequence) => sequence.slots.length - firstMissing(sequence) > 1)
  let room = promptTokens
  byNeed.forEach(({ sequence }, index) => {
    const [{ slots }, first] = [sequence, firstMissing(sequence)]
    const share = Math.min(slots.length, first + 1 + Math.floor(room / (byNeed.length - index)))
    let end = pastTile(slots, share)
    if (end - first - 1 > room && sequence !== oldest)
      end = Math.max(first, slots.findLastIndex(({ token }, place) => place < share && !isTileToken(token)) + 1)
    for (const slot of slots.slice(first, end)) batch.add(slot)
    room = Math.max(0, room - Math.max(0, end - first - 1))
    if (end === slots.length) ready.push(sequence)
  })
  return { batch, ready }
}

interface Pass {
  tuning: Tuning | undefined
  layout: Layout
  /** The slots of the pass after which logits are needed. */
  outputs: readonly Slot[]
}

export async function compute(
  model: LanguageModel,
  cache: KeyValueCache,
  { tuning, layout, outputs }: Pass,
): Promise<Logits[]> {
  const { order, tree, ...cached } = layout
  // A pass in the middle of a long prompt needs no logits. It asks for one row so that every layer runs.
  const places = outputs.length > 0 ? Int32Array.from(outputs, (slot) => order.indexOf(slot)) : Int32Array.of(0)
  using graph = new Graph(model.device)
  const logits = await model.nextLogits(
    new Operations(graph),
    { tree, places },
    { tuning, cached: { cache, ...cached } },
  )
  let all!: Float32Array
  graph.observe(logits, (values) => (all = values))
  // Any one token's log-probability gives the softmax's divisor, which a kernel finds far faster than JavaScript.
  const firstTokens = new Int32Array(places.length)
  const ofFirstToken = await graph.evaluate(primitivesFor(graph).crossEntropy(logits, firstTokens, undefined).output)

  const width = model.spec.vocabulary
  return outputs.map((_, row) => {
    const values = all.subarray(row * width, (row + 1) * width)
    return { values, logSum: values[0]! - ofFirstToken[row]! }
  })
}
