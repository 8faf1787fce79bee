import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { parseRecipe } from '../../../src-main/contract/recipe-rules'
import { suitedDefaults } from '../../../src-main/contract/suited-defaults'
import { trialOf } from '../../../src-main/contract/trial'
import { Lora } from '../../../src-main/models/adapters/lora'
import { LanguageModel } from '../../../src-main/models/language-model'
import { propose } from '../../../src-main/services/bench'
import { cardsOnBus, unusedCard } from '../../../src-main/tensor/backends/gpu/cards'
import { ggml } from '../../../src-main/tensor/ggml/functions'
import { Graph } from '../../../src-main/tensor/graph'
import { budgetActivations, memoryWarning } from '../../../src-main/training/memory'
import { Policy } from '../../../src-main/training/policy'
import { openTestApp, temporaryFolder } from '../../support/app'
import { portablePath, randomAdapter, randomExamples, relativeError, training } from '../../support/engine'
import { tinyModel } from '../../support/models'

const recipeWith = (fields: object) => parseRecipe({ model: 'model', data: 'data', ...fields })
const open = async () => LanguageModel.load(await tinyModel(), portablePath.options)

test('less memory first keeps fewer layers, and then makes smaller micro-batches', async () => {
  using model = await open()
  const plan = (max_memory_mb?: number) => {
    budgetActivations(model, recipeWith({ max_memory_mb }))
    const { tokens } = new Policy(model).limits
    return [tokens, model.keptLayers(tokens)]
  }
  const plans = [undefined, ...Array.from({ length: 20 }, (_, less) => 240 - less)].map(plan)
  expect([plans[0], plans.at(-1)]).toEqual([
    [448, 2],
    [32, 0],
  ])
  expect(plans).toContainEqual([448, 0])
})

test('a run that cannot fit is told what would', async () => {
  using model = await open()
  expect(memoryWarning(model, recipeWith({}), 4096)).toBeUndefined()
  const [, length] = /raise `max_memory_mb`, set `max_length` to (\d+)/.exec(
    memoryWarning(model, recipeWith({ max_memory_mb: 240 }), 8192)!,
  )!
  expect(memoryWarning(model, recipeWith({ max_memory_mb: 240 }), Number(length))).toBeUndefined()
})

test('a device that runs out of memory gives the same gradient in smaller pieces, and says so', async () => {
  using model = await open()
  using run = training(model, new Lora(model, randomAdapter(model)), randomExamples(24, 300), { batch_size: 24 })
  const sums = await run.learner.accumulate(run.rows.all)
  const expected = run.learner.gradient.read()

  let room = (await run.learner.workingBytes(run.rows.all)) / 3
  const { run: compute } = Graph.prototype
  using _small = vi.spyOn(Graph.prototype, 'run').mockImplementation(function (this: Graph) {
    if (this.measure() > room) vi.spyOn(ggml(), 'reserve').mockReturnValueOnce(false)
    return compute.call(this)
  })
  expect(await run.learner.accumulate(run.rows.all)).toMatchObject({ count: sums.count, tokens: sums.tokens })
  expect(relativeError(run.learner.gradient.read(), expected)).toBeLessThan(1e-5)
  expect(model.device.warnings).toEqual([expect.stringContaining('smaller pieces')])
  room = 0
  await expect(run.learner.accumulate(run.rows.all)).rejects.toMatchObject({ code: 'out_of_memory' })
})

test('a card that no backend found is named, with what to install', () => {
  using bus = temporaryFolder()
  for (const [slot, kind, vendor] of [
    ['a', '0x030200', '0x10de'],
    ['b', '0x040300', '0x1002'],
    ['c', '0x030000', '0x8086'],
  ]) {
    mkdirSync(join(bus.path, slot!))
    writeFileSync(join(bus.path, slot!, 'class'), `${kind}\n`)
    writeFileSync(join(bus.path, slot!, 'vendor'), `${vendor}\n`)
  }
  expect(cardsOnBus(bus.path)).toEqual(['NVIDIA'])
  expect(unusedCard(['NVIDIA'], ['Intel(R) Graphics'])).toContain('CUDA')
  expect(unusedCard(['NVIDIA', 'AMD'], ['NVIDIA GeForce RTX 4070', 'AMD Radeon Graphics'])).toBeUndefined()
})

test('a longer wait gets a larger model, and a short one fewer passes or rows', () => {
  const models = [1e8, 1e9, 8e9].map((parameters) => ({ source: `${parameters}`, name: '', added: false, parameters }))
  const given = (minutes: number) => propose(models, 200, { rows: 1000, bytes: 320_000 }, minutes)
  expect([1, 5, 10, 90, 1000].map(given)).toMatchObject([
    { source: '100000000', epochs: 1, max_rows: 230 },
    { source: '100000000', epochs: 1, seconds: expect.closeTo(260) },
    { source: '100000000', epochs: 2 },
    { source: '1000000000', epochs: 2 },
    { source: '8000000000', epochs: 2 },
  ])
})

test('labels are proposed their own number of passes, on a smaller model if need be', () => {
  const models = [1e8, 1e9].map((parameters) => ({ source: `${parameters}`, name: '', added: false, parameters }))
  const { epochs } = suitedDefaults(recipeWith({}), { width: 576, task: 'labels', rows: 1000 })
  const data = { rows: 1000, bytes: 320_000 }
  expect(propose(models, 200, data, 90)).toMatchObject({ source: '1000000000', epochs: 2 })
  expect(propose(models, 200, { ...data, task: 'labels' }, 90)).toMatchObject({ source: '100000000', epochs })
})

test('a trial takes the steps that fit in five minutes, and only the rows for them', () => {
  const estimate = { steps: 1000, estimated_seconds: 10_000, estimated_mb: 0, device: 'cpu', warnings: [] }
  expect(trialOf(recipeWith({ warmup_steps: 100 }), estimate)).toEqual({
    max_steps: 24,
    eval_every: 24,
    warmup_steps: 6,
    max_rows: 214,
  })
  expect(trialOf(recipeWith({}), { ...estimate, estimated_seconds: 500 })).toBeUndefined()

  const defaults = { learning_rate: 5e-4, epochs: 2, warmup_steps: 0 }
  const probed = { ...estimate, estimated_seconds: 12_000, probing_seconds: 2000, defaults }
  expect(trialOf(recipeWith({ learning_rate: 'auto' }), probed)).toMatchObject({ max_steps: 24, learning_rate: 5e-4 })
})

test('bench takes real steps on a model of the shape that was asked for', async () => {
  await using app = openTestApp()
  const result = await app.call('system.bench', { layers: 1, tokens: 16, steps: 1, method: 'dpo', device: 'cpu' })
  expect(result).toMatchObject({ parameters: 49_152 * 576 + 3_540_096 + 576, loss: Math.LN2 })

  const batch = [
    { prompt: 3, reply: 2 },
    { prompt: 1, reply: 7 },
  ]
  const batched = await app.call('system.bench', { layers: 1, batch, steps: 2, device: 'cpu' })
  expect(batched.tokens_per_second * batched.seconds).toBeCloseTo(13)
})
