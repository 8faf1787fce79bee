/** Builds the policies, objective and learner of a job. Disposing of a result frees what was opened for it. */
import { WhetstoneError } from '../../contract/errors'
import { isRewardModel, specOfKind } from '../../contract/methods'
import { pictureDropoutOf } from '../../contract/recipe-rules'
import type { Stage, Trained } from '../../contract/workers/trainer'
import { Epochs } from '../../datasets/batches'
import { freshAdapter, withHead } from '../../models/adapters/adapter'
import { readAdapter } from '../../models/adapters/adapter-file'
import { Lora } from '../../models/adapters/lora'
import { FullWeights } from '../../models/full-weights'
import { LanguageModel } from '../../models/language-model'
import { trainedCount } from '../../models/trained-shapes'
import type { Tuning } from '../../models/tuning'
import { LanguageLearner } from '../language-learner'
import { BYTES_FOR_EACH_PARAMETER } from '../memory'
import { objectiveFor } from '../objectives/registry'
import { withDropout } from '../picture-dropout'
import { Policy } from '../policy'
import { answerClasses, type Rows, versionsOf } from '../rows'

/** Opens the model with a run's trained weights, or the base model if `trained` is null. */
export async function openPolicy(
  model: LanguageModel,
  { engine, recipe }: Stage,
  trained: Trained | null,
): Promise<Policy & Disposable> {
  const fullModel = trained?.tuning === 'full' ? await LanguageModel.load(trained.path, engine) : undefined
  const lora = trained?.tuning === 'lora' ? new Lora(model, await readAdapter(trained.path, model)) : undefined
  const policy = new Policy(fullModel ?? model, lora, recipe)
  return Object.assign(policy, { [Symbol.dispose]: () => (fullModel ?? lora)?.[Symbol.dispose]() })
}

/**
 * Opens the reference policy, which is the one that the run starts from: the model with any earlier stage's adapter.
 * A reward model's also has its untrained head.
 */
export async function openReference(model: LanguageModel, stage: Stage): Promise<Policy & Disposable> {
  if (isRewardModel(stage.recipe.method)) {
    const lora = await initialLora(model, stage)
    return Object.assign(new Policy(model, lora, stage.recipe), { [Symbol.dispose]: () => lora[Symbol.dispose]() })
  }
  return openPolicy(model, stage, stage.start === null ? null : { tuning: 'lora', path: stage.start })
}

/** Refuses full tuning that cannot fit. The OS overcommits memory and kills the process later, so check first. */
function checkFullTuningFits({ spec, device }: LanguageModel): void {
  const needed = BYTES_FOR_EACH_PARAMETER * trainedCount(spec, { tuning: 'full' })
  if (needed < device.found.totalBytes) return
  const [neededText, totalText] = [needed, device.found.totalBytes].map((bytes) => `${(bytes / 1e9).toFixed(1)} GB`)
  const message = `Training every weight of this model takes over ${neededText} of memory, and there is ${totalText}.`
  throw new WhetstoneError('out_of_memory', message, 'Set `tuning` to lora, or choose a smaller model.')
}

/** Returns the adapter that training starts from: the earlier stage's, or a newly initialised one. */
export async function initialLora(model: LanguageModel, { recipe, start }: Stage): Promise<Lora> {
  const adapter = start === null ? freshAdapter(model.spec, recipe) : await readAdapter(start, model)
  return new Lora(model, isRewardModel(recipe.method) ? withHead(adapter, model.spec, recipe.seed) : adapter)
}

async function initialTuning(model: LanguageModel, stage: Stage): Promise<Tuning> {
  const { recipe } = stage
  if (recipe.tuning === 'lora') return initialLora(model, stage)
  checkFullTuningFits(model)
  return FullWeights.of(model, recipe.init === 'random' ? recipe.seed : undefined)
}

/** Builds the learner and the batch source that an offline recipe asks for. */
export async function setUp(model: LanguageModel, rows: Rows, job: Stage, variations?: Rows) {
  const { recipe } = job
  const epochs = new Epochs(rows.count, recipe, recipe.shuffle === 'stratified' ? answerClasses(rows) : undefined)
  const read = versionsOf(rows, variations, Math.ceil(epochs.steps / epochs.stepsInEpoch))
  function batch(step: number) {
    const epoch = Math.ceil(step / epochs.stepsInEpoch) - 1
    const dropout = { share: pictureDropoutOf(recipe), seed: recipe.seed, step }
    return epochs.batch(step).map((index) => withDropout(read(index, epoch), dropout))
  }
  const source = { steps: epochs.steps, stepsInEpoch: epochs.stepsInEpoch, batch }
  const tuning = await initialTuning(model, job)
  const policy = new Policy(model, tuning, recipe)
  const reference = await openReference(
    model,
    specOfKind('offline', recipe.method).reference ? job : { ...job, start: null },
  )
  const objective = objectiveFor(recipe, reference, rows)
  const learner = new LanguageLearner(policy, objective, recipe)
  const release = () => [learner, reference, tuning].forEach((owned) => owned[Symbol.dispose]())
  return { source, policy, tuning, reference, objective, learner, [Symbol.dispose]: release }
}
