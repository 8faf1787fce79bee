import { join } from 'node:path'
import { expect, test } from 'vitest'
import { Random } from '../../src-main/formats/random'
import { sha256OfFile } from '../../src-main/formats/sha256'
import { processTree } from '../../src-main/runtime/peak-memory'
import { eventually, settings, startCli } from '../support/cli'
import { writePairs } from '../support/recipes'
import { numbersOf, openRuns } from '../support/runs'

const { app, recipe, train, until, ended, resume, filesOf } = await openRuns()

test('a reward model that continues an SFT run is killed at random, and ends with the same bits', async () => {
  const earlier = await train()
  const fields = {
    ...{ method: 'reward', from: earlier.run, data: writePairs(app.folder) },
    ...{ epochs: 40, learning_rate: 0.001, checkpoint_every: 7 },
  }
  const unbroken = await train(fields)
  const random = new Random(0, 'kills')

  let run: string | undefined
  for (const victim of ['host', 'trainer']) {
    using command = startCli(app.home.root, run ? ['resume', run] : ['train', ...settings({ ...recipe, ...fields })])
    const id = (run ??= await eventually(async () => {
      const { runs } = await app.call('runs.list', {})
      expect(runs).toHaveLength(3)
      return runs[0]!.run
    }))
    const step = (await app.call('runs.show', { run: id })).steps + 10 + Math.floor(20 * random.next())
    await until(id, ({ status, steps }) => status === 'running' && steps >= step, 2)
    const family = await processTree(command.child.pid!)
    process.kill(victim === 'host' ? command.child.pid! : family.at(-1)!, 'SIGKILL')
    await command.finished
    expect((await ended(id)).status).not.toBe('finished')
  }

  const resumed = await resume(run!)
  expect([resumed.status, resumed.resumes.length]).toEqual(['finished', 2])
  expect(resumed.resumes[0]).toBeGreaterThan(0)
  expect(numbersOf(resumed)).toEqual(numbersOf(unbroken))
  expect([resumed.evaluations, resumed.baselines]).toEqual([unbroken.evaluations, unbroken.baselines])
  const [one, other] = [resumed, unbroken].map(({ run, steps }) => join(filesOf(run).checkpoint(steps), 'adapter.gguf'))
  expect(await sha256OfFile(one!)).toBe(await sha256OfFile(other!))
}, 120_000)
