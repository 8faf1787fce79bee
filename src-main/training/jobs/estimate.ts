import { hasTeacherPass, isRewardModel, specOfKind } from '../../contract/methods'
import type { Recipe } from '../../contract/recipe'
import { pictureDropoutOf } from '../../contract/recipe-rules'
import type { Estimate } from '../../contract/run'
import type { Job } from '../../contract/workers/trainer'
import { Epochs } from '../../datasets/batches'
import { freshAdapter } from '../../models/adapters/adapter'
import { Lora } from '../../models/adapters/lora'
import type { LanguageModel } from '../../models/language-model'
import { type Layer, oneOfEachKind } from '../../models/model-spec'
import { trainedCount } from '../../models/trained-shapes'
import { evenRanges } from '../../tensor/ranges'
import { measureTeaching, withAssumedReply } from '../../tokenization/teacher-work'
import { TokenFile } from '../../tokenization/token-file'
import { LanguageLearner } from '../language-learner'
import { budgetActivations, fixedBytes, loadedBytes, memoryWarning } from '../memory'
import { crossEntropy } from '../objectives/cross-entropy'
import { roundsForward } from '../objectives/registry'
import { openModel } from '../open-model'
import { microBatches, packedLength, packRows } from '../packing'
import { unencodedPictures } from '../pictures'
import { Policy } from '../policy'
import { trialSize, USUAL_TRIALS } from '../rate-search'
import { longestRow, type Row, type Rows, rowsOf } from '../rows'
import { measureEncoder, timeEncoder, withTextForTiles } from './estimate-pictures'

const SAMPLED_STEPS = 16
const MAX_TIMED_LAYERS = 8
export const MAX_TIMED_TOKENS = 2048
/** The work to time, in bytes of weights times tokens. It takes about a second on a laptop. */
const TIMED_WORK = 2e10
const SHORT_PASS_SECONDS = 0.7

/** The cost of a forward pass, and of a full-tuning pass, relative to a LoRA forward and backward pass. */
export const FORWARD_COST = 0.42
const FULL_TUNING_COST = 1.7
/** The optimizer's time for each trainable parameter, which it reads and writes several times. */
const UPDATE_SECONDS = 4e-9

/** Returns the seconds of a LoRA forward and backward pass over `rows`, through some of the model's layers. */
async function timeLayers(fullModel: LanguageModel, layers: Layer[], recipe: Recipe, rows: Row[], signal: AbortSignal) {
  const model = fullModel.withLayers(layers)
  // Turn activation checkpointing off, since `estimate` adds its cost separately.
  model.activationBudget = Infinity
  const adapter = freshAdapter(model.spec, recipe)
  using lora = new Lora(model, adapter)
  const policy = new Policy(model, lora, recipe)
  const listed: Rows = { count: rows.length, read: (at) => rows[at]!, length: (at) => packedLength(rows[at]!) }
  const toleratesRounding = roundsForward(recipe, policy, listed)
  const objective = { ...crossEntropy(model.spec.vocabulary), toleratesRounding }
  using learner = new LanguageLearner(policy, objective, recipe)
  // A short pass is dominated by page faults and background load, so take the best of three.
  const passes: number[] = []
  do {
    const start = performance.now()
    await learner.accumulate(rows, signal)
    passes.push((performance.now() - start) / 1000)
  } while (passes.length < 3 && passes[0]! < SHORT_PASS_SECONDS)
  return Math.min(...passes)
}

/**
 * Times a micro-batch through one layer of each kind, and then through further layers, spread over the model so that
 * its kinds have about their true shares. Returns the seconds for an average layer, and for everything outside the
 * layers, such as the logits.
 */
export async function timeBatch(model: LanguageModel, recipe: Recipe, rows: Row[], signal: AbortSignal) {
  const { layers } = model.spec
  const work = (model.weightBytes / layers.length) * packRows(rows).tree.tokens.length
  const few = oneOfEachKind(layers)
  const count = Math.max(few.length, Math.min(MAX_TIMED_LAYERS, layers.length - 1, Math.floor(TIMED_WORK / work)))
  const byKind = few.flatMap(({ kind }) => layers.filter((layer) => layer.kind === kind))
  const further = Array.from({ length: count }, (_, n) => byKind[Math.floor(((n + 0.5) * layers.length) / count)]!)
  const many = [...few, ...further]
  // Warm up: the first pass also reads the weights from disk and allocates memory.
  await timeLayers(model, many, recipe, work < TIMED_WORK ? rows : [truncateRow(rows[0]!, 2)], signal)
  const [short, long] = [
    await timeLayers(model, few, recipe, rows, signal),
    await timeLayers(model, many, recipe, rows, signal),
  ]
  // A mixture-of-experts model runs an extra forward pass to find its routes, which is taken out here.
  const routing = layers.some(({ router }) => router) ? 1 + FORWARD_COST : 1
  const layer = Math.max(0, long - short) / count / routing
  return { layer, rest: Math.max(0, short - few.length * layer) }
}

