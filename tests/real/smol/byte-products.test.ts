/** What 8-bit products do to the loss and gradient of a real model, whose activations have outliers. */
import { expect, inject, test } from 'vitest'
import { freshAdapter } from '../../../src-main/models/adapters/adapter'
import { Lora } from '../../../src-main/models/adapters/lora'
import { LanguageModel } from '../../../src-main/models/language-model'
import { BYTE_BUILDS } from '../../../src-main/tensor/backends/cpu/library'
import { Encoder } from '../../../src-main/tokenization/encoder'
import { openVocabulary } from '../../../src-main/tokenization/vocabulary'
import { LanguageLearner } from '../../../src-main/training/language-learner'
import { crossEntropy } from '../../../src-main/training/objectives/cross-entropy'
import { Policy } from '../../../src-main/training/policy'
import { relativeError, tunedPaths } from '../../support/engine'

const [{ path }] = inject('smol').models
const [fastest] = tunedPaths
const text =
  'A whetstone is wetted before use, so that the grit and the metal wash away. The blade is drawn across it at a ' +
  'steady angle, first on the coarse side and then on the fine one, until a thin burr forms along the whole edge.'

async function step(kernels, toleratesRounding) {
  using vocabulary = await openVocabulary(path)
  using model = await LanguageModel.load(path, { device: 'cpu', kernels, threads: 1 })
  using lora = new Lora(model, freshAdapter(model.spec, { rank: 8, alpha: 8, seed: 0 }))
  const objective = { ...crossEntropy(model.spec.vocabulary), toleratesRounding }
  const settings = { tuning: 'lora', adam_beta1: 0, adam_beta2: 0, weight_decay: 0 } as const
  using learner = new LanguageLearner(new Policy(model, lora), objective, settings)
  const { loss } = await learner.accumulate([{ index: 0, examples: new Encoder(vocabulary).encode({ text }).examples }])
  return { loss, gradient: await learner.gradient.read() }
}

test.runIf(BYTE_BUILDS.includes(fastest?.name))(
  'only a loss that tolerates rounding has its forward pass rounded',
  async () => {
    const [exact, backward, both] = [
      await step(fastest.options.kernels, true),
      await step('auto', false),
      await step('auto', true),
    ]
    const errors = [backward, both].map(({ gradient }) => relativeError(gradient, exact.gradient))
    expect(backward.loss).toBe(exact.loss)
    expect(both.loss).not.toBe(exact.loss)
    expect(Math.abs(both.loss / exact.loss - 1)).toBeLessThan(0.03)
    expect(errors[0]).toBeGreaterThan(0)
    expect(errors[0]).toBeLessThan(0.1)
    expect(errors[1]).toBeLessThan(0.4)
  },
)
