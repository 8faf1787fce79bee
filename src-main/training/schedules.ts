import type { Recipe } from '../contract/recipe'

type Schedule = Pick<Recipe, 'learning_rate' | 'schedule' | 'warmup_steps'>

/** The share of the learning rate that is left when `progress`, from 0 to 1, of the steps after warm-up are done. */
const curves: Record<Recipe['schedule'], (progress: number) => number> = {
  cosine: (progress) => (1 + Math.cos(Math.PI * progress)) / 2,
  linear: (progress) => 1 - progress,
  constant: () => 1,
}

/** The learning rate of `step`, counted from 1, in a run of `steps`. */
export function learningRate({ learning_rate, schedule, warmup_steps }: Schedule, step: number, steps: number): number {
  if (step <= warmup_steps) return (learning_rate * step) / warmup_steps
  return learning_rate * curves[schedule]((step - 1 - warmup_steps) / (steps - warmup_steps))
}
