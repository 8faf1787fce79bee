import { readFileSync, statSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, test } from 'vitest'
import { Random } from '../../src-main/formats/random'
import { teacherFileOf } from '../../src-main/tokenization/teacher-file'
import { episodesOf } from '../support/agents'
import { eventually, runCli, type Running, startCli } from '../support/cli'
import { teacherRecipe, writePartlyAnswered } from '../support/distillation'
import { numbersOf, openRuns } from '../support/runs'

const { app, recipe, show, start, until, ended, train, filesOf } = await openRuns()
const teacher = await train(teacherRecipe)
const random = new Random(0, 'kills')

const startHost = (...args: string[]) => startCli(app.home.root, [...args, '--json'], { ownGroup: true })
const bytesOf = (path: string) => readFileSync(path, 'base64')
const adapterOf = (run: string, step: number) => bytesOf(`${filesOf(run).checkpoint(step)}/adapter.gguf`)

/** Kills the command and all its workers within 20 ms, and returns the run as that leaves it. */
async function kill(host: Running, run: string) {
  await sleep(20 * random.next())
  process.kill(-host.child.pid!, 'SIGKILL')
  await host.finished
  return until(run, ({ status }) => status === 'interrupted')
}

async function expectResumesAs(run: string, unbroken: Awaited<ReturnType<typeof train>>) {
  expect((await runCli(app.home.root, ['resume', run, '--json'])).status).toBe(0)
  const resumed = await show(run)
  expect(resumed).toMatchObject({ status: 'finished', evaluations: unbroken.evaluations })
  expect(numbersOf(resumed)).toEqual(numbersOf(unbroken))
  expect(adapterOf(run, resumed.steps) === adapterOf(unbroken.run, unbroken.steps), 'the adapters are equal').toBe(true)
}

describe.skipIf(process.platform === 'win32')('after kill -9 of every process, a resumed run is bit-identical', () => {
  test("in the teacher's pass, and then in training", async () => {
    const data = writePartlyAnswered(app.folder, 1400, 20)
    const fields = { ...recipe, method: 'distill', teacher: teacher.run, data, max_new_tokens: 12 }
    Object.assign(fields, { max_steps: 80, eval_every: 20, checkpoint_every: 7 })
    const unbroken = await train(fields)
    const taughtOf = (run: string) => teacherFileOf(filesOf(run).train)
    const whole = statSync(taughtOf(unbroken.run)).size

    const run = await start(fields)
    await until(run, ({ progress }) => progress?.label.includes('teacher') === true && progress.done > 0, 5)
    await app.call('runs.pause', { run })
    expect(await ended(run)).toMatchObject({ status: 'paused', steps: 0 })
    expect(readFileSync(filesOf(run).log, 'utf8')).not.toMatch(/Error|MaxListeners/)

    const kept = statSync(taughtOf(run)).size
    using first = startHost('resume', run)
    await eventually(() => expect(statSync(taughtOf(run)).size).toBeGreaterThan(kept + whole / 10), 5)
    expect((await kill(first, run)).steps).toBe(0)
    expect(statSync(taughtOf(run)).size).toBeLessThan(whole)

    using second = startHost('resume', run)
    const progress = await second.line(({ event, label }) => event === 'progress' && label.includes('teacher'))
    expect(progress.done, 'the rows that were kept').toBeGreaterThanOrEqual(128)
    const moment = 8 + Math.floor(12 * random.next())
    await second.line(({ event, step }) => event === 'step' && step >= moment)
    expect((await kill(second, run)).checkpoint).toBeGreaterThanOrEqual(7)
    expect(bytesOf(taughtOf(run)) === bytesOf(taughtOf(unbroken.run)), "the teacher's files are equal").toBe(true)

    await expectResumesAs(run, unbroken)
  })

  test("on the student's own replies", async () => {
    const fields = { ...recipe, method: 'distill', on_policy: true, teacher: teacher.run, max_new_tokens: 6 }
    Object.assign(fields, { epochs: 15, round_epochs: 2, eval_every: 40, checkpoint_every: 3 })
    const unbroken = await train(fields)
    const { run } = await app.call('runs.create', { recipe: fields })
    for (const moment of [4, 25]) {
      using host = startHost('resume', run)
      await host.line(({ event, step }) => event === 'step' && step >= moment)
      await kill(host, run)
    }
    await expectResumesAs(run, unbroken)
    expect(await episodesOf(app, run)).toEqual(await episodesOf(app, unbroken.run))
  })
})
