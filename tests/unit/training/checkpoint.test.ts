import { expect, test } from 'vitest'
import { installedPath } from '../../../src-main/formats/installation'
import { freshAdapter } from '../../../src-main/models/adapters/adapter'
import { Lora } from '../../../src-main/models/adapters/lora'
import { LanguageModel } from '../../../src-main/models/language-model'
import { TokenFile } from '../../../src-main/tokenization/token-file'
import { loadCheckpoint } from '../../../src-main/training/checkpoint'
import { steps } from '../../../src-main/training/loop'
import { portablePath, relativeError, training } from '../../support/engine'
import { tinyModel } from '../../support/models'

test('a checkpoint of version 1 loads, and goes on with the losses of the run that wrote it', async () => {
  const folder = installedPath('tests/fixtures/store/checkpoint-1')
  using tokens = TokenFile.open(`${folder}.tokens`)
  const examples = Array.from({ length: tokens.count }, (_, index) => tokens.read(index))
  using model = await LanguageModel.load(await tinyModel(), portablePath.options)
  const lora = new Lora(model, freshAdapter(model.spec, { rank: 1, alpha: 16, seed: 99 }))
  using run = training(model, lora, examples, { method: 'dpo', batch_size: 1, max_steps: 6 })

  const { standing } = await loadCheckpoint(folder, run.learner)
  expect([...run.objective.referenceCache!.values].filter(Number.isNaN)).toHaveLength(2)
  const losses = []
  for await (const { loss } of steps({ ...run, after: standing.step, rate: () => 2e-4, maxNorm: 1 })) losses.push(loss!)
  expect(relativeError(losses, [0.6285665649243874, 0.5983901411675985, 0.5814916673516947])).toBeLessThan(1e-4)
})
