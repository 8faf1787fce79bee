import type { Job } from '../../contract/workers/trainer'
import type { TokenFile } from '../../datasets/token-file'
import { freshAdapter } from '../../models/adapter'
import type { LanguageModel } from '../../models/language-model'
import { Epochs } from '../batches'
import { LanguageLearner, packLimits } from '../language-learner'
import { crossEntropy } from '../objectives'

/** The learner and the batches that a recipe asks for. */
export function setUp(model: LanguageModel, data: TokenFile, recipe: Job['recipe']) {
  const epochs = new Epochs(data.count, recipe)
  const source = { steps: epochs.steps, batch: (step: number) => epochs.batch(step).map((index) => data.read(index)) }
  const limits = packLimits(model, recipe.micro_batch_size)
  const learner = new LanguageLearner(model, freshAdapter(model.blueprint, recipe), crossEntropy, limits)
  return {
    source,
    learner,
    limits,
    stepsInEpoch: epochs.stepsInEpoch,
    [Symbol.dispose]: () => learner[Symbol.dispose](),
  }
}
