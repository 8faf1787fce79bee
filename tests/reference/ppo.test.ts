/** PPO's advantages, losses and gradients beside PyTorch's. `fixtures/scripts/make_ppo.py` recorded them. */
import { describe, expect, test } from 'vitest'
import { parseRecipe } from '../../src-main/contract/recipe-rules'
import { Lora } from '../../src-main/models/adapters/lora'
import { LanguageModel } from '../../src-main/models/language-model'
import { Critic } from '../../src-main/rl/worker/critic'
import { AgentLearner } from '../../src-main/rl/worker/learner'
import { discountedReturns, generalisedAdvantages } from '../../src-main/rl/worker/objectives/gae'
import { meansOf } from '../../src-main/training/metric-sums'
import { Policy } from '../../src-main/training/policy'
import { gpuPaths, portablePath, relativeError, tunedPaths } from '../support/engine'
import { tinyModel } from '../support/models'
import { readJson, readValues, recordedLora } from './fixtures'

const { episodes } = readJson('agents.json')
const { stride, rewards, cases } = readJson('ppo.json')
const expected = await readValues('ppo.safetensors')

/** The recorded adapter, with each B multiplied by `factor`. */
function scaledLora(model: LanguageModel, factor: number, head?: Float32Array): Lora {
  using recorded = recordedLora(model)
  const adapter = recorded.read()
  for (const factors of adapter.layers.values()) factors.b = factors.b.map((value) => value * factor)
  return new Lora(model, { ...adapter, head })
}

function overwrite(lora: Lora, weights: Lora): void {
  using owned = weights
  lora.parameters.values.whole.write(owned.parameters.values.whole.read())
}

test.each(cases)('the advantages and returns of $name match PyTorch', ({ recipe, first }) => {
  expect(relativeError(generalisedAdvantages(first.rewards, first.values, recipe), first.advantages)).toBeLessThan(1e-5)
  expect(relativeError(discountedReturns(first.rewards, recipe.gamma), first.returns)).toBeLessThan(1e-5)
})

describe.each([portablePath, ...tunedPaths, ...gpuPaths()])('$name', ({ options, precision }) => {
  // Advantages of both signs cancel, so rounding shows more here than in a token's loss.
  const allowed = Math.max(1e-3, 12 * precision)
  // In a later step some tokens lie so near a clip that bf16's rounding could move them across it.
  const resolvable = cases.filter(({ old }) => old === 1 || precision < 5e-3)

  test.each(resolvable)('$name matches PyTorch', async ({ name, recipe: fields, old, hinted, units, ...recorded }) => {
    const recipe = parseRecipe({ model: 'model', data: 'data', micro_batch_size: 3, ...fields })
    const head = Float32Array.from(recorded.head)
    using model = await LanguageModel.load(await tinyModel(), options)
    using lora = scaledLora(model, old)
    using critic = new Critic(model, scaledLora(model, -old, head), recipe, units)
    using learner = new AgentLearner(lora, new Policy(model, undefined, recipe), recipe, critic)
    const batch = { experiences: [], tokens: 0, measures: {}, ends_round: false, steps: 2 }
    if (old !== 1) {
      // An empty step opens the round, and the weights then change as if they had been trained.
      await learner.accumulate(batch)
      overwrite(lora, scaledLora(model, 1))
      overwrite(critic.lora, scaledLora(model, -1, head))
    }

    const experiences = episodes.map((turns, index) => ({
      advantage: 0,
      episodes: [
        turns.map((turn, at) => ({ ...turn, reward: rewards[index][at], ...(index === hinted && { sampled: null }) })),
      ],
    }))
    const sums = await learner.accumulate({ ...batch, experiences })
    const found = { loss: sums.loss / sums.count, ...meansOf(sums) }
    for (const [measure, value] of Object.entries<number>({ loss: recorded.loss, ...recorded.measures }))
      expect(Math.abs(found[measure] - value), measure).toBeLessThan((allowed / 4) * Math.max(1, Math.abs(value)))
    for (const [role, { parameters }] of Object.entries({ policy: lora, critic: critic.lora })) {
      for (const [tensor, { gradient }] of parameters.byName) {
        const mean = gradient!
          .read()
          .filter((_, index) => index % stride === 0)
          .map((sum) => sum / sums.count)
        expect(relativeError(mean, expected.get(`${name}/${role}/${tensor}`)!), `${role} ${tensor}`).toBeLessThan(
          allowed,
        )
      }
    }
  })
})