/** Keeps the last `length` tokens of each example, and makes sure that at least the final one is trained. */
export function truncateRow(row: Row, length: number): Row {
  const examples = row.examples.map(({ tokens, trained }) => ({
    tokens: tokens.slice(-length),
    trained: trained.slice(-length).fill(0, 0, 1).fill(1, -1),
  }))
  return { ...row, examples }
}

/** The rows of a distillation, whose teacher has not yet answered those that have no reply. */
function withAssumedReplies(file: TokenFile, recipe: Recipe): Rows {
  const { replyTokens } = measureTeaching(file, recipe)
  const read = (index: number) => ({ index, examples: [withAssumedReply(file.read(index), replyTokens)] })
  return { count: file.count, read, length: (index) => file.length(index) }
}

/**
 * Estimates a run's time and memory. It packs a sample of the run's steps, times a typical micro-batch on this machine,
 * and scales up. It always times LoRA, since a full-tuning run might not fit in memory.
 */
export async function estimate(
  { engine, recipe, train, eval: heldOut, vision }: Job,
  signal: AbortSignal,
): Promise<Estimate> {
  using data = TokenFile.open(train)
  using model = await openModel(engine)
  budgetActivations(model, recipe)
  const layers = model.spec.layers.length
  using held = heldOut === null ? null : TokenFile.open(heldOut)
  const stored = [data, held].flatMap((file) => (file ? rowsOf(file, recipe.method) : []))
  const pictures = await unencodedPictures({ tokenFile: train, rows: stored, vision })
  const encoding_seconds = pictures.length > 0 ? await timeEncoder(pictures, vision!, model.device, signal) : undefined
  const rows = withTextForTiles(
    hasTeacherPass(recipe.method) ? withAssumedReplies(data, recipe) : stored[0]!,
    model.spec.vocabulary,
    pictureDropoutOf(recipe),
  )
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
  const typical = middle.map((row) => (packedLength(row) > MAX_TIMED_TOKENS ? truncateRow(row, MAX_TIMED_TOKENS) : row))
  const [{ tree, targets }, time] = [packRows(typical), await timeBatch(model, recipe, typical, signal)]

  const isFull = recipe.tuning === 'full'
  const { once, always } = specOfKind('offline', recipe.method).extraPasses
  const passes =
    (isFull ? FULL_TUNING_COST : 1) + FORWARD_COST * (always + once * Math.min(1, epochs.stepsInEpoch / epochs.steps))
  // Nearly all the time outside the layers is for logits, and a reward model computes none.
  const rest = isRewardModel(recipe.method) ? 0 : time.rest
  const secondsOf = (batch: (typeof batches)[number]) =>
    (time.layer * (passes * layers + FORWARD_COST * (layers - model.keptLayers(batch.tokens))) * batch.tokens) /
      tree.tokens.length +
    (rest * passes * batch.targets) / targets.length
  const update = model.device.isCpu ? UPDATE_SECONDS * trainedCount(model.spec, recipe) : 0
  const step = batches.reduce((total, batch) => total + secondsOf(batch), 0) / sampled.length + update
  const trial = trialSize(rows.count, epochs.steps)
  const probingSteps = USUAL_TRIALS * (trial.steps + (FORWARD_COST * trial.scoredRows) / recipe.batch_size)
  const probing_seconds = recipe.learning_rate === 'auto' ? Math.ceil(step * probingSteps) : undefined

  using lora = new Lora(model, freshAdapter(model.spec, recipe))
  using learner = new LanguageLearner(new Policy(model, lora, recipe), crossEntropy(model.spec.vocabulary), recipe)
  const longest = longestRow(rows)
  const working = Math.max(await learner.workingBytes(batches[0]!.batch), await learner.workingBytes([longest]))
  // The encoder's weights are freed before training starts, but the device keeps its largest graph's memory.
  const encoder = await measureEncoder(pictures, vision, model.device)
  const peak = Math.max(
    loadedBytes(model) + encoder.weights + encoder.working,
    fixedBytes(model, recipe) + Math.max(working, encoder.working),
  )
  const warning = memoryWarning(model, recipe, packedLength(longest))
  return {
    steps: epochs.steps,
    estimated_mb: Math.round(peak / 2 ** 20),
    estimated_seconds: Math.max(1, Math.round(step * epochs.steps)) + (probing_seconds ?? 0) + (encoding_seconds ?? 0),
    probing_seconds,
    encoding_seconds,
    device: model.device.found.kind,
    warnings: [...model.device.warnings, ...(warning ? [warning] : [])],
  }
}
