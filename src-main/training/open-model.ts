/** Loads the model for a job. */
import { existsSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import type { Engine, TrainJob } from '../contract/workers/trainer'
import { Random } from '../formats/random'
import { freshAdapter } from '../models/adapters/adapter'
import { Lora } from '../models/adapters/lora'
import { LanguageModel } from '../models/language-model'
import { oneOfEachKind } from '../models/model-spec'
import { checkAgreement, referenceOfLlamaCpp } from './agreement'
import { openOnVerifiedDevice } from './device-check'
import { LanguageLearner } from './language-learner'
import { crossEntropy } from './objectives/cross-entropy'
import { Policy } from './policy'

/**
 * Longer than the widest tile of a GPU's matmul, and not a multiple of any tile size, since bugs show at tile edges.
 */
const TEST_TOKENS = 136

/**
 * Returns the LoRA gradient of a random example through one layer of each kind, which exercises every operation of
 * training.
 */
async function sampleGradient(fullModel: LanguageModel): Promise<Float32Array> {
  const model = fullModel.withLayers(oneOfEachKind(fullModel.spec.layers))
  const random = new Random(0, 'device check')
  const adapter = freshAdapter(model.spec, { rank: 4, alpha: 4, seed: 0 })
  for (const { b } of adapter.layers.values()) b.set(b.map(() => (random.next() - 0.5) / 10))
  const tokens = Int32Array.from({ length: TEST_TOKENS }, () => random.next() * model.spec.vocabulary)
  using lora = new Lora(model, adapter)
  const unusedSettings = { tuning: 'lora', adam_beta1: 0, adam_beta2: 0, weight_decay: 0 } as const
  using learner = new LanguageLearner(new Policy(model, lora), crossEntropy(model.spec.vocabulary), unusedSettings)
  await learner.accumulate([{ index: 0, examples: [{ tokens, trained: new Uint8Array(TEST_TOKENS).fill(1, 1) }] }])
  return learner.gradient.read()
}

/** Loads the model on the requested device. A GPU is first checked against the CPU. */
export function openModel(engine: Engine): Promise<LanguageModel> {
  return openOnVerifiedDevice(
    engine.device,
    (device) => LanguageModel.load(engine.model, { ...engine, device }),
    sampleGradient,
  )
}

/**
 * Loads the model and, on its first use, checks its logits against llama.cpp's. llama.cpp is closed before our copy is
 * loaded, so that only one is in memory. The marker file `compared` records that the check has passed.
 */
export async function openForTraining({
  engine,
  compared,
}: Pick<TrainJob, 'engine' | 'compared'>): Promise<LanguageModel> {
  if (existsSync(compared)) return openModel(engine)
  const reference = await referenceOfLlamaCpp(engine.model, engine.threads)
  const model = await openModel(engine)
  try {
    await checkAgreement(model, reference, engine.threads)
    await writeFile(compared, '')
    return model
  } catch (error) {
    model[Symbol.dispose]()
    throw error
  }
}
