/** Loads the model for a job. A GPU's driver can give wrong numbers and no error, so it is first held to the CPU. */
import { WhetstoneError } from '../contract/errors'
import type { Engine } from '../contract/workers/trainer'
import { Random } from '../formats/random'
import { freshAdapter } from '../models/adapter'
import { LanguageModel } from '../models/language-model'
import { Lora } from '../models/lora'
import { LanguageLearner } from './language-learner'
import { crossEntropy } from './objectives/cross-entropy'
import { Policy } from './policy'

/** Past the widest tile of a GPU's products, and a multiple of none, since the edges are where they go wrong. */
const TOKENS = 136
/** Sound devices differ by a few hundredths, because they round differently. */
const MOST_ERROR = 0.2

/** The gradient of a made-up example through one layer, which takes every operation that training does. */
async function sampleGradient(whole: LanguageModel): Promise<Float32Array> {
  const model = whole.firstLayer()
  const random = new Random(0, 'device check')
  const adapter = freshAdapter(model.blueprint, { rank: 4, alpha: 4, seed: 0 })
  for (const { b } of adapter.layers.values()) b.set(b.map(() => (random.next() - 0.5) / 10))
  const tokens = Int32Array.from({ length: TOKENS }, () => random.next() * model.blueprint.vocabulary)
  using lora = new Lora(model, adapter)
  const neverApplied = { tuning: 'lora', adam_beta1: 0, adam_beta2: 0, weight_decay: 0 } as const
  using learner = new LanguageLearner(new Policy(model, lora), crossEntropy(model.blueprint.vocabulary), neverApplied)
  await learner.accumulate([{ index: 0, examples: [{ tokens, trained: new Uint8Array(TOKENS).fill(1, 1) }] }])
  return learner.gradient.read()
}

async function agree(model: LanguageModel, onCpu: LanguageModel): Promise<boolean> {
  const [actual, expected] = [await sampleGradient(model), await sampleGradient(onCpu)]
  const difference = actual.reduce((total, value, index) => total + (value - expected[index]!) ** 2, 0)
  const size = expected.reduce((total, value) => total + value ** 2, 0)
  // A model that is not finite on the CPU either is no fault of the device, and scoring will say so.
  return !Number.isFinite(size) || difference <= MOST_ERROR ** 2 * size
}

export async function openModel(engine: Engine): Promise<LanguageModel> {
  const model = await LanguageModel.load(engine.model, engine)
  if (model.device.isCpu) return model
  const loadOnCpu = () => LanguageModel.load(engine.model, { ...engine, device: 'cpu' })
  let isSound = false
  try {
    using onCpu = await loadOnCpu()
    isSound = await agree(model, onCpu)
  } finally {
    if (!isSound) model[Symbol.dispose]()
  }
  if (isSound) return model

  const fault = `${model.device.found.name} gave wrong results on a test batch`
  if (engine.device !== 'auto') {
    throw new WhetstoneError('device_unavailable', `${fault}.`, 'Update its driver, or set the device to cpu.')
  }
  const instead = await loadOnCpu()
  instead.device.warnings.push(`${fault}, so the CPU is used. A newer driver may mend that.`)
  return instead
}
