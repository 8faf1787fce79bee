/** Defaults that depend on the model and the data. docs/methods.md says how they were chosen. */
import { z } from 'zod'
import { Recipe } from './recipe'
import { runKindName } from './run-kinds'
import type { TaskKind } from './task'

/** The settings that are chosen once the model and the data are known, unless the recipe gives them. */
export const SuitedDefaults = Recipe.pick({
  epochs: true,
  batch_size: true,
  schedule: true,
  warmup_steps: true,
  adam_beta2: true,
}).extend({ learning_rate: z.number() })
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
 * to overfit. An adapter for such a task has these settings, and `rate` multiplies the method's learning rate.
 */
const exactTasks: Partial<Record<TaskKind, (rows: number) => { rate: number } & Partial<SuitedDefaults>>> = {
  labels: (rows) => ({ rate: 2, batch_size: rows >= 1000 ? 16 : 8 }),
  json: () => ({ rate: 1.5, schedule: 'linear', adam_beta2: 0.95 }),
}
/** Such a task gets about enough passes to see this many rows, within these bounds. */
const PASSES = { rows: 7000, min: 2, max: 5 }
const WARMUP_SHARE = 0.05

/** `recipe` has the method's own defaults for the suited keys. `given` has the values that the user chose for them. */
export function suitedDefaults(
  recipe: Recipe,
  { width, task, rows }: RunFacts,
  given: Partial<Pick<Recipe, 'epochs' | 'batch_size'>> = {},
): SuitedDefaults {
  const exact = task !== null && recipe.tuning === 'lora' ? exactTasks[task]?.(rows) : undefined
  const rate = Number(recipe.learning_rate) * Math.min(1, BASE_WIDTH / width) ** WIDTH_EXPONENT * (exact?.rate ?? 1)
  const defaults = SuitedDefaults.strip().parse({ ...recipe, ...exact, learning_rate: Number(rate.toPrecision(2)) })
  if (!exact) return defaults

  const epochs = Math.min(PASSES.max, Math.max(PASSES.min, Math.round(PASSES.rows / rows)))
  const planned = { ...defaults, epochs, ...given }
  const steps = Math.min(Math.ceil(rows / planned.batch_size) * planned.epochs, recipe.max_steps ?? Infinity)
  return { ...defaults, epochs, warmup_steps: Math.floor(WARMUP_SHARE * steps) }
}
