import { expect, test } from 'vitest'
import { methodsWith } from '../../src-main/contract/methods'
import { episodesOf } from '../support/agents'
import { letterPairs, practiceRecipe, rewardModelRecipe } from '../support/reward-models'
import { openRuns } from '../support/runs'

const { app, train } = await openRuns()
const pairs = letterPairs(app.folder)
const judge = await train({ ...rewardModelRecipe(pairs), epochs: 3 })

test.each(methodsWith('reward_model'))("%s raises a reward model's score on held-out prompts", async (method) => {
  const changes = { epochs: null, max_steps: 60, round_tasks: 4, batch_size: 16, missing_eos_penalty: 0 }
  const { run, before, after } = await train({ ...practiceRecipe(method, judge.run, pairs), ...changes })
  const replies = (await episodesOf(app, run, true)).slice(-4).map(({ turns }) => turns[0]!.action)
  console.log(method, before, after, replies)
  // The scores of the starting policy have a standard deviation of 1.
  expect(after!.reward! - before!.reward!).toBeGreaterThan(0.75)
})
