/** Opens what a job computes with. Each result owns what it opened. */
import { WhetstoneError } from '../../contract/errors'
import { specOfKind } from '../../contract/methods'
import type { Stage, Trained } from '../../contract/workers/trainer'
import { Epochs } from '../../datasets/batches'
import { freshAdapter } from '../../models/adapters/adapter'
import { readAdapter } from '../../models/adapters/adapter-file'
import { Lora } from '../../models/adapters/lora'
import { FullWeights } from '../../models/full-weights'
import { LanguageModel } from '../../models/language-model'
import { trainedCount } from '../../models/trained-shapes'
import type { Tuning } from '../../models/tuning'
import { LanguageLearner } from '../language-learner'
import { BYTES_FOR_EACH_PARAMETER } from '../memory'
import { objectiveFor } from '../objectives/registry'
import { Policy } from '../policy'
import type { Rows } from '../rows'

/** The model with what a run has trained, or else as it is. */
export async function openPolicy(
  model: LanguageModel,
  { engine, recipe }: Stage,
  trained: Trained | null,
): Promise<Policy & Disposable> {
  const whole = trained?.tuning === 'full' ? await LanguageModel.load(trained.path, engine) : undefined
  const lora = trained?.tuning === 'lora' ? new Lora(model, await readAdapter(trained.path, model)) : undefined
  const policy = new Policy(whole ?? model, lora, recipe)
  return Object.assign(policy, { [Symbol.dispose]: () => (whole ?? lora)?.[Symbol.dispose]() })
}

/** The policy that the run starts from. */
export function openStart(model: LanguageModel, stage: Stage): Promise<Policy & Disposable> {
  return openPolicy(model, stage, stage.start === null ? null : { tuning: 'lora', path: stage.start })
}

/** The system grants memory that it does not have, and kills the process later, so this is asked beforehand. */
function checkRoom({ spec, device }: LanguageModel): void {
  const needed = BYTES_FOR_EACH_PARAMETER * trainedCount(spec, { tuning: 'full' })
  if (needed < device.found.totalBytes) return
  const [wanted, there] = [needed, device.found.totalBytes].map((bytes) => `${(bytes / 1e9).toFixed(1)} GB`)
  const message = `Training every weight of this model takes over ${wanted} of memory, and there is ${there}.`
  throw new WhetstoneError('out_of_memory', message, 'Set `tuning` to lora, or choose a smaller model.')
}

export async function firstLora(model: LanguageModel, { recipe, start }: Stage): Promise<Lora> {
  return new Lora(model, start === null ? freshAdapter(model.spec, recipe) : await readAdapter(start, model))
}

async function firstTuning(model: LanguageModel, stage: Stage): Promise<Tuning> {
  const { recipe } = stage
  if (recipe.tuning === 'lora') return firstLora(model, stage)
  checkRoom(model)
  return FullWeights.of(model, recipe.init === 'random' ? recipe.seed : undefined)
}

/** The learner and the batches that a recipe asks for. */
export async function setUp(model: LanguageModel, rows: Rows, job: Stage) {
  const { recipe } = job
  const epochs = new Epochs(rows.count, recipe)
  const source = {
    steps: epochs.steps,
    stepsInEpoch: epochs.stepsInEpoch,
    batch: (step: number) => epochs.batch(step).map((index) => rows.read(index)),
  }
  const tuning = await firstTuning(model, job)
  const policy = new Policy(model, tuning, recipe)
  const start = await openStart(model, specOfKind('offline', recipe.method).reference ? job : { ...job, start: null })
  const objective = objectiveFor(recipe, start, rows)
  const learner = new LanguageLearner(policy, objective, recipe)
  const release = () => [learner, start, tuning].forEach((owned) => owned[Symbol.dispose]())
  return { source, policy, tuning, start, objective, learner, [Symbol.dispose]: release }
}
