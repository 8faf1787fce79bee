/** A reward model beside TRL's RewardTrainer. `fixtures/scripts/make_reward.py` recorded it. */
import { describe, expect, test } from 'vitest'
import { Lora } from '../../src-main/models/adapters/lora'
import { LanguageModel } from '../../src-main/models/language-model'
import { meansOf } from '../../src-main/training/metric-sums'
import { gpuPaths, portablePath, relativeError, training, tunedPaths } from '../support/engine'
import { tinyModel } from '../support/models'
import { readJson, readValues, recordedLora, toExamples } from './fixtures'

const recorded = readJson('reward.json')
const expected = await readValues('reward.safetensors')

describe.each([portablePath, ...tunedPaths, ...gpuPaths()])('$name', ({ options, precision }) => {
  const allowed = Math.max(1e-3, 8 * precision)

  // The micro-batches are of two pairs, where TRL took all six at once.
  test('the scores, the loss and every gradient match TRL', async () => {
    using model = await LanguageModel.load(await tinyModel(), options)
    using headless = recordedLora(model)
    const lora = new Lora(model, { ...headless.read(), head: expected.get('head') })
    using run = training(model, lora, toExamples(recorded.examples), { method: 'reward', micro_batch_size: 2 })

    const scores: number[][] = []
    for await (const [{ index }, sides] of run.policy.predict(run.rows.all, undefined, 'score'))
      scores[index] = sides.flatMap((side) => [...side])
    expect(relativeError(scores.flat(), recorded.scores.flat()), 'scores').toBeLessThan(allowed / 2)

    const sums = await run.learner.accumulate(run.rows.all)
    expect(relativeError([sums.loss / sums.count], [recorded.loss]), 'loss').toBeLessThan(allowed / 4)
    for (const key of ['accuracy', 'margin'] as const)
      expect(Math.abs(meansOf(sums)[key]! - recorded[key]), key).toBeLessThan(allowed / 2)
    expect([...lora.parameters.byName.keys(), 'head'].sort()).toEqual([...expected.keys()].sort())
    for (const [tensor, { gradient }] of lora.parameters.byName) {
      const kept = gradient!.read().filter((_, index) => index % recorded.stride === 0)
      const mean = kept.map((sum) => sum / sums.count)
      expect(relativeError(mean, expected.get(tensor)!), tensor).toBeLessThan(allowed)
    }
  })
})
