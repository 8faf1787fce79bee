import { copyFileSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import type { AppEvent } from '../../src-main/contract/channels'
import type { RunStatus } from '../../src-main/contract/run'
import { eventually, resultOf, settings, startCli } from '../support/cli'
import { tinyModel } from '../support/models'
import { endless } from '../support/recipes'
import { openRuns } from '../support/runs'

const { app, recipe, start, until } = await openRuns()
const reaches = (run: string, wanted: RunStatus) => until(run, ({ status }) => status === wanted)
const scores = async (target: string) =>
  (await app.call('scores.evaluate', { target, data: recipe.data, metrics: [] })).loss

/** Reads the command line, which is empty for a zombie process, so a zombie does not count as running. */
function isRunning(pid: string): boolean {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8') !== ''
  } catch {
    return false
  }
}

test('a killed worker fails its run with the reason, its checkpoint stays usable, and the queue goes on', async () => {
  const victim = await start({ ...endless, checkpoint_every: 5 })
  const next = await start()
  await eventually(async () => expect((await app.call('runs.show', { run: victim })).checkpoint).not.toBeNull())
  process.kill(app.context.supervisor.pids('trainer')[0]!, 'SIGKILL')

  const failed = await reaches(victim, 'failed')
  expect(failed.failure).toMatchObject({ code: 'worker_died', message: expect.stringContaining('trainer process') })
  expect(failed.failure!.hint).toContain('Try again')
  expect(failed.metrics).toHaveLength(failed.steps)
  await reaches(next, 'finished')
  expect(await scores(victim)).toBeLessThan(await scores(recipe.model))
})

test('a killed host leaves an interrupted run and no worker, and the next run in the queue starts', async () => {
  const heard: AppEvent[] = []
  app.subscribe((event) => heard.push(event))
  using host = startCli(app.home.root, ['train', ...settings({ ...recipe, ...endless, checkpoint_every: 5 }), '--json'])
  const { run } = await host.line(({ event }) => event === 'start')
  await host.line(({ event }) => event === 'checkpoint')
  const next = await start()
  expect((await resultOf(app.home.root, 'runs', 'list')).runs.slice(0, 2)).toMatchObject([
    { run: next, status: 'queued' },
    { run, status: 'running' },
  ])

  const { pid } = host.child
  const children = process.platform === 'linux' ? readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8') : ''
  const workers = children.split(' ').filter(Boolean)
  if (process.platform === 'linux') expect(workers.filter(isRunning)).toHaveLength(1)
  host.child.kill('SIGKILL')

  await reaches(next, 'finished')
  const interrupted = await reaches(run, 'interrupted')
  expect(interrupted.failure!.hint).toContain(`saved at step ${interrupted.checkpoint}`)
  expect(heard).toContainEqual({ name: 'run.changed', run: expect.objectContaining({ run, status: 'interrupted' }) })
  await eventually(() => expect(workers.filter(isRunning)).toEqual([]))
  expect(await scores(run)).toBeLessThan(await scores(recipe.model))
})

test('a run whose model file is replaced while it waits fails, and does not train on the new one', async () => {
  const model = join(app.folder, 'replaced.gguf')
  copyFileSync(await tinyModel('f16'), model)
  const ahead = await start(endless)
  const waiting = await start({ model })
  copyFileSync(recipe.model, model)
  await app.call('runs.stop', { run: ahead })
  expect(await reaches(waiting, 'failed')).toMatchObject({ steps: 0, failure: { code: 'bad_model' } })
})

test('an adapter is refused once the file of its model has changed', async () => {
  const model = join(app.folder, 'own.gguf')
  copyFileSync(recipe.model, model)
  const changeLastWeight = () => {
    const bytes = readFileSync(model)
    bytes[bytes.length - 4]!++
    writeFileSync(model, bytes)
  }
  changeLastWeight()
  const run = await start({ model })
  await reaches(run, 'finished')
  changeLastWeight()
  await expect(scores(run)).rejects.toMatchObject({ code: 'bad_model', message: expect.stringContaining('own.gguf') })
})
