/** The defaults that follow the model and the task, and the trials of `learning_rate: auto`. */
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { parseRecipe } from '../../../src-main/contract/recipe-rules'
import { suitedDefaults } from '../../../src-main/contract/suited-defaults'
import { searchRate } from '../../../src-main/training/rate-search'
import { numbersOf, openRuns } from '../../support/runs'

const { app, recipe, train } = await openRuns()
const plain = (fields = {}) => parseRecipe({ model: 'model', data: 'data', ...fields })

describe('suited defaults', () => {
  test("a wider model gets a lower rate, and none gets more than the method's own", () => {
    const rateAt = (width: number, fields = {}) =>
      suitedDefaults(plain(fields), { width, task: 'text', rows: 500 }).learning_rate
    expect([64, 576, 2048, 4096].map((width) => rateAt(width))).toEqual([1e-3, 1e-3, 5.3e-4, 3.8e-4])
    expect(rateAt(2048, { method: 'dpo' })).toBe(1.1e-4)
  })

  test('labels and JSON get more passes than free text, and fewer as the rows grow', () => {
    const passes = (task: 'labels' | 'json' | 'text', rows: number) =>
      suitedDefaults(plain(), { width: 576, task, rows }).epochs
    expect([passes('text', 300), passes('labels', 300), passes('json', 300), passes('labels', 1e5)]).toEqual([
      2, 5, 5, 2,
    ])
  })

  test('labelled pictures get dropout, and more passes and a higher rate only with it', () => {
    const suited = (task: 'labels' | 'json', labelDropout?: number, given = {}, fields = {}) => {
      const labels = task === 'labels' ? 4 : undefined
      const defaults = suitedDefaults(plain(fields), { width: 576, task, rows: 300, labels, labelDropout }, given)
      return [defaults.picture_dropout, defaults.epochs, defaults.learning_rate]
    }
    expect(suited('labels', 0.5)).toEqual([0.5, 8, 4e-3])
    expect(suited('labels', 0.5, { picture_dropout: 0 })).toEqual([0.5, 5, 2e-3])
    expect(suited('labels', 0, { picture_dropout: 0.3 })).toEqual([0, 8, 4e-3])
    expect(suited('json', 0.5)).toEqual([0, 5, 1.5e-3])
    expect(suited('labels', undefined, { picture_dropout: 0.5 })).toEqual([undefined, 5, 2e-3])
    expect(suited('labels', 0.5, {}, { method: 'dpo' })[0]).toBeUndefined()
  })

  test('a batch of labelled pictures holds each label equally often, unless they are many', () => {
    const suited = (labels: number, labelDropout?: number) =>
      suitedDefaults(plain(), { width: 576, task: 'labels', rows: 300, labels, labelDropout })
    expect([2, 3, 10, 16, 17].map((labels) => suited(labels, 0).batch_size)).toEqual([8, 9, 10, 16, 8])
    expect([suited(10, 0).shuffle, suited(10).shuffle, suited(10).batch_size]).toEqual(['stratified', 'sample', 8])
  })

  test('full tuning keeps the rate and the passes of its method', () => {
    const defaults = suitedDefaults(plain({ tuning: 'full' }), { width: 576, task: 'labels', rows: 300 })
    expect(defaults).toMatchObject({ learning_rate: 1e-4, epochs: 2, warmup_steps: 0 })
  })

  test('the warm-up fits the run that the user asked for', () => {
    const facts = { width: 576, task: 'labels', rows: 1600 } as const
    expect(suitedDefaults(plain(), facts, { epochs: 1, batch_size: 8 }).warmup_steps).toBe(10)
    expect(suitedDefaults(plain({ max_steps: 40 }), facts).warmup_steps).toBe(2)
  })

  test('a run stores them, keeps what the user gave, and repeats with the same values', async () => {
    const data = join(app.folder, 'labels.csv')
    const rows = Array.from({ length: 60 }, (_, index) => `Is ${index} odd?,${index % 2 ? 'yes' : 'no'}`)
    writeFileSync(data, ['question,answer', ...rows].join('\n'))
    const create = (changes: object) => app.call('runs.create', { recipe: { ...recipe, data, ...changes } })
    expect((await create({ epochs: null })).recipe).toMatchObject({ epochs: 5, learning_rate: 0.005, warmup_steps: 3 })

    // Two passes is the schema's default, which a written recipe would otherwise leave out.
    const { run } = await create({ epochs: 2, warmup_steps: 0 })
    expect((await app.call('recipes.show', { run })).recipe).toMatchObject({ epochs: 2, warmup_steps: 0 })
  })
})

describe('learning_rate: auto', () => {
  /** A loss that is lowest at `best`, and fails above `limit`. */
  const valley =
    (best: number, limit = Infinity) =>
    (rate: number) =>
      Promise.resolve(rate > limit ? Infinity : 1 + Math.abs(Math.log2(rate / best)))

  test.each([
    ['stays at the usual rate', valley(1e-3), 1e-3],
    ['moves up', valley(2e-3), 2e-3],
    ['moves down', valley(2.5e-4), 2.5e-4],
    ['goes no higher than four times the usual rate', (rate: number) => Promise.resolve(1 / rate), 4e-3],
    ['backs away from rates that fail', valley(4e-3, 3e-4), 2.5e-4],
    ['takes no higher rate for a slight gain', (rate: number) => Promise.resolve(1 - rate), 1e-3],
  ])('the search %s', async (_, lossAt, expected) => {
    expect((await searchRate(1e-3, lossAt)).rate).toBe(expected)
  })

  test('a run stores the rate that its trials chose, and trains as if it had been given', async () => {
    const probed = await train({ learning_rate: 'auto' })
    const rate = probed.recipe.learning_rate
    expect(probed.warnings.join()).toContain(`The learning rate is ${rate}. Short trials gave a loss of`)
    expect(numbersOf(probed)).toEqual(numbersOf(await train({ learning_rate: rate })))
  })

  test('an estimate counts the time of the trials', async () => {
    const estimate = await app.call('runs.estimate', { recipe: { ...recipe, learning_rate: 'auto' } })
    expect(estimate.probing_seconds).toBeGreaterThan(0)
    expect(estimate.estimated_seconds).toBeGreaterThan(estimate.probing_seconds!)
  })

  test('a method that cannot try rates says so', () => {
    expect(() => plain({ method: 'grpo', environment: 'math', learning_rate: 'auto' })).toThrow('cannot try learning')
  })
})
