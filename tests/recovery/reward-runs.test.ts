/** Runs against a reward model, whose processes are killed. Processes are found through Linux's /proc. */
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, test } from 'vitest'
import { Random } from '../../src-main/formats/random'
import { sha256OfFile } from '../../src-main/formats/sha256'
import { processTree } from '../../src-main/runtime/peak-memory'
import { episodesOf } from '../support/agents'
import { eventually, startCli } from '../support/cli'
import { letterPairs, practiceRecipe, rewardModelRecipe } from '../support/reward-models'
import { numbersOf, openRuns } from '../support/runs'

const { app, recipe, until, ended, train, filesOf } = await openRuns()
const pairs = letterPairs(app.folder)
const judge = await train(rewardModelRecipe(pairs))
const STEPS = 40

const fieldsOf = (method: string) => ({
  ...practiceRecipe(method, judge.run, pairs),
  ...{ epochs: null, max_steps: STEPS, round_epochs: 2, replay_rounds: 1, checkpoint_every: 3, learning_rate: 0.002 },
})

async function everythingOf(id: string) {
  const run = await ended(id)
  const episodes = [await episodesOf(app, id), await episodesOf(app, id, true)]
  const adapter = await sha256OfFile(join(filesOf(id).checkpoint(STEPS), 'adapter.gguf'))
  return [run.status, run.reward_scale, numbersOf(run), run.evaluations, episodes, adapter]
}

describe.runIf(process.platform === 'linux').each(['grpo', 'online_dpo'])('%s', (method) => {
  test('is the same, bit for bit, after its host is killed at random and its scorer once', async () => {
    const whole = await train(fieldsOf(method))
    const { run } = await app.call('runs.create', { recipe: { ...recipe, ...fieldsOf(method) } })
    const random = new Random(0, method)
    // The first kill comes while the scale is measured, or soon after.
    for (const step of [0, 5, 14]) {
      using host = startCli(app.home.root, ['resume', run, '--json'], { ownGroup: true })
      await (step === 0 ? until(run, ({ status }) => status === 'preparing') : host.line((line) => line.step >= step))
      await sleep(random.next() * (step === 0 ? 1500 : 60))
      process.kill(-host.child.pid!, 'SIGKILL')
      await host.finished
      expect((await ended(run)).status).toBe('interrupted')
    }

    await app.call('runs.resume', { run })
    await eventually(async () => {
      const isScorer = (pid: number) => readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes('scorer.worker')
      process.kill((await processTree(process.pid)).find(isScorer)!, 'SIGKILL')
    })
    expect(await everythingOf(run)).toEqual(await everythingOf(whole.run))
  })
})
