import type { Method } from '../../contract/methods'
import type { Recipe } from '../../contract/recipe'
import type { Estimate } from '../../contract/run'
import type { Job } from '../../contract/workers/trainer'
import { Epochs } from '../../datasets/batches'
import { freshAdapter } from '../../models/adapters/adapter'
import { Lora } from '../../models/adapters/lora'
import type { LanguageModel } from '../../models/language-model'
import { trainedCount } from '../../models/trained-shapes'
import { evenRanges } from '../../tensor/ranges'
import { TokenFile } from '../../tokenization/token-file'
import { LanguageLearner } from '../language-learner'
import { budgetActivations, fixedBytes, shortage } from '../memory'
import { crossEntropy } from '../objectives/cross-entropy'
import { openModel } from '../open-model'
import { microBatches, packedLength, packRows } from '../packing'
import { Policy } from '../policy'
import { longestRow, type Row, rowsOf } from '../rows'

const SAMPLED_STEPS = 16
const MAX_TIMED_LAYERS = 8
const MAX_TIMED_TOKENS = 2048
/** Bytes of weights times tokens: about a second on a laptop. */
const TIMED_WORK = 2e10
const SHORT_PASS_SECONDS = 0.7

/** As shares of the time that an adapter takes for the same tokens, forward and back. */
const FORWARD = 0.42
const FULL_TUNING = 1.7
/** For each trained value, which an update reads and writes several times. */
const UPDATE_SECONDS = 4e-9

/** Forward passes beside the training itself: for each row once, and in every epoch. */
const extraPasses: Partial<Record<Method, { once: number; always: number }>> = {
  dpo: { once: 1, always: 0 },
  kto: { once: 2, always: 1 },
}

/** Runs a row through the first layers of a model, with an adapter, and gives the seconds that it took. */
async function timed(whole: LanguageModel, layers: number, recipe: Recipe, rows: Row[], signal: AbortSignal) {
  const model = whole.firstLayers(layers)
  // What recomputation adds is counted apart.
  model.activationBudget = Infinity
  const adapter = freshAdapter(
    { ...model.spec, adaptable: model.spec.adaptable.filter((name) => Number(name.split('.')[1]) < layers) },
    recipe,
  )
  using lora = new Lora(model, adapter)
  using learner = new LanguageLearner(new Policy(model, lora, recipe), crossEntropy(model.spec.vocabulary), recipe)
  // A short pass is mostly its first use of fresh memory, and whatever else the computer did then.
  const passes: number[] = []
  do {
    const start = performance.now()
    await learner.accumulate(rows, signal)
    passes.push((performance.now() - start) / 1000)
  } while (passes.length < 3 && passes[0]! < SHORT_PASS_SECONDS)
  return Math.min(...passes)
}

/** The seconds for a micro-batch: those of a layer, from two depths of the model, and those of all the rest. */
async function timeBatch(model: LanguageModel, recipe: Recipe, rows: Row[], signal: AbortSignal) {
  const { layers, router } = model.spec
  const work = (model.weightBytes / layers) * packRows(rows).tree.tokens.length
  const deep = Math.min(layers, 1 + Math.max(1, Math.min(MAX_TIMED_LAYERS, Math.floor(TIMED_WORK / work))))
  // The first pass also reads the weights from disk, and is handed its memory.
  await timed(model, deep, recipe, work < TIMED_WORK ? rows : [cut(rows[0]!, 2)], signal)
  const [one, several] = [await timed(model, 1, recipe, rows, signal), await timed(model, deep, recipe, rows, signal)]
  // With experts, the timed layers were computed twice.
  const layer = Math.max(0, several - one) / Math.max(1, deep - 1) / (router ? 1 + FORWARD : 1)
  return { layer, rest: Math.max(0, one - layer) }
}

function cut(row: Row, length: number): Row {
  const examples = row.examples.map(({ tokens, trained }) => ({
    tokens: tokens.slice(-length),
    trained: trained.slice(-length).fill(0, 0, 1).fill(1, -1),
  }))
  return { ...row, examples }
}

/**
 * Packs a sample of the run's steps, times a typical micro-batch on this machine, and scales up. It always times an
 * adapter, since the run that is being considered may be one that does not fit.
 */
export async function estimate({ engine, recipe, train }: Job, signal: AbortSignal): Promise<Estimate> {
  using data = TokenFile.open(train)
  using model = await openModel(engine)
  budgetActivations(model, recipe)
  const { layers } = model.spec
  const rows = rowsOf(data, recipe.method)
  const epochs = new Epochs(rows.count, recipe)
  const { limits } = new Policy(model, undefined, recipe)

  const sampled = evenRanges(epochs.steps, Math.ceil(epochs.steps / SAMPLED_STEPS))
  const batches = sampled
    .flatMap(({ start }) =>
      microBatches(
        epochs.batch(start + 1).map((index) => rows.read(index)),
        limits,
      ),
    )
    .map((batch) => ({ batch, ...packRows(batch) }))
    .map(({ batch, tree, targets }) => ({ batch, tokens: tree.tokens.length, targets: targets.length }))
    .sort((left, right) => right.tokens - left.tokens)

  const middle = batches[batches.length >> 1]!.batch
  const typical = middle.map((row) => (packedLength(row) > MAX_TIMED_TOKENS ? cut(row, MAX_TIMED_TOKENS) : row))
  const [{ tree, targets }, time] = [packRows(typical), await timeBatch(model, recipe, typical, signal)]

  const isFull = recipe.tuning === 'full'
  const { once, always } = extraPasses[recipe.method] ?? { once: 0, always: 0 }
  const passes =
    (isFull ? FULL_TUNING : 1) + FORWARD * (always + once * Math.min(1, epochs.stepsInEpoch / epochs.steps))
  const secondsOf = (batch: (typeof batches)[number]) =>
    (time.layer * (passes * layers + FORWARD * (layers - model.keptLayers(batch.tokens))) * batch.tokens) /
      tree.tokens.length +
    (time.rest * passes * batch.targets) / targets.length
  const update = model.device.isCpu ? UPDATE_SECONDS * trainedCount(model.spec, recipe) : 0
  const step = batches.reduce((total, batch) => total + secondsOf(batch), 0) / sampled.length + update

  using lora = new Lora(model, freshAdapter(model.spec, recipe))
  using learner = new LanguageLearner(new Policy(model, lora, recipe), crossEntropy(model.spec.vocabulary), recipe)
  const longest = longestRow(rows)
  const working = Math.max(await learner.workingBytes(batches[0]!.batch), await learner.workingBytes([longest]))
  const short = shortage(model, recipe, packedLength(longest))
  return {
    steps: epochs.steps,
    estimated_mb: Math.round((fixedBytes(model, recipe) + working) / 2 ** 20),
    estimated_seconds: Math.max(1, Math.round(step * epochs.steps)),
    device: model.device.found.kind,
    warnings: [...model.device.warnings, ...(short ? [short] : [])],
  }
}
