/** Defaults that depend on the model and the data. docs/methods.md says how they were chosen. */
import { z } from 'zod'
import type { Recipe } from './recipe'
import { runKindName } from './run-kinds'
import type { TaskKind } from './task'

/** The settings that are chosen once the model and the data are known, unless the recipe gives them. */
export const SuitedDefaults = z.object({ learning_rate: z.number(), epochs: z.number(), warmup_steps: z.number() })
export type SuitedDefaults = z.infer<typeof SuitedDefaults>

/** The keys that get a suited default in a recipe with these fields. */
export function suitedKeys(fields: { method?: unknown }): (keyof SuitedDefaults)[] {
  return runKindName(fields) === 'offline' ? SuitedDefaults.keyof().options : []
}

/** What the defaults depend on. `width` is the model's hidden size, and `rows` counts the rows to train on. */
export interface RunFacts {
  width: number
  task: TaskKind | null
  rows: number
}

/** The methods' own rates suit a model this wide. A wider one gets (BASE_WIDTH / width) ** WIDTH_EXPONENT of them. */
const BASE_WIDTH = 576
const WIDTH_EXPONENT = 0.5

/**
 * A label or a JSON answer is right or wrong as a whole, and that score goes on rising after free text would have begun
 * to overfit. Such a task gets enough passes to see `rows` rows, within these bounds.
 */
const EXACT_TASKS: ReadonlySet<TaskKind | null> = new Set(['labels', 'json'])
const EXACT = { rows: 8000, minEpochs: 2, maxEpochs: 5, rateFactor: 1.5, warmupShare: 0.05 }

/** `recipe` has the method's own defaults for the suited keys. `epochs` is given if the user chose them. */
export function suitedDefaults(recipe: Recipe, { width, task, rows }: RunFacts, epochs?: number): SuitedDefaults {
  const isExact = EXACT_TASKS.has(task)
  const forWidth = Math.min(1, BASE_WIDTH / width) ** WIDTH_EXPONENT
  const rate = Number(recipe.learning_rate) * forWidth * (isExact ? EXACT.rateFactor : 1)
  const learning_rate = Number(rate.toPrecision(2))
  if (!isExact) return { learning_rate, epochs: recipe.epochs, warmup_steps: recipe.warmup_steps }

  const passes = Math.min(EXACT.maxEpochs, Math.max(EXACT.minEpochs, Math.ceil(EXACT.rows / rows)))
  const steps = Math.min(Math.ceil(rows / recipe.batch_size) * (epochs ?? passes), recipe.max_steps ?? Infinity)
  const warmup_steps = Math.max(recipe.warmup_steps, Math.floor(EXACT.warmupShare * steps))
  return { learning_rate, epochs: passes, warmup_steps }
}
