import { expect, test } from 'vitest'
import { mean } from '../../src-main/metrics/measure'
import { ppoRecipe, someTasks } from '../support/agents'
import { openRuns } from '../support/runs'

const { app, train } = await openRuns()

test.each(['sync', 'async'])('in %s, PPO raises the reward of four turns, and its critic foresees it', async (mode) => {
  const data = someTasks(app.folder, () => ({ turns: 4 }))
  const run = await train({ ...ppoRecipe(app.folder), data, mode, batch_size: 16, max_steps: 70, learning_rate: 0.005 })
  expect(run).toMatchObject({ status: 'finished', steps: 70 })
  const [first, last] = [run.metrics.slice(0, 3), run.metrics.slice(-10)]
  const rise = (key: string) => mean(last.map((step) => step[key])) - mean(first.map((step) => step[key]))
  expect(rise('reward')).toBeGreaterThan(0.4)
  expect(rise('explained_variance')).toBeGreaterThan(0.3)
})
