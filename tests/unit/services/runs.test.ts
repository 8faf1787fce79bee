import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { openApp } from '../../../src-main/api/app'
import type { AppEvent } from '../../../src-main/contract/channels'
import type { RunDetail } from '../../../src-main/contract/run'
import { quote } from '../../../src-main/services/exports/shell'
import { eventually } from '../../support/cli'
import { endless, writeSums } from '../../support/recipes'
import { openRuns } from '../../support/runs'

const { app, recipe, start, show, until, ended, filesOf } = await openRuns()
/** A second host on the same home. */
const other = openApp({ home: app.home.root })
afterAll(() => other.close())

describe('a finished run', () => {
  const heard: AppEvent[] = []
  let run: RunDetail

  beforeAll(async () => {
    other.subscribe((event) => heard.push(event))
    const data = writeSums(app.folder, 'gone.csv')
    const id = await start({ data })
    rmSync(data)
    run = await ended(id)
  })

  test('has its totals and scores, although its data file was deleted once it was queued', () => {
    expect(run).toMatchObject({ status: 'finished', name: 'gone', steps: 4, total_steps: 4, checkpoint: 4 })
    expect(run.data).toMatchObject({ train_rows: 16, eval_rows: 4 })
    expect(run.tokens).toBe(run.metrics.reduce((sum, { tokens }) => sum + tokens, 0))
    expect(run.evaluations.at(0)).toEqual({ step: 0, ...run.before })
    expect(run.evaluations.at(-1)).toEqual({ step: 4, ...run.after })
    expect(run.after!.loss).toBeLessThan(run.before!.loss)
    expect(run.peak_mb).toBeGreaterThan(50)
    expect(readdirSync(app.home.scratch)).toEqual([])
  })

  test('reached another host as events, each measurement once', async () => {
    await eventually(() => expect(heard.at(-1)).toMatchObject({ run: { status: 'finished' } }))
    const measured = heard.filter((event) => event.name === 'run.measured')
    expect(measured.flatMap(({ metrics }) => metrics)).toEqual(run.metrics)
    expect(measured.flatMap(({ evaluations }) => evaluations)).toEqual(run.evaluations)
  })

  test('scores better than its base model, and the same as the base model with its adapter', async () => {
    const score = (target: string, adapter?: string) =>
      app.call('scores.evaluate', { target, adapter, data: recipe.data, metrics: [] })
    const trained = await score(run.run)
    expect(trained).toMatchObject({ rows: 20, dropped: 0 })
    expect(trained.loss).toBeLessThan((await score(recipe.model)).loss)
    expect((await score(recipe.model, join(filesOf(run.run).checkpoint(4), 'adapter.gguf'))).loss).toBeCloseTo(
      trained.loss,
      3,
    )
  })

  test('is exported over a file only when that is asked for, and never over a model', async () => {
    const out = join(app.folder, 'taken.gguf')
    const request = { run: run.run, format: 'gguf-lora', out } as const
    writeFileSync(out, 'mine')
    await expect(app.call('exports.create', request)).rejects.toMatchObject({ code: 'already_exists' })
    expect(readFileSync(out, 'utf8')).toBe('mine')
    const overModel = app.call('exports.create', { ...request, out: recipe.model, overwrite: true })
    await expect(overModel).rejects.toMatchObject({ code: 'in_use' })

    const { check } = await app.call('exports.create', { ...request, overwrite: true })
    expect(readFileSync(out).subarray(0, 4).toString()).toBe('GGUF')
    expect(check).toMatchObject({ held_out: true, rows: 4 })
    expect(check.base_loss).toBeCloseTo(run.before!.loss, 3)
    expect(check.exported_loss).toBeCloseTo(run.after!.loss, 2)
  })

  test('is exported twice to the exports folder under two names', async () => {
    for (let time = 0; time < 2; time++) await app.call('exports.create', { run: run.run, format: 'gguf-lora' })
    expect(
      readdirSync(app.home.exports)
        .filter((name) => name.endsWith('.gguf'))
        .sort(),
    ).toEqual([`gone-${run.run}-2.lora.gguf`, `gone-${run.run}.lora.gguf`])
  })

  test('is removed with its files', async () => {
    await app.call('runs.remove', { run: run.run })
    expect(existsSync(filesOf(run.run).folder)).toBe(false)
    await expect(show(run.run)).rejects.toMatchObject({ code: 'not_found' })
    await eventually(() => expect(heard.at(-1)).toEqual({ name: 'run.removed', run: run.run }))
  })
})

test('two hosts share one queue, and each can stop the runs of the other', async () => {
  const first = await start(endless)
  const second = await start({}, other)
  const third = await start()
  const { steps } = await show(first)
  await until(first, (run) => run.steps > steps + 2)
  expect([(await show(second)).status, (await show(third)).status]).toEqual(['queued', 'queued'])
  await expect(other.call('runs.remove', { run: first })).rejects.toMatchObject({ code: 'in_use' })

  await other.call('runs.stop', { run: third })
  expect(await ended(third)).toMatchObject({ status: 'stopped', steps: 0, checkpoint: null })
  const exported = app.call('exports.create', { run: third, format: 'gguf-lora' })
  await expect(exported).rejects.toMatchObject({ code: 'no_adapter' })

  await other.call('runs.stop', { run: first })
  const stopped = await ended(first)
  expect(stopped).toMatchObject({ status: 'stopped', checkpoint: stopped.steps, failure: null })
  expect(existsSync(join(filesOf(first).checkpoint(stopped.steps), 'adapter.gguf'))).toBe(true)
  expect(await ended(second)).toMatchObject({ status: 'finished' })
})

test('a host that closes saves its run and pauses it', async () => {
  const leaving = openApp({ home: app.home.root })
  const id = await start({ ...endless, eval_fraction: 0 }, leaving)
  await until(id, ({ steps }) => steps > 0)
  await leaving.close()
  const run = await show(id)
  expect(run).toMatchObject({ status: 'paused', checkpoint: run.steps, before: null, after: null })
})

test('a path is quoted for the shell only when it needs to be', () => {
  expect(quote('/models/a-1.gguf', 'linux')).toBe('/models/a-1.gguf')
  expect(quote("/it's $HOME/a.gguf", 'linux')).toBe(`'/it'\\''s $HOME/a.gguf'`)
  expect(quote('C:\\My models\\a.gguf', 'win32')).toBe('"C:\\My models\\a.gguf"')
})
