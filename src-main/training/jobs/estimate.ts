import type { Method } from '../../contract/methods'
import type { Estimate } from '../../contract/run'
import type { Job } from '../../contract/workers/trainer'
import { TokenFile } from '../../datasets/token-file'
import { freshAdapter } from '../../models/adapter'
import { Lora } from '../../models/lora'
import { trainedCount } from '../../models/trained-shapes'
import { evenRanges } from '../../tensor/ranges'
import { Epochs } from '../batches'
import { LanguageLearner } from '../language-learner'
import { crossEntropy } from '../objectives/cross-entropy'
import { openModel } from '../open-model'
import { microBatches, packRows } from '../packing'
import { Policy } from '../policy'
import { type Row, type Rows, rowsOf } from '../rows'
import { BYTES_FOR_EACH_PARAMETER } from './setup'

/** The host, and the worker with its libraries, before any model is loaded. */
const PROCESS_BYTES = 220 * 2 ** 20
const SAMPLED_STEPS = 16
const TIMED_TOKENS = 256

/** As shares of the time that an adapter takes for the same tokens, forward and back. */
const FORWARD = 0.42
const FULL_TUNING = 1.7
/** A fully tuned weight is read and written several times in each step, which costs as much as this many tokens. */
const FULL_UPDATE_TOKENS = 200

/** Forward passes beside the training itself: for each row once, and in every epoch. */
const extraPasses: Partial<Record<Method, { once: number; always: number }>> = {
  dpo: { once: 1, always: 0 },
  kto: { once: 2, always: 1 },
}

function madeUpRow(length: number, trainedShare: number): Row {
  const trained = new Uint8Array(length + 1).fill(1, length + 1 - Math.ceil(length * trainedShare))
  return { index: 0, examples: [{ tokens: new Int32Array(length + 1), trained }] }
}

function longestRow(rows: Rows): Row {
  let longest = 0
  for (let index = 1; index < rows.count; index++) if (rows.length(index) > rows.length(longest)) longest = index
  return rows.read(longest)
}

/**
 * Packs a sample of the run's steps, times one small step like them on this machine, and scales up. It always times an
 * adapter, since the run that is being considered may be one that does not fit.
 */
export async function estimate({ engine, recipe, train }: Job, signal: AbortSignal): Promise<Estimate> {
  using data = TokenFile.open(train)
  using model = await openModel(engine)
  using lora = new Lora(model, freshAdapter(model.blueprint, recipe))
  const policy = new Policy(model, lora, recipe)
  using learner = new LanguageLearner(policy, crossEntropy(model.blueprint.vocabulary), recipe)
  const rows = rowsOf(data, recipe.method)
  const epochs = new Epochs(rows.count, recipe)

  const sampled = evenRanges(epochs.steps, Math.ceil(epochs.steps / SAMPLED_STEPS))
  const batches = sampled
    .flatMap(({ start }) =>
      microBatches(
        epochs.batch(start + 1).map((index) => rows.read(index)),
        policy.limits,
      ),
    )
    .map((batch) => ({ batch, ...packRows(batch) }))
    .sort((left, right) => right.tree.tokens.length - left.tree.tokens.length)
  const tokens = batches.reduce((total, { tree }) => total + tree.tokens.length, 0)
  const targets = batches.reduce((total, { targets }) => total + targets.length, 0)

  const timedTokens = Math.min(TIMED_TOKENS, Math.ceil(tokens / batches.length))
  // The first pass also reads the weights from disk.
  await learner.accumulate([madeUpRow(1, 1)], signal)
  const start = performance.now()
  await learner.accumulate([madeUpRow(timedTokens, Math.min(1, targets / tokens))], signal)
  const secondsForEachToken = (performance.now() - start) / 1000 / timedTokens

  const isFull = recipe.tuning === 'full'
  const { once, always } = extraPasses[recipe.method] ?? { once: 0, always: 0 }
  const passes =
    (isFull ? FULL_TUNING : 1) + FORWARD * (always + once * Math.min(1, epochs.stepsInEpoch / epochs.steps))
  const tokensInStep = (passes * tokens) / sampled.length + (isFull ? FULL_UPDATE_TOKENS : 0)
  const working = Math.max(
    await learner.workingBytes(batches[0]!.batch),
    await learner.workingBytes([longestRow(rows)]),
  )
  const state = BYTES_FOR_EACH_PARAMETER * trainedCount(model.blueprint, recipe)
  return {
    steps: epochs.steps,
    estimated_mb: Math.round((PROCESS_BYTES + model.weightBytes + state + working) / 2 ** 20),
    estimated_seconds: Math.ceil(secondsForEachToken * tokensInStep * epochs.steps),
  }
}
