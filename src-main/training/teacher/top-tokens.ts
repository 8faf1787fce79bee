import { sliceTopTokens } from '../../formats/top-tokens'
import { Graph } from '../../tensor/graph'
import { Operations } from '../../tensor/operations'
import type { TaughtExample } from '../../tokenization/teacher-file'
import type { Example } from '../../tokenization/token-file'
import { microBatches, packRows } from '../packing'
import type { Policy } from '../policy'

interface Options {
  /** The size of the student's vocabulary. A teacher's may be padded further, with tokens that the student lacks. */
  vocabulary: number
  signal?: AbortSignal | undefined
  onExamples?: (done: number) => void
}

/** Returns the examples in their order, each with the teacher's distribution at its trained tokens. */
export async function withTopTokens(
  { model, tuning, limits }: Policy,
  examples: readonly Example[],
  { vocabulary, signal, onExamples }: Options,
): Promise<TaughtExample[]> {
  const taught = new Array<TaughtExample>(examples.length)
  const rows = examples.map((example, index) => ({ index, examples: [example] }))
  let done = 0
  for (const batch of microBatches(rows, limits)) {
    using graph = new Graph(model.device)
    const pack = packRows(batch)
    const among = Math.min(vocabulary, model.spec.vocabulary)
    const found = await model.topTokens(new Operations(graph), pack, among, { tuning, signal })
    let tokens!: Int32Array
    graph.observe(found.tokens, (ids) => (tokens = Int32Array.from(ids)))
    const logProbabilities = await graph.evaluate(found.logProbabilities, signal)
    for (const [at, { index }] of batch.entries()) {
      const { start, length } = pack.spans[at]!
      taught[index] = { ...examples[index]!, teacher: sliceTopTokens({ tokens, logProbabilities }, start, length) }
    }
    onExamples?.((done += batch.length))
  }
  return taught
}
