/** Ways of training that tests/reference does not record. tests/learning/families.test.ts has whole runs. */
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { parseRecipe } from '../../../src-main/contract/recipe-rules'
import type { Job } from '../../../src-main/contract/workers/trainer'
import { Random } from '../../../src-main/formats/random'
import { FullWeights } from '../../../src-main/models/full-weights'
import { LanguageModel } from '../../../src-main/models/language-model'
import type { Layer, Route } from '../../../src-main/models/model-spec'
import { writeTokenFile } from '../../../src-main/tokenization/token-file'
import { estimate } from '../../../src-main/training/jobs/estimate'
import { temporaryFolder } from '../../support/app'
import { portablePath, randomExamples, randomValues, training, tunedPaths } from '../../support/engine'
import { TINY_MODELS, tinyModel } from '../../support/models'

const { options } = tunedPaths.find(({ precision }) => precision <= 1e-5) ?? portablePath
const examples = randomExamples(2, 300)

const dot = (left: Float32Array, right: Float32Array) => left.reduce((sum, value, at) => sum + value * right[at]!, 0)
const norm = (values: Float32Array) => Math.sqrt(dot(values, values))

async function lossesOf(steps: ReturnType<ReturnType<typeof training>['steps']>): Promise<number[]> {
  const losses = []
  for await (const { loss } of steps) losses.push(loss!)
  return losses
}

/** Keeps each token with the experts that it first went to, since the loss jumps where a route changes. */
function withFixedRoutes(model: LanguageModel): LanguageModel {
  return model.withLayers(
    model.spec.layers.map((layer): Layer => {
      let first: Route | undefined
      return { ...layer, feedForward: (pass, stream, route) => layer.feedForward(pass, stream, (first ??= route)) }
    }),
  )
}

/** These have the layers that are least like Llama's. */
const COVERING = ['lfm2', 'qwen35', 'gemma4', 'gpt-oss']

describe.each(TINY_MODELS.filter((name) => COVERING.includes(name)))('%s', (name) => {
  test('full tuning has the gradient of each kind of weight, and lowers the loss', async () => {
    using loaded = await LanguageModel.load(await tinyModel('f32', name), options)
    const model = withFixedRoutes(loaded)
    using run = training(model, await FullWeights.of(model), examples, { tuning: 'full', batch_size: 2, epochs: 2 })
    await run.learner.accumulate(run.rows.all)
    async function summedLoss() {
      let sum = 0
      for await (const [, [values]] of run.policy.predict(run.rows.all)) for (const value of values!) sum -= value
      return sum
    }

    // The earliest layer's gradient has come through all the others.
    const weights = [...run.tuning.parameters.byName].reverse()
    for (const [kind, tensor] of new Map(weights.map(([name, tensor]) => [name.replace(/^blk\.\d+\./, ''), tensor]))) {
      const [values, gradient] = [tensor.read(), tensor.gradient!.read()]
      const [noise, size] = [randomValues(new Random(0, kind), values.length), norm(gradient)]
      expect(size, kind).toBeGreaterThan(0)
      // The random part shows a gradient that lacks a term, and the rest keeps the slope well above f32's rounding.
      const noiseSize = 2 * norm(noise)
      const direction = gradient.map((value, at) => value / size + noise[at]! / noiseSize)
      const step = Math.min(0.02 / size, 0.05)
      const lossAt = (distance: number) => {
        tensor.write(values.map((value, at) => value + distance * direction[at]!))
        return summedLoss()
      }
      const slope = ((await lossAt(step)) - (await lossAt(-step))) / (2 * step)
      tensor.write(values)
      expect(Math.abs(slope - dot(gradient, direction)), kind).toBeLessThan(0.01 * size + 2e-5 / step)
    }

    const [before, after] = await lossesOf(run.steps(1e-4))
    expect(after).toBeLessThan(before!)
  })

  test('a run can be estimated', async () => {
    using folder = temporaryFolder()
    const train = join(folder.path, 'train.tokens')
    await writeTokenFile(train, examples.slice(0, 1))
    const recipe = parseRecipe({ model: 'model', data: 'data', epochs: 3 })
    const engine = { model: await tinyModel('f32', name), device: 'cpu', kernels: 'auto', threads: 1 }
    const found = await estimate({ engine, recipe, train, eval: null } as Job, new AbortController().signal)
    expect(found).toMatchObject({ steps: 3, warnings: [] })
    expect([found.estimated_mb, found.estimated_seconds].every((value) => value > 0 && value < Infinity)).toBe(true)
  })
})
