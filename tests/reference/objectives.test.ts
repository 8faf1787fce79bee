/** Each objective beside TRL, and full tuning beside PyTorch. `fixtures/scripts/make_objectives.py` recorded them. */
import { join } from 'node:path'
import { afterAll, describe, expect, test } from 'vitest'
import { readGguf, readTensor, writeGguf } from '../../src-main/formats/gguf'
import { FullWeights } from '../../src-main/models/full-weights'
import { LanguageModel } from '../../src-main/models/language-model'
import { meansOf } from '../../src-main/training/metric-sums'
import { mismatchPartners } from '../../src-main/training/objectives/kto'
import { temporaryFolder } from '../support/app'
import { gpuPaths, portablePath, relativeError, training, tunedPaths } from '../support/engine'
import { tinyModel } from '../support/models'
import { job, readJson, readValues, recordedLora, toExamples } from './fixtures'

const recorded = readJson('objectives.json')
const expected = await readValues('objectives.safetensors')
const folder = temporaryFolder()
afterAll(() => folder[Symbol.dispose]())

const every = (stride: number, values: Float32Array) => values.filter((_, index) => index % stride === 0)

/** Without an output matrix, a model uses its embeddings as one. */
async function withTiedEmbeddings(): Promise<string> {
  const gguf = await readGguf(await tinyModel())
  const kept = [...gguf.tensors.values()].filter(({ name }) => name !== 'output.weight')
  const path = join(folder.path, 'tied.gguf')
  const metadata = Object.fromEntries(gguf.keys().map((key) => [key, gguf.value(key)!]))
  await writeGguf(
    path,
    metadata,
    kept.map((tensor) => ({ ...tensor, data: () => readTensor(gguf, tensor.name) })),
  )
  return path
}

test('the mismatched replies of the recording are those that kto takes', () => {
  expect([...mismatchPartners(6, 0)]).toEqual(recorded.lenders)
})

describe.each([portablePath, ...tunedPaths, ...gpuPaths()])('$name', ({ options, precision }) => {
  // A preference loss is a small difference of sums, so rounding shows more in it than in a token's loss.
  const allowed = Math.max(1e-3, 8 * precision)

  // The micro-batches are of two rows, where TRL took all six at once.
  test.each(recorded.cases)('$name matches TRL', async ({ name, recipe, examples, loss, measures }) => {
    using model = await LanguageModel.load(await tinyModel(), options)
    using run = training(model, recordedLora(model), toExamples(examples), { ...recipe, micro_batch_size: 2 })
    const sums = await run.learner.accumulate(run.rows.all)
    expect(relativeError([sums.loss / sums.count], [loss]), 'loss').toBeLessThan(allowed / 4)
    const means = meansOf(sums)
    expect(Object.keys(means).sort()).toEqual(Object.keys(measures).sort())
    for (const key in means) expect(Math.abs(means[key] - measures[key]), key).toBeLessThan(allowed / 2)
    for (const [tensor, { gradient }] of run.tuning.parameters.byName) {
      const mean = every(recorded.strides.lora, gradient!.read()).map((sum) => sum / sums.count)
      expect(relativeError(mean, expected.get(`${name}/${tensor}`)!), tensor).toBeLessThan(allowed)
    }
  })

  test.each(recorded.full)('full tuning with $name matches PyTorch', async ({ name, tied, recipe, losses }) => {
    using model = await LanguageModel.load(tied ? await withTiedEmbeddings() : await tinyModel(), options)
    const fields = { ...recipe, tuning: 'full', batch_size: job.batch_size, epochs: 4, max_steps: 10 }
    using run = training(model, await FullWeights.of(model), toExamples(job.examples), fields)
    const { byName } = run.tuning.parameters
    const names = [...expected.keys()].filter((key) => key.startsWith(`${name}/gradient/`))
    expect([...byName.keys()].map((tensor) => `${name}/gradient/${tensor}`).sort()).toEqual(names.sort())

    const { count } = await run.learner.accumulate(run.source.batch(1))
    for (const [tensor, { gradient }] of byName) {
      const mean = every(recorded.strides.full, gradient!.read()).map((sum) => sum / count)
      expect(relativeError(mean, expected.get(`${name}/gradient/${tensor}`)!), tensor).toBeLessThan(allowed)
    }
    const taken = []
    for await (const { loss } of run.steps()) taken.push(loss!)
    expect(relativeError(taken, losses), 'losses').toBeLessThan(allowed / 10)
    for (const [tensor, values] of byName) {
      const sample = every(recorded.strides.full, values.read())
      expect(relativeError(sample, expected.get(`${name}/weights/${tensor}`)!), tensor).toBeLessThan(allowed / 8)
    }
  })
})
