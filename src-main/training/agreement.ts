/** A model that we computed in another way than llama.cpp would train well, and be garbage where it is run. */
import { basename } from 'node:path'
import { WhetstoneError } from '../contract/errors'
import type { LanguageModel } from '../models/language-model'
import { Context } from '../sampling/context'
import { Graph } from '../tensor/graph'
import { Operations } from '../tensor/operations'

const TEXT =
  'A baker opens her shop at six. She sells 12 loaves by noon, and then the baker closes her shop and walks home.'
const [MAX_TOKENS, COMPARED] = [32, 8]

/** In nats. docs/models.md gives what rounding comes to, and what a fault does. */
const MAX_DIVERGENCE = 0.25

/** The logits after each of the last tokens of a text. */
export interface ReferenceLogits {
  tokens: Int32Array
  logits: Float32Array[]
}

export async function logitsOfLlamaCpp(path: string, threads: number): Promise<ReferenceLogits> {
  using context = await Context.open(path, 'cpu', { cells: 256, sequences: 1, inPlace: true })
  context.threads = threads
  const tokens = context.tokensOf(TEXT).slice(0, MAX_TOKENS)
  const [sequence, logits] = [context.fork(), [] as Float32Array[]]
  await context.read(sequence, tokens.slice(0, -COMPARED))
  for (const token of tokens.slice(-COMPARED)) logits.push((await context.read(sequence, [token])).slice())
  return { tokens: Int32Array.from(tokens), logits }
}

function logSoftmax(logits: Float32Array): Float32Array {
  const top = logits.reduce((most, logit) => Math.max(most, logit))
  const total = top + Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit - top), 0))
  return logits.map((logit) => logit - total)
}

/** The mean Kullback-Leibler divergence from that opinion. */
export async function divergence(model: LanguageModel, { tokens, logits }: ReferenceLogits): Promise<number> {
  using graph = new Graph(model.device)
  const tree = { tokens, positions: tokens.map((_, place) => place), ends: tokens.map(() => tokens.length) }
  const all = await model.logits(new Operations(graph), tree)
  const last = await graph.evaluate(graph.slice(all, 1, tokens.length - logits.length, logits.length))
  return logits.map(logSoftmax).reduce((mean, theirs, row) => {
    const ours = logSoftmax(last.subarray(row * theirs.length, (row + 1) * theirs.length))
    return mean + theirs.reduce((sum, log, token) => sum + Math.exp(log) * (log - ours[token]!), 0) / logits.length
  }, 0)
}

export async function checkAgreement(model: LanguageModel, opinion: ReferenceLogits): Promise<void> {
  const found = await divergence(model, opinion)
  // Weights that are not numbers are the training loop's to report.
  if (!(found > MAX_DIVERGENCE)) return
  throw new WhetstoneError(
    'unsupported_model',
    `Whetstone and llama.cpp compute different results from ${basename(model.gguf.path)} (a divergence of ${found.toFixed(2)}), so a fine-tune of it would not work there.`,
    'Choose another model, and please report this one.',
  )
}
