import { copyFileSync, existsSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, test, vi } from 'vitest'
import { openApp } from '../../src-main/api/app'
import type { RunDetail } from '../../src-main/contract/run'
import { Random } from '../../src-main/formats/random'
import * as freeMemory from '../../src-main/runtime/free-memory'
import { eventually, resultOf, runCli, settings, startCli } from '../support/cli'
import { tinyModel } from '../support/models'
import { endless, writeLabelled, writePairs } from '../support/recipes'
import { numbersOf, openRuns } from '../support/runs'

const { app, recipe, show, start, until, ended, train, resume, filesOf } = await openRuns()
const home = app.home.root
const dpo = { method: 'dpo', data: writePairs(app.folder) }

async function exported(run: string): Promise<string> {
  return readFileSync((await app.call('exports.create', { run })).path, 'base64')
}

async function expectSame(run: RunDetail, unbroken: RunDetail): Promise<void> {
  expect(run).toMatchObject({ status: 'finished', tokens: unbroken.tokens, after: unbroken.after })
  expect(numbersOf(run)).toEqual(numbersOf(unbroken))
  expect((await exported(run.run)) === (await exported(unbroken.run)), 'the exports are equal').toBe(true)
}

/** Starts an endless run and pauses it once it has two checkpoints. */
async function paused(changes = {}): Promise<RunDetail> {
  const run = await start({ ...endless, checkpoint_every: 10, ...changes })
  await until(run, ({ checkpoints }) => checkpoints.length >= 2)
  await app.call('runs.pause', { run })
  return ended(run)
}

describe.skipIf(process.platform === 'win32')('a run resumed after kill -9 of every process is bit-identical', () => {
  // An epoch is 6 steps, and its last batch is short. A checkpoint every 7 steps falls in mid-epoch until step 42.
  const long = { batch_size: 3, epochs: 20, learning_rate: 0.001, schedule: 'sgdr', warmup_steps: 3 }
  const random = new Random(0, 'kills')

  describe.each([
    // Idle threads spin, so two threads are slow while other test files run. One method is enough to show that resuming
    // is exact with several threads.
    ['sft', { threads: 2 }],
    ['dpo', dpo],
    ['kto', { method: 'kto', data: writeLabelled(app.folder) }],
    ['full tuning', { tuning: 'full', rank: null, weight_decay: 0.1 }],
  ])('%s', (name, method) => {
    let unbroken: Promise<RunDetail> | undefined
    const places = [
      ['in mid-epoch', 7],
      ["at an epoch's end", 6],
    ] as const

    test.each(places.slice(0, name === 'sft' || name === 'dpo' ? 2 : 1))('%s', async (_, checkpoint_every) => {
      const fields = { ...recipe, ...long, ...method }
      const expected = await (unbroken ??= train(fields))
      using host = startCli(home, ['train', ...settings({ ...fields, checkpoint_every }), '--json'], { ownGroup: true })
      const { run } = await host.line(({ event }) => event === 'start')
      const moment = checkpoint_every + 1 + Math.floor(12 * random.next())
      await host.line(({ event, step }) => event === 'step' && step >= moment)
      await sleep(20 * random.next())
      process.kill(-host.child.pid!, 'SIGKILL')
      await host.finished

      const from = (await until(run, ({ status }) => status === 'interrupted')).checkpoint!
      expect(from % checkpoint_every).toBe(0)
      const { lines, status } = await runCli(home, ['resume', run, '--json'])
      expect(status).toBe(0)
      const printed = lines.filter(({ event }) => event === 'step').map(({ loss }) => loss)
      expect(printed).toEqual(expected.metrics.slice(from).map(({ loss }) => loss))
      const resumed = await show(run)
      expect(resumed).toMatchObject({ resumes: [from], warnings: [], evaluations: expected.evaluations })
      await expectSame(resumed, expected)
      expect(readdirSync(filesOf(run).checkpoints).sort()).toEqual(
        resumed.checkpoints.map((step) => `step-${step}`).sort(),
      )
    })
  })
})

