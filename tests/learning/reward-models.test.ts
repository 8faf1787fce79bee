import { expect, test } from 'vitest'
import { methodsWith } from '../../src-main/contract/methods'
import { mean } from '../../src-main/metrics/measure'
import { letterPairs, practiceRecipe, rewardModelRecipe } from '../support/reward-models'
import { openRuns } from '../support/runs'

const { app, train } = await openRuns()
const pairs = letterPairs(app.folder)
const judge = await train({ ...rewardModelRecipe(pairs), epochs: 3 })

test.each(methodsWith('reward_model'))("%s raises a reward model's score", async (method) => {
  const changes = {
    epochs: null,
    max_steps: 80,
    eval_every: 80,
    kl_weight: 0.01,
    round_tasks: 4,
    batch_size: 16,
    missing_eos_penalty: 0,
  }
  const { metrics, before, after } = await train({ ...practiceRecipe(method, judge.run, pairs), ...changes })
  const rewards = metrics.map(({ reward }) => reward!)
  // The scores of the starting policy have a standard deviation of 1.
  expect(mean(rewards.slice(-10)) - mean(rewards.slice(0, 4))).toBeGreaterThan(0.5)
  expect(after!.reward).toBeGreaterThan(before!.reward!)
})
