import { expect } from 'vitest'
import { episodesOf, LETTERS_IN_TYPESCRIPT, lettersRecipe } from './agents'

/** Trains the tiny model on the letters environment, and checks that its reward rises. */
export async function expectAgentToLearn({ app, train }, changes): Promise<void> {
  // An async run is not deterministic, and the pairs that DPO draws depend on the kernels' rounding, so those two get
  // enough steps to pass the threshold by a safe margin.
  const steps = changes.mode === 'async' ? 80 : changes.method ? 60 : 30
  const fields = { ...lettersRecipe(app.folder), environment: LETTERS_IN_TYPESCRIPT, max_steps: steps, epochs: null }
  const run = await train({ ...fields, ...changes })
  expect(run).toMatchObject({ status: 'finished', steps, total_steps: steps })
  const mean = (steps) => steps.reduce((sum, { reward }) => sum + reward, 0) / steps.length
  expect(mean(run.metrics.slice(-5))).toBeGreaterThan(mean(run.metrics.slice(0, 5)) + 0.3)
  const episodes = await episodesOf(app, run.run)
  expect(episodes).toHaveLength(8 * steps)
  const staleness = episodes.flatMap(({ round, turns }) =>
    turns.map(({ policy_version }) => round - 1 - policy_version),
  )
  expect(Math.max(...staleness)).toBe(changes.mode === 'async' ? 1 : 0)
}
