/** Loads the model for a job. */
import { existsSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import type { Engine, TrainJob } from '../contract/workers/trainer'
import { Random } from '../formats/random'
import { freshAdapter } from '../models/adapters/adapter'
import { Lora } from '../models/adapters/lora'
import { LanguageModel } from '../models/language-model'
import { checkAgreement, logitsOfLlamaCpp } from './agreement'
import { LanguageLearner } from './language-learner'
import { crossEntropy } from './objectives/cross-entropy'
import { Policy } from './policy'
import { openOnSoundDevice } from './sound-device'

/** Past the widest tile of a GPU's products, and a multiple of none, since the edges are where they go wrong. */
const TOKENS = 136

/** The gradient of a made-up example through one layer, which takes every operation that training does. */
async function sampleGradient(whole: LanguageModel): Promise<Float32Array> {
  const model = whole.firstLayers(1)
  const random = new Random(0, 'device check')
  const adapter = freshAdapter(model.spec, { rank: 4, alpha: 4, seed: 0 })
  for (const { b } of adapter.layers.values()) b.set(b.map(() => (random.next() - 0.5) / 10))
  const tokens = Int32Array.from({ length: TOKENS }, () => random.next() * model.spec.vocabulary)
  using lora = new Lora(model, adapter)
  const neverApplied = { tuning: 'lora', adam_beta1: 0, adam_beta2: 0, weight_decay: 0 } as const
  using learner = new LanguageLearner(new Policy(model, lora), crossEntropy(model.spec.vocabulary), neverApplied)
  await learner.accumulate([{ index: 0, examples: [{ tokens, trained: new Uint8Array(TOKENS).fill(1, 1) }] }])
  return learner.gradient.read()
}

export function openModel(engine: Engine): Promise<LanguageModel> {
  return openOnSoundDevice(
    engine.device,
    (device) => LanguageModel.load(engine.model, { ...engine, device }),
    sampleGradient,
  )
}

/** At a model's first use, it is compared with llama.cpp, which is closed again before our own copy is loaded. */
export async function openForTraining({
  engine,
  compared,
}: Pick<TrainJob, 'engine' | 'compared'>): Promise<LanguageModel> {
  if (existsSync(compared)) return openModel(engine)
  const opinion = await logitsOfLlamaCpp(engine.model, engine.threads)
  const model = await openModel(engine)
  try {
    await checkAgreement(model, opinion)
    await writeFile(compared, '')
    return model
  } catch (error) {
    model[Symbol.dispose]()
    throw error
  }
}