test('dpo after sft starts at ln 2, and its reference survives a resume and deleting the sft run', async () => {
  const earlier = await train({ epochs: 5 })
  const fields = { ...dpo, from: earlier.run, epochs: 30, batch_size: 1, learning_rate: 0.0005 }
  const unbroken = await train(fields)
  expect(unbroken.metrics[0]!.loss).toBe(Math.LN2)
  expect(unbroken.before!.loss).toBeCloseTo(Math.LN2, 12)

  const { run } = await app.call('runs.create', { recipe: { ...recipe, ...fields } })
  await app.call('runs.remove', { run: earlier.run })
  await app.call('runs.resume', { run })
  await until(run, ({ steps }) => steps > 0)
  await app.call('runs.pause', { run })
  expect((await ended(run)).status).toBe('paused')
  await expectSame(await resume(run), unbroken)
})

test.skipIf(process.platform === 'win32').each(['SIGINT', 'SIGTERM', 'SIGHUP'])(
  '%s to the whole process group saves a checkpoint before exiting',
  async (signal) => {
    using host = startCli(home, ['train', ...settings({ ...recipe, ...endless }), '--json'], { ownGroup: true })
    await host.line(({ event }) => event === 'step')
    process.kill(-host.child.pid!, signal)
    const { status, last } = await host.finished
    expect([status, last]).toMatchObject([0, { status: 'stopped', checkpoint: last.steps }])
  },
)

test('running short of memory saves and pauses, with the reason', async () => {
  const run = await start(endless)
  await until(run, ({ steps }) => steps > 0)
  using _short = vi.spyOn(freeMemory, 'isMemoryLow').mockReturnValue(true)
  const after = await ended(run)
  expect(after).toMatchObject({ status: 'paused', checkpoint: after.steps, failure: { code: 'out_of_memory' } })
})

describe('a damaged newest checkpoint', () => {
  function flipLastBit(path: string) {
    const bytes = readFileSync(path)
    bytes[bytes.length - 1]! ^= 1
    writeFileSync(path, bytes)
  }

  test.each([
    ['adapter.gguf', flipLastBit],
    ['training.gguf', (path: string) => truncateSync(path, 100)],
    ['state.json', rmSync],
  ])('(%s) falls back to the one before, and says so', async (file, damage) => {
    const { run, checkpoints, metrics } = await paused()
    const [before, newest] = checkpoints.slice(-2) as [number, number]
    damage(join(filesOf(run).checkpoint(newest), file))
    if (file !== 'training.gguf') {
      const refusal = { code: 'damaged_checkpoint', hint: expect.stringContaining(`${run}@${before}`) }
      await expect(exported(run)).rejects.toMatchObject(refusal)
    }

    expect(await app.call('runs.resume', { run })).toMatchObject({
      steps: before,
      warnings: [`The checkpoint of step ${newest} is damaged (${file}), so the run goes on from step ${before}.`],
    })
    const again = await until(run, ({ steps }) => steps >= newest)
    expect(again.metrics[newest - 1]!.loss).toBe(metrics[newest - 1]!.loss)
    await app.call('runs.stop', { run })
    await ended(run)
  })

  test('with no intact one before it is refused, and the run is left as it is', async () => {
    const { run, checkpoints, steps } = await paused()
    for (const step of checkpoints) flipLastBit(join(filesOf(run).checkpoint(step), 'training.gguf'))
    await expect(resume(run)).rejects.toMatchObject({ code: 'damaged_checkpoint' })
    expect(await show(run)).toMatchObject({ status: 'paused', steps, checkpoints })
  })
})

test('a changed model or a changed copy of the data is refused by name, until it is put back', async () => {
  const model = join(app.folder, 'mine.gguf')
  copyFileSync(await tinyModel('q8_0'), model)
  const { run } = await paused({ model })
  copyFileSync(await tinyModel('f16'), model)
  const refused = await runCli(home, ['resume', run, '--json'])
  expect([refused.status, refused.last.error.message]).toEqual([2, expect.stringContaining('mine.gguf has changed')])
  copyFileSync(await tinyModel('q8_0'), model)

  const tokens = readFileSync(filesOf(run).train)
  writeFileSync(filesOf(run).train, tokens.with(20, tokens[20]! ^ 1))
  await expect(resume(run)).rejects.toMatchObject({ code: 'not_resumable', message: expect.stringContaining(run) })
  writeFileSync(filesOf(run).train, tokens)
  expect((await app.call('runs.resume', { run })).status).toBe('queued')
  await app.call('runs.stop', { run })
  await ended(run)
})

