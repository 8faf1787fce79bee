/** The losses of agents beside PyTorch's. `fixtures/scripts/make_agents.py` recorded them. */
import { describe, expect, test } from 'vitest'
import { parseRecipe } from '../../src-main/contract/recipe-rules'
import { LanguageModel } from '../../src-main/models/language-model'
import { advantagesOf } from '../../src-main/rl/common/advantages'
import { episodeRows } from '../../src-main/rl/worker/episode-rows'
import { grpo, predictAll } from '../../src-main/rl/worker/objectives/grpo'
import { trajectoryDpo } from '../../src-main/rl/worker/objectives/trajectory-dpo'
import { LanguageLearner } from '../../src-main/training/language-learner'
import { Policy } from '../../src-main/training/policy'
import { gpuPaths, portablePath, relativeError, tunedPaths } from '../support/engine'
import { tinyModel } from '../support/models'
import { readJson, readValues, recordedLora } from './fixtures'

const { stride, rewards, pairs, episodes, cases } = readJson('agents.json')
const expected = await readValues('agents.safetensors')

describe.each([portablePath, ...tunedPaths, ...gpuPaths()])('$name', ({ options, precision }) => {
  // Advantages of both signs cancel, so rounding shows more here than in a token's loss.
  const allowed = Math.max(1e-3, 12 * precision)

  test.each(cases)('$name matches PyTorch', async ({ name, recipe: fields, loss }) => {
    const recipe = parseRecipe({ model: 'model', data: 'data', micro_batch_size: 3, ...fields })
    using model = await LanguageModel.load(await tinyModel(), options)
    using lora = recordedLora(model)
    const reference = new Policy(model, undefined, recipe)
    const isGrpo = recipe.method === 'grpo'
    const objective = isGrpo
      ? grpo(recipe, reference, (rows) => predictAll(reference, rows))
      : trajectoryDpo(recipe, reference)
    const experiences = isGrpo
      ? advantagesOf(rewards, recipe.advantage).map((advantage, index) => ({ advantage, episodes: [episodes[index]] }))
      : pairs.map((pair) => ({ advantage: 0, episodes: pair.map((index) => episodes[index]) }))
    const rows = episodeRows(experiences)
    // The two turns that extend one another are one sequence.
    expect(rows[0]!.examples).toHaveLength(isGrpo ? 3 : 6)

    using learner = new LanguageLearner(new Policy(model, lora, recipe), objective, recipe)
    const sums = await learner.accumulate(rows)
    expect(Math.abs(sums.loss / sums.count - loss), 'loss').toBeLessThan((allowed / 4) * Math.max(1, Math.abs(loss)))
    for (const [tensor, { gradient }] of lora.parameters.byName) {
      const mean = gradient!
        .read()
        .filter((_, index) => index % stride === 0)
        .map((sum) => sum / sums.count)
      expect(relativeError(mean, expected.get(`${name}/${tensor}`)!), tensor).toBeLessThan(allowed)
    }
  })
})
