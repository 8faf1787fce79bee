/** What a run leaves for people and other programs: its name, its recipe, its TensorBoard events, and its chart. */
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { parseRecipe } from '../../../src-main/contract/recipe-rules'
import { differingKeys, writtenFields } from '../../../src-main/contract/recipe-changes'
import { scalarsRecord } from '../../../src-main/formats/tensorboard'
import { readRecipe } from '../../../src-main/hosts/cli/recipe-file'
import { writeSea, smallModel } from '../../support/grids'
import { fillRun } from '../../support/long-run'
import { endless, writePairs } from '../../support/recipes'
import { numbersOf, openRuns } from '../../support/runs'

const { app, recipe, train, start, until, ended, resume, filesOf } = await openRuns()

test('a run takes the name that it is given, and a name is one line', async () => {
  const { run, name } = await app.call('runs.create', { recipe, name: ' First try ' })
  expect([name, (await app.call('runs.rename', { run, name: '<b>Second</b>' })).name]).toEqual([
    'First try',
    '<b>Second</b>',
  ])
  for (const name of [' ', 'two\nlines', 'x'.repeat(101)])
    await expect(app.call('runs.rename', { run, name })).rejects.toMatchObject({ code: 'bad_request' })
})

test.each<[string, () => Promise<object>]>([
  ['a first stage', async () => ({ ...recipe, system: 'Be brief: #1\nand "kind".', targets: ['q', 'v'] })],
  [
    'a stage after full tuning',
    async () => ({
      ...recipe,
      from: (await train({ tuning: 'full', rank: null })).run,
      tuning: 'lora',
      method: 'dpo',
      data: writePairs(app.folder),
    }),
  ],
  ['a forecaster', async () => ({ ...smallModel, max_steps: 4, data: writeSea(app.folder) })],
])('the saved recipe of %s reproduces its metrics exactly', async (_name, fields) => {
  const begin = async (recipe) => ended((await app.call('runs.start', { recipe })).run)
  const first = await begin(await fields())
  const { path } = await app.call('recipes.save', { run: first.run })
  expect(numbersOf(await begin(await readRecipe(path, [])))).toEqual(numbersOf(first))
  await expect(app.call('recipes.save', { run: first.run, out: path })).rejects.toMatchObject({
    code: 'already_exists',
  })
})

test('the stage after a stopped run names the step that it began from, and has a recipe when that run is gone', async () => {
  const first = await start(endless)
  await until(first, ({ steps }) => steps > 1)
  await app.call('runs.stop', { run: first })
  const { checkpoint } = await ended(first)
  const { run } = await app.call('runs.create', { recipe: { ...recipe, from: first } })
  await app.call('runs.remove', { run: first })
  expect((await app.call('recipes.show', { run })).recipe.from).toBe(`${first}@${checkpoint}`)
})

test('a recipe is written without its defaults, which depend on its method', () => {
  const given = { method: 'dpo', model: 'm', data: 'd', beta: 0.3 }
  expect(writtenFields(parseRecipe({ ...given, learning_rate: 2e-4, rank: 16 }))).toEqual(given)
  const recipes = [given, { ...given, seed: 1 }, { method: 'sft', model: 'm', data: 'd' }].map(parseRecipe)
  expect(differingKeys(recipes).sort()).toEqual(['learning_rate', 'method', 'seed'])
})

test('an event has the bytes that TensorBoard writes for it', () => {
  expect(scalarsRecord(1700000000.5, 300, [['train/loss', 0.25]]).toString('hex')).toBe(
    '2100000000000000017becf60900002040fc54d94110ac022a130a110a0a747261696e2f6c6f7373150000803e0da12f0e',
  )
})

test('after a resume there is one event file, with each step once', async () => {
  const run = await start({ ...endless, epochs: 8 })
  await until(run, ({ steps }) => steps > 3)
  await app.call('runs.pause', { run })
  await ended(run)
  const { steps, resumes } = await resume(run)
  const files = readdirSync(filesOf(run).folder).filter((name) => name.includes('tfevents'))
  const count = (tag: string) => readFileSync(join(filesOf(run).folder, files[0]!), 'latin1').split(tag).length - 1
  expect([resumes.length, files.length, count('train/loss')]).toEqual([1, 1, steps])
})

test('a long run is downsampled for a chart, and keeps its first and latest steps', async () => {
  const { run } = await app.call('runs.create', { recipe })
  fillRun(app, run, { steps: 10_000 })
  const steps = (await app.call('runs.show', { run, points: 100 })).metrics.map(({ step }) => step)
  expect([steps.length, steps.slice(0, 2), steps.slice(-2)]).toEqual([120, [1, 101], [9999, 10_000]])
  expect((await app.call('runs.show', { run })).metrics).toHaveLength(10_000)
})
