import { expect, test, vi } from 'vitest'
import type { TrainerState } from '../../../src-main/contract/checkpoint'
import { WhetstoneError } from '../../../src-main/contract/errors'
import { parseRecipe } from '../../../src-main/contract/recipe-rules'
import type { TrainUpdate } from '../../../src-main/contract/workers/trainer'
import { INITIAL_STATE, Trainer } from '../../../src-main/training/trainer'

interface Script {
  /** Of each step. A function is run in its place, and may throw. */
  losses: (number | (() => number))[]
  /** The held-out loss after each step, from step 0. */
  heldOut?: number[]
  recipe?: object
  from?: TrainerState
  failingSaves?: number[]
  stop?: AbortController
}

/** Runs a trainer on scripted losses, with a divergence threshold of ten times the first loss. */
function run({
  losses,
  heldOut,
  recipe,
  from = INITIAL_STATE,
  failingSaves = [],
  stop = new AbortController(),
}: Script) {
  const updates: TrainUpdate[] = []
  const saved: TrainerState[] = []
  const learner = {
    gradient: { norm: async () => 1 },
    accumulate: async (loss) => ({ loss: typeof loss === 'number' ? loss : loss(), count: 1, tokens: 1, measures: {} }),
    async apply() {},
  }
  const trainer = new Trainer(
    {
      recipe: parseRecipe({ model: 'model', data: 'data', ...recipe }),
      source: { steps: losses.length, stepsInEpoch: losses.length, batch: (step) => losses[step - 1] },
      learner,
      divergenceThreshold: (first) => 10 * first,
      score: heldOut && (async (step) => ({ loss: heldOut[step]!, trained_tokens: 1 })),
      async save(state) {
        if (failingSaves.includes(state.step)) throw Object.assign(new Error(), { code: 'ENOSPC' })
        saved.push({ ...state })
        return 'hash'
      },
    },
    from,
    { signal: stop.signal, report: (update) => updates.push(update) },
  )
  const of = (event: string) => updates.filter((update) => update.event === event)
  return {
    saved,
    ended: trainer.run(),
    stepsOf: (event: string) =>
      of(event).map((update) => update.evaluation?.step ?? update.step?.step ?? update.step ?? update.last_good),
    warnings: () => of('warning').map(({ message }) => message),
  }
}

const ones = (count: number) => new Array<number>(count).fill(1)

test('it saves and scores at their intervals and at the end, each once', async () => {
  const { ended, stepsOf } = run({ losses: ones(7), heldOut: ones(8), recipe: { checkpoint_every: 2, eval_every: 3 } })
  expect(await ended).toBe(true)
  expect([stepsOf('checkpoint'), stepsOf('evaluation')]).toEqual([
    [2, 4, 6, 7],
    [0, 3, 6, 7],
  ])
})

test('by default it saves by time', async () => {
  let now = 0
  using _clock = vi.spyOn(performance, 'now').mockImplementation(() => now)
  const twoMinutes = () => ((now += 120_000), 1)
  const { ended, stepsOf } = run({ losses: new Array(8).fill(twoMinutes) })
  await ended
  expect(stepsOf('checkpoint')).toEqual([3, 6, 8])
})

test('patience ends the run, each new best is saved, and a resume keeps count', async () => {
  const script = {
    losses: ones(9),
    heldOut: [1, 5, 4, 4.5, 3, 3, 3.5, 1, 1, 1],
    recipe: { eval_every: 1, patience: 2 },
  }
  const whole = run(script)
  expect(await whole.ended).toBe(true)
  expect(whole.stepsOf('checkpoint')).toEqual([1, 2, 4, 6])
  expect(whole.warnings()).toEqual([expect.stringContaining('ended early, at step 6')])

  const fromBest = run({ ...script, from: whole.saved[2] })
  await fromBest.ended
  expect([fromBest.stepsOf('step'), fromBest.stepsOf('evaluation')]).toEqual([
    [5, 6],
    [5, 6],
  ])
  const fromLast = run({ ...script, from: whole.saved[3] })
  expect([await fromLast.ended, fromLast.stepsOf('step')]).toEqual([true, []])
})

test('a loss that stays above the divergence threshold ends the run, and nothing is saved meanwhile', async () => {
  const losses = [1, 50, 50, 50, 50, 2, 1, 60, 70, NaN, 80, 90, 1]
  const { ended, stepsOf } = run({ losses, recipe: { checkpoint_every: 1 } })
  await expect(ended).rejects.toMatchObject({
    code: 'diverged',
    message: expect.stringMatching(/step 12.*above 10.0 since step 8/),
  })
  expect([stepsOf('checkpoint'), stepsOf('diverged')]).toEqual([[1, 6, 7], [6]])
  expect(await run({ losses, recipe: { max_loss: 100 } }).ended).toBe(true)
})

test('a run that ends above the divergence threshold says so, and a resume keeps counting those steps', async () => {
  const short = run({ losses: [1, 50, 50, 50] })
  expect([await short.ended, short.warnings()]).toEqual([true, [expect.stringContaining('very high since step 2')]])
  const resumed = run({ losses: [1, 50, 50, 50, 50, 50, 50], from: short.saved[0] })
  await expect(resumed.ended).rejects.toThrow('stopped at step 6')
})

test('three steps in a row that are not finite end the run', async () => {
  const { ended, warnings } = run({ losses: [NaN, NaN, 1, Infinity, NaN, NaN, 1] })
  await expect(ended).rejects.toMatchObject({ code: 'diverged', message: expect.stringContaining('step 6') })
  expect(warnings()).toEqual([expect.stringContaining('Step 1 was skipped')])
})

test('cancelling, and running out of memory, both save the last whole step first', async () => {
  const stop = new AbortController()
  const cancelled = run({ losses: [1, () => (stop.abort(), 1), 1], stop })
  expect([await cancelled.ended, cancelled.stepsOf('checkpoint')]).toEqual([false, [2]])

  const noRoom = () => {
    throw new WhetstoneError('out_of_memory', 'No room.', '')
  }
  const starved = run({ losses: [1, 1, noRoom] })
  await expect(starved.ended).rejects.toMatchObject({ code: 'out_of_memory' })
  expect(starved.stepsOf('checkpoint')).toEqual([2])
})

test('a save that fails on the way is a warning, and one that fails at the end is a failure', async () => {
  const midway = run({ losses: ones(4), recipe: { checkpoint_every: 1 }, failingSaves: [2, 3] })
  expect([await midway.ended, midway.stepsOf('checkpoint')]).toEqual([true, [1, 4]])
  expect(midway.warnings()).toEqual([expect.stringContaining('Step 2 could not be saved. The disk is full.')])
  await expect(run({ losses: ones(4), failingSaves: [4] }).ended).rejects.toMatchObject({ code: 'ENOSPC' })
})
