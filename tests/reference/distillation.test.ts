/** The losses of distillation beside PyTorch's. `fixtures/scripts/make_distillation.py` recorded them. */
import { describe, expect, test } from 'vitest'
import { parseRecipe } from '../../src-main/contract/recipe-rules'
import { Lora } from '../../src-main/models/adapters/lora'
import { LanguageModel } from '../../src-main/models/language-model'
import { episodeRows } from '../../src-main/rl/worker/episode-rows'
import { reverseKl } from '../../src-main/rl/worker/objectives/reverse-kl'
import { scoredByTeacher } from '../../src-main/rl/worker/teacher-scores'
import { LanguageLearner } from '../../src-main/training/language-learner'
import { meansOf, type MetricSums } from '../../src-main/training/metric-sums'
import { forwardKl } from '../../src-main/training/objectives/forward-kl'
import { Policy } from '../../src-main/training/policy'
import { withTopTokens } from '../../src-main/training/teacher/top-tokens'
import { gpuPaths, portablePath, randomAdapter, relativeError, rowsFrom, tunedPaths } from '../support/engine'
import { tinyModel } from '../support/models'
import { job, readJson, readValues, recordedLora, toExamples } from './fixtures'

const { stride, strength, turns, losses } = readJson('distillation.json')
const expected = await readValues('distillation.safetensors')
const fields = { model: 'model', data: 'data', micro_batch_size: 3 }

type Distil = (model: LanguageModel, student: Lora, teacher: Lora) => Promise<MetricSums>

const forward: Distil = async (model, student, teacher) => {
  const [recipe, { vocabulary }] = [parseRecipe(fields), model.spec]
  const examples = await withTopTokens(new Policy(model, teacher, recipe), toExamples(job.examples), { vocabulary })
  using learner = new LanguageLearner(new Policy(model, student, recipe), forwardKl(vocabulary), recipe)
  const sums = await learner.accumulate(rowsFrom(examples).all)
  expect(meansOf(sums).kl).toBeCloseTo(sums.loss / sums.count, 9)
  return sums
}

const onPolicy: Distil = async (model, student, teacher) => {
  const recipe = parseRecipe({ ...fields, method: 'distill', teacher: 'teacher', on_policy: true })
  const played = turns.map((turn) => ({ episodes: [[turn]], advantage: 0 }))
  const experiences = await scoredByTeacher(new Policy(model, teacher, recipe), played)
  using learner = new LanguageLearner(new Policy(model, student, recipe), reverseKl(recipe), recipe)
  return await learner.accumulate(episodeRows(experiences))
}

const kinds = [
  { kind: 'forward', distil: forward },
  { kind: 'on policy', distil: onPolicy },
]

describe.each([portablePath, ...tunedPaths, ...gpuPaths()])('$name', ({ options, precision }) => {
  const allowed = Math.max(1e-3, 8 * precision)
  // A gradient here is the difference of two similar distributions, which magnifies a path's rounding.
  const allowedInGradient = Math.max(1e-3, 12 * precision)

  test.each(kinds)('$kind matches PyTorch', async ({ kind, distil }) => {
    using model = await LanguageModel.load(await tinyModel(), options)
    using student = recordedLora(model)
    using teacher = new Lora(model, { ...student.read(), alpha: strength * job.alpha })
    const sums = await distil(model, student, teacher)
    expect(Math.abs(sums.loss / sums.count - losses[kind]), 'loss').toBeLessThan(allowed / 4)
    for (const [tensor, { gradient }] of student.parameters.byName) {
      const mean = gradient!
        .read()
        .filter((_, index) => index % stride === 0)
        .map((sum) => sum / sums.count)
      expect(relativeError(mean, expected.get(`${kind}/${tensor}`)!), tensor).toBeLessThan(allowedInGradient)
    }
  })
})

// With quantized weights and `kernels: auto`, a forward pass that was rounded to 8 bits would show.
describe.each(['portable', 'auto'] as const)('with the %s kernels', (kernels) => {
  const options = { ...portablePath.options, kernels }

  test.each(kinds)('$kind has a gradient of exactly 0 when the teacher is the student', async ({ distil }) => {
    using model = await LanguageModel.load(await tinyModel('q4_0'), options)
    using student = new Lora(model, randomAdapter(model))
    using teacher = new Lora(model, randomAdapter(model))
    const { loss, count } = await distil(model, student, teacher)
    expect(count).toBeGreaterThan(20)
    expect(loss).toBe(0)
    for (const [tensor, { gradient }] of student.parameters.byName)
      expect(Math.max(...gradient!.read().map(Math.abs)), tensor).toBe(0)
  })
})
