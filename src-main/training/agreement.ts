/**
 * Checks our forward pass against llama.cpp's. If the two differed, a model would seem to train well here and then
 * produce garbage in llama.cpp, where it is run.
 *
 * llama.cpp rounds activations to 8 bits, and some models have a few huge activations that make this rounding coarse.
 * No fixed limit can tell that from a fault, so a large gap is looked at again on the portable path, which rounds in
 * the same way, and is measured against the model's own rounding noise. That judges the graph. The CPU kernels have
 * their own tests against the portable path, and device-check.ts compares a GPU with it.
 */
import { basename } from 'node:path'
import { WhetstoneError } from '../contract/errors'
import type { LanguageModel } from '../models/language-model'
import type { Layer } from '../models/model-spec'
import { Context } from '../sampling/context'
import { Graph } from '../tensor/graph'
import { Operations } from '../tensor/operations'

const TEXT =
  'A baker opens her shop at six. She sells 12 loaves by noon, and then the baker closes her shop and walks home. ' +
  'On the way she meets a farmer, who tells her that the price of wheat has risen again, and asks what she plans to do.'
/** The first tokens are left out: they lean most on the huge activations, and least on the rotation. */
const [MAX_TOKENS, COMPARED_TOKENS] = [64, 32]

/** KL divergences, in nats. A gap up to the first always passes, and one over the second is never a sound model's. */
const [SMALL_GAP, MAX_GAP] = [0.02, 1]
/** How many times the rounding noise a gap may be, beyond `SMALL_GAP`. */
const NOISE_MULTIPLE = 4
const NUDGE = 1e-5

/** A text's tokens, and llama.cpp's log-probabilities after each of the last `COMPARED_TOKENS` of them. */
export interface Reference {
  tokens: Int32Array
  predictions: Float32Array[]
}

function logSoftmax(logits: Float32Array): Float32Array {
  const maxLogit = logits.reduce((max, logit) => Math.max(max, logit))
  const logSumExp = maxLogit + Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit - maxLogit), 0))
  return logits.map((logit) => logit - logSumExp)
}

export async function referenceOfLlamaCpp(path: string, threads: number): Promise<Reference> {
  using context = await Context.open(path, 'cpu', { cells: 256, sequences: 1, plain: true })
  context.threads = threads
  const [tokens, sequence] = [context.tokensOf(TEXT).slice(0, MAX_TOKENS), context.fork()]
  await context.read(sequence, tokens.slice(0, -COMPARED_TOKENS))
  const logits = await context.advance(tokens.slice(-COMPARED_TOKENS).map((token) => ({ sequence, token })))
  return { tokens: Int32Array.from(tokens), predictions: logits.map(logSoftmax) }
}

/** Our log-probabilities after each of the last `COMPARED_TOKENS` tokens. */
export async function predict(model: LanguageModel, tokens: Int32Array): Promise<Float32Array[]> {
  using graph = new Graph(model.device)
  const tree = { tokens, positions: tokens.map((_, index) => index), ends: tokens.map(() => tokens.length) }
  const all = await model.logits(new Operations(graph), tree)
  const last = await graph.evaluate(graph.slice(all, 1, tokens.length - COMPARED_TOKENS, COMPARED_TOKENS))
  const { vocabulary } = model.spec
  const logitsAt = (row: number) => last.subarray(row * vocabulary, (row + 1) * vocabulary)
  return Array.from({ length: COMPARED_TOKENS }, (_, row) => logSoftmax(logitsAt(row)))
}

/** Returns KL(`expected` ‖ `found`) in nats, averaged over the positions. */
export function divergence(expected: Float32Array[], found: Float32Array[]): number {
  const atRow = (row: Float32Array, index: number) =>
    row.reduce((sum, logP, token) => sum + Math.exp(logP) * (logP - found[index]![token]!), 0)
  return expected.reduce((mean, row, index) => mean + atRow(row, index) / expected.length, 0)
}

/**
 * The model with its embeddings lengthened by `NUDGE`. That changes its exact results by far less than `SMALL_GAP`, but
 * it changes how activations round from the first layer on, whatever kind of layer that is.
 */
function nudged(model: LanguageModel): LanguageModel {
  const [first, ...rest] = model.spec.layers as [Layer, ...Layer[]]
  const mix: Layer['mix'] = (pass, stream) =>
    first.mix(pass, { ...stream, hidden: pass.ops.scale(stream.hidden, 1 + NUDGE) })
  return model.withLayers([{ ...first, mix }, ...rest])
}

/** Returns the gap from llama.cpp if rounding cannot explain it. */
async function unexplainedGap(model: LanguageModel, { tokens, predictions }: Reference, threads: number) {
  const gap = divergence(predictions, await predict(model, tokens))
  // A NaN divergence passes, because the training loop reports non-finite weights with a better message.
  if (!(gap > SMALL_GAP)) return undefined
  if (gap > MAX_GAP) return gap

  using portable = await model.reopen({ device: 'cpu', kernels: 'portable', threads })
  const rounded = await predict(portable, tokens)
  const noise = divergence(rounded, await predict(nudged(portable), tokens))
  const roundedGap = divergence(predictions, rounded)
  return roundedGap > SMALL_GAP + NOISE_MULTIPLE * noise ? roundedGap : undefined
}

export async function checkAgreement(model: LanguageModel, reference: Reference, threads: number): Promise<void> {
  const gap = await unexplainedGap(model, reference, threads)
  if (gap === undefined) return
  throw new WhetstoneError(
    'unsupported_model',
    `Whetstone and llama.cpp compute different results from ${basename(model.gguf.path)} (a divergence of ${gap.toFixed(2)}, more than a sound model's rounding gives), so a fine-tune of it would not work there.`,
    'If its weights have only 1 or 2 bits, choose a larger quantization. Otherwise choose another model, and please report this one.',
  )
}