test('a resume on fewer cores says that it may not be exact', async () => {
  using cores = vi.spyOn(app.context.supervisor, 'cores', 'get').mockReturnValue(2)
  const { run, steps } = await paused({ threads: null })
  cores.mockReturnValue(1)
  await app.call('runs.resume', { run })
  const { warnings } = await until(run, (now) => now.steps > steps)
  expect(warnings).toEqual([expect.stringContaining('threads 1 in place of 2')])
  await app.call('runs.stop', { run })
  await ended(run)
})

test('a diverging run stops with a reason and its last good checkpoint', async () => {
  const rising = {
    tuning: 'full',
    epochs: 100,
    learning_rate: 1,
    warmup_steps: 400,
    // Adam with a high beta1 and a low beta2 diverges whatever the seed and the rounding.
    adam_beta1: 0.99,
    adam_beta2: 0.1,
    checkpoint_every: 1,
  }
  const run = await train({ ...rising, max_grad_norm: 0, keep_checkpoints: 1 })
  expect(run).toMatchObject({ status: 'failed', failure: { code: 'diverged' } })
  const limit = 2 * run.metrics[0]!.loss!
  expect(run.metrics.slice(-5).every(({ loss }) => loss === null || loss > limit)).toBe(true)
  // The step after a checkpoint computes its loss with that checkpoint's weights.
  expect(run.metrics[run.checkpoint!]!.loss).toBeLessThan(limit)
  expect(existsSync((await app.call('exports.create', { run: run.run })).path)).toBe(true)
  await expect(resume(run.run)).rejects.toMatchObject({
    code: 'not_resumable',
    hint: expect.stringContaining('learning rate'),
  })
})

test('of several commands and hosts that resume one run at once, one trains it', async () => {
  const { run, steps } = await paused()
  const other = openApp({ home })
  const commands = [1, 2, 3].map(() => startCli(home, ['resume', run, '--json']))
  const firsts = await Promise.all(commands.map((command) => command.line(() => true)))
  expect(firsts.map((line) => line.event ?? line.error.code).sort()).toEqual(['in_use', 'in_use', 'start'])
  await expect(other.call('runs.resume', { run })).rejects.toMatchObject({ code: 'in_use' })
  await until(run, (now) => now.steps > steps)
  await other.call('runs.pause', { run })
  await Promise.all(commands.map(({ finished }) => finished))

  const outcomes = await Promise.allSettled([app, other].map((host) => host.call('runs.resume', { run })))
  expect(outcomes.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected'])
  await other.call('runs.stop', { run })
  const { metrics, resumes } = await ended(run)
  expect([metrics.map(({ step }) => step - 1), resumes.length]).toEqual([[...metrics.keys()], 2])
  await other.close()
})

test.skipIf(process.platform === 'win32')(
  'a detached run outlives its terminal, and is watched and stopped from another',
  async () => {
    using launcher = startCli(home, ['train', ...settings({ ...recipe, ...endless }), '--detach', '--json'], {
      ownGroup: true,
    })
    const { status, last } = await launcher.finished
    expect(status).toBe(0)
    // No process is left in the launcher's process group, to which a logout would send SIGHUP.
    expect(() => process.kill(-launcher.child.pid!, 'SIGHUP')).toThrow('ESRCH')

    using leaving = startCli(home, ['runs', 'watch', last.run, '--json'])
    using staying = startCli(home, ['runs', 'watch', last.run, '--json'])
    await Promise.all([leaving, staying].map((watcher) => watcher.line(({ event }) => event === 'step')))
    leaving.child.kill('SIGINT')
    expect((await leaving.finished).last.status).toBe('running')
    expect((await runCli(home, ['resume', last.run, '--detach', '--json'])).last.error.code).toBe('in_use')

    await resultOf(home, 'runs', 'stop', last.run)
    const watched = await staying.finished
    expect(watched.last).toMatchObject({ status: 'stopped', checkpoint: watched.last.steps })
    expect(watched.lines.filter(({ event }) => event === 'step')).toHaveLength(watched.last.steps)
    await eventually(() => app.call('runs.remove', { run: last.run }))
  },
)
