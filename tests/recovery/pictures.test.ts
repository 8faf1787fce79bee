/** Offline runs on pictures, with the tiny SmolVLM. Every row has the same text, so only its picture can be learnt from. */
import { readdirSync, readFileSync, renameSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { PICTURE_MARK } from '../../src-main/contract/picture'
import { pictureQuestionOf } from '../../src-main/services/tasks/habits'
import { settings, startCli } from '../support/cli'
import { pictureRecipes } from '../support/picture-runs'
import { numbersOf, openRuns } from '../support/runs'

const { app, recipe, until, ended, resume, filesOf } = await openRuns()
const recipes = await pictureRecipes(app.folder)
const features = join(app.home.pictures, 'features')
const train = async (fields) => ended((await app.call('runs.start', { recipe: fields })).run)
const encoded = () => readdirSync(features).filter((name) => name.endsWith('.f32'))

test('an estimate counts the encoder, until the pictures have been encoded', async () => {
  expect((await app.call('runs.estimate', { recipe: recipes.sft })).encoding_seconds).toBeGreaterThan(0)
  const run = await train({ ...recipes.sft, epochs: 1 })
  expect(run).toMatchObject({ status: 'finished', data: { pictures: 12 }, recipe: { image_size: 48 } })
  expect(encoded()).toHaveLength(12)
  expect((await app.call('runs.estimate', { recipe: recipes.sft })).encoding_seconds).toBeUndefined()
})

test('picture dropout is the default for labels, and changes what is learnt but not how it is scored', async () => {
  const fields = { ...recipes.sft, metrics: null, epochs: 1 }
  const [dropped, whole] = [await train(fields), await train({ ...fields, picture_dropout: 0 })]
  expect([dropped.recipe.picture_dropout, whole.recipe.picture_dropout]).toEqual([0.5, 0])
  expect(dropped.before!.loss).toBe(whole.before!.loss)
  expect(dropped.after!.loss).not.toBe(whole.after!.loss)
})

test.each(['dpo', 'kto'])('%s learns which reply goes with which picture', async (method) => {
  const run = await train({ ...recipes[method], epochs: 20 })
  expect(run.status).toBe('finished')
  expect(run.after!.loss).toBeLessThan(0.7 * run.before!.loss)
  // A picture that comes alone is asked what the rows asked, also by a later stage that has no pictures.
  const later = { ...run, run: 'run-later', data: null, recipe: { ...run.recipe, from: run.run } }
  for (const stage of [run, later]) expect(await pictureQuestionOf(app.context, stage)).toBe(`${PICTURE_MARK}Colour?`)
})

test.skipIf(process.platform === 'win32')('a killed run resumes bit for bit, with its features deleted', async () => {
  const fields = { ...recipes.sft, epochs: 40, checkpoint_every: 7, picture_dropout: 0.5, shuffle: 'stratified' }
  const unbroken = await train(fields)
  using host = startCli(app.home.root, ['train', ...settings(fields), '--json'], { ownGroup: true })
  const { run } = await host.line(({ event }) => event === 'start')
  await host.line(({ event, step }) => event === 'step' && step >= 9)
  process.kill(-host.child.pid!, 'SIGKILL')
  await until(run, ({ status }) => status === 'interrupted')
  rmSync(features, { recursive: true })

  const colours = recipes.sft.data
  renameSync(colours, `${colours}-moved`)
  const failed = await resume(run).finally(() => renameSync(`${colours}-moved`, colours))
  expect(failed.failure!.message).toMatch(/\d+\.png/)

  const resumed = await resume(run)
  expect(numbersOf(resumed)).toEqual(numbersOf(unbroken))
  const [ours, theirs] = [resumed, unbroken].map(({ run, steps }) =>
    join(filesOf(run).checkpoint(steps), 'adapter.gguf'),
  )
  expect(readFileSync(ours!).equals(readFileSync(theirs!))).toBe(true)
})

test('rows whose pictures fill max_length are refused with the key that shrinks those', async () => {
  const estimate = app.call('runs.estimate', { recipe: { ...recipes.sft, max_length: 20 } })
  await expect(estimate).rejects.toMatchObject({ hint: expect.stringContaining('`image_size`') })
})

test('the settings of pictures are named as unused where there are none', async () => {
  const { warnings } = await app.call('runs.estimate', { recipe: { ...recipe, image_size: 96, picture_dropout: 0.5 } })
  expect(warnings).toContain('`image_size` has no effect, since the data has no pictures.')
  expect(warnings).toContain('`picture_dropout` has no effect, since the data has no pictures.')
})
