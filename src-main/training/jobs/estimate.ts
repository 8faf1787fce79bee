import type { Estimate } from '../../contract/run'
import type { Job } from '../../contract/workers/trainer'
import { type Example, TokenFile } from '../../datasets/token-file'
import { evenRanges } from '../../tensor/ranges'
import { openModel } from '../open-model'
import { microBatches, pack } from '../packing'
import { setUp } from './setup'

/** The host, and the worker with its libraries, before any model is loaded. */
const PROCESS_BYTES = 220 * 2 ** 20
/** Weights, gradients and two moments, in f32. */
const BYTES_FOR_EACH_PARAMETER = 16
const SAMPLED_STEPS = 16
const TIMED_TOKENS = 256

function madeUpExample(length: number, trainedShare: number): Example {
  const trained = new Uint8Array(length + 1).fill(1, length + 1 - Math.ceil(length * trainedShare))
  return { tokens: new Int32Array(length + 1), trained }
}

function longestIndex(data: TokenFile): number {
  let longest = 0
  for (let index = 1; index < data.count; index++) if (data.length(index) > data.length(longest)) longest = index
  return longest
}

/** Packs a sample of the run's steps, times one small step like them on this machine, and scales up. */
export async function estimate({ engine, recipe, train }: Job, signal: AbortSignal): Promise<Estimate> {
  using data = TokenFile.open(train)
  using model = await openModel(engine)
  using training = setUp(model, data, recipe)
  const { source, learner, limits } = training

  const sampled = evenRanges(source.steps, Math.ceil(source.steps / SAMPLED_STEPS))
  const batches = sampled
    .flatMap(({ start }) => microBatches(source.batch(start + 1), limits))
    .map((examples) => ({ examples, ...pack(examples) }))
    .sort((left, right) => right.tree.tokens.length - left.tree.tokens.length)
  const tokens = batches.reduce((total, { tree }) => total + tree.tokens.length, 0)
  const targets = batches.reduce((total, { targets }) => total + targets.length, 0)

  const timedTokens = Math.min(TIMED_TOKENS, Math.ceil(tokens / batches.length))
  // The first pass also reads the weights from disk.
  await learner.accumulate([madeUpExample(1, 1)], signal)
  const start = performance.now()
  await learner.accumulate([madeUpExample(timedTokens, Math.min(1, targets / tokens))], signal)
  const secondsForEachToken = (performance.now() - start) / 1000 / timedTokens

  const working = Math.max(
    learner.workingBytes(batches[0]!.examples),
    learner.workingBytes([data.read(longestIndex(data))]),
  )
  const state = BYTES_FOR_EACH_PARAMETER * learner.lora.parameters.values.size
  return {
    steps: source.steps,
    estimated_mb: Math.round((PROCESS_BYTES + model.weightBytes + state + working) / 2 ** 20),
    estimated_seconds: Math.ceil((secondsForEachToken * tokens * source.steps) / sampled.length),
  }
}
