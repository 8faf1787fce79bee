/** The schedules of the learning rate and of evaluations. They are in contract/ so that the wizard and hosts see them. */
import type { Recipe } from './recipe'

export type Schedule = Pick<
  Recipe,
  'learning_rate' | 'schedule' | 'warmup_steps' | 'schedule_floor' | 'cycle_steps' | 'cycle_growth'
>

const cosine = (done: number, length: number) => (1 + Math.cos((Math.PI * done) / length)) / 2

/** Each returns a multiplier from 1 down to 0, when `done` of the `length` steps after warm-up have been taken. */
const curves: Record<Recipe['schedule'], (done: number, length: number, schedule: Schedule) => number> = {
  cosine,
  linear: (done, length) => 1 - done / length,
  constant: () => 1,
  sgdr(done, length, { cycle_steps, cycle_growth: growth }) {
    let cycle = cycle_steps ?? Math.ceil(length / (1 + growth + growth ** 2))
    if (growth === 1) return cosine(done % cycle, cycle)
    for (; done >= cycle; cycle *= growth) done -= cycle
    return cosine(done, cycle)
  },
}

/** The learning rate of `step`, counted from 1, in a run of `steps`. */
export function learningRate(schedule: Schedule, step: number, steps: number): number {
  const { learning_rate, warmup_steps, schedule_floor: floor } = schedule
  if (learning_rate === 'auto') throw new Error('The learning rate has not been chosen yet.')
  if (step <= warmup_steps) return (learning_rate * step) / warmup_steps
  const share = curves[schedule.schedule](step - 1 - warmup_steps, steps - warmup_steps, schedule)
  return learning_rate * (floor + (1 - floor) * share)
}

/**
 * The number of steps between held-out evaluations. By default they fall at the ends of epochs, but there are at most
 * 20, and at least 4 if the run is long enough.
 */
export function evaluationInterval(
  { eval_every }: Pick<Recipe, 'eval_every'>,
  { steps, stepsInEpoch }: { steps: number; stepsInEpoch: number },
): number {
  return eval_every ?? Math.min(stepsInEpoch * Math.ceil(steps / stepsInEpoch / 20), Math.max(10, Math.ceil(steps / 4)))
}
