/**
 * Checks our forward pass against llama.cpp's. If the two differed, a model would seem to train well here and then
 * produce garbage in llama.cpp, where it is run.
 */
import { basename } from 'node:path'
import { WhetstoneError } from '../contract/errors'
import type { LanguageModel } from '../models/language-model'
import { Context } from '../sampling/context'
import { Graph } from '../tensor/graph'
import { Operations } from '../tensor/operations'

const TEXT =
  'A baker opens her shop at six. She sells 12 loaves by noon, and then the baker closes her shop and walks home.'
const [MAX_TOKENS, COMPARED_TOKENS] = [32, 8]

/** The largest KL divergence allowed, in nats. Rounding gives about 0.003, and a wrong graph 0.6 or more. */
const MAX_DIVERGENCE = 0.25

/** A text's tokens, and llama.cpp's logits after each of the last `COMPARED_TOKENS` of them. */
export interface ReferenceLogits {
  tokens: Int32Array
  logits: Float32Array[]
}

export async function logitsOfLlamaCpp(path: string, threads: number): Promise<ReferenceLogits> {
  using context = await Context.open(path, 'cpu', { cells: 256, sequences: 1, inPlace: true })
  context.threads = threads
  const tokens = context.tokensOf(TEXT).slice(0, MAX_TOKENS)
  const [sequence, logits] = [context.fork(), [] as Float32Array[]]
  await context.read(sequence, tokens.slice(0, -COMPARED_TOKENS))
  for (const token of tokens.slice(-COMPARED_TOKENS)) logits.push((await context.read(sequence, [token])).slice())
  return { tokens: Int32Array.from(tokens), logits }
}

function logSoftmax(logits: Float32Array): Float32Array {
  const maxLogit = logits.reduce((max, logit) => Math.max(max, logit))
  const logSumExp = maxLogit + Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit - maxLogit), 0))
  return logits.map((logit) => logit - logSumExp)
}

/** Returns KL(llama.cpp ‖ `model`) in nats, averaged over the compared positions. */
export async function divergence(model: LanguageModel, { tokens, logits }: ReferenceLogits): Promise<number> {
  using graph = new Graph(model.device)
  const tree = { tokens, positions: tokens.map((_, position) => position), ends: tokens.map(() => tokens.length) }
  const all = await model.logits(new Operations(graph), tree)
  const last = await graph.evaluate(graph.slice(all, 1, tokens.length - logits.length, logits.length))
  return logits.map(logSoftmax).reduce((mean, theirs, row) => {
    const ours = logSoftmax(last.subarray(row * theirs.length, (row + 1) * theirs.length))
    const kl = theirs.reduce((sum, logP, token) => sum + Math.exp(logP) * (logP - ours[token]!), 0)
    return mean + kl / logits.length
  }, 0)
}

export async function checkAgreement(model: LanguageModel, reference: ReferenceLogits): Promise<void> {
  const kl = await divergence(model, reference)
  // A NaN divergence passes this check, because the training loop reports non-finite weights with a better message.
  if (!(kl > MAX_DIVERGENCE)) return
  throw new WhetstoneError(
    'unsupported_model',
    `Whetstone and llama.cpp compute different results from ${basename(model.gguf.path)} (a divergence of ${kl.toFixed(2)}), so a fine-tune of it would not work there.`,
    'Choose another model, and please report this one.',
  )
}
