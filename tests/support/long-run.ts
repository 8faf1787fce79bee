import type { App } from '../../src-main/api/app'
import { write } from '../../src-main/store/database'
import { insertEpisodes } from '../../src-main/store/episodes'
import { insertStep } from '../../src-main/store/measurements'
import { updateRun } from '../../src-main/store/runs'

/** Stores synthetic steps for a run and, if asked, episodes of its first task in groups of eight. */
export function fillRun(
  { context: { db } }: App,
  run: string,
  { steps, episodes = 0 }: { steps: number; episodes?: number },
) {
  const said = { role: 'assistant', content: 'It is 2.' }
  const tokens = Array.from({ length: 60 }, (_, index) => index)
  const turn = {
    action: said.content,
    observation: null,
    reward: 1,
    policy_version: 0,
    valid: true,
    said,
    replaced: null,
    prompt: tokens,
    unhinted: null,
    tokens: [1, 2],
    log_probabilities: [-1, -1],
  }
  const episode = {
    task: 1,
    status: 'finished',
    reward: 1,
    success: 1,
    hinted: false,
    failure: null,
    opening: { messages: [{ role: 'user', content: 'What is 1 and 1?' }] },
    turns: [turn],
  }
  write(db, () => {
    for (let step = 1; step <= steps; step++) {
      const reward = step / steps + Math.sin(step) / 10
      insertStep(db, run, {
        step,
        loss: 2 - reward,
        learning_rate: 1e-4,
        grad_norm: 1,
        tokens: 500,
        seconds: 1,
        reward,
        tied: 0.1,
        invalid: 0,
        staleness: 0,
      })
    }
    insertEpisodes(
      db,
      run,
      false,
      Array.from({ length: episodes }, (_, index) => ({
        ...episode,
        round: 1 + (index >> 3),
        attempt: index % 8,
      })) as never,
    )
    updateRun(db, run, { total_steps: steps })
  })
}
