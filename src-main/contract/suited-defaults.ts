/** Defaults that depend on the model and the data. docs/methods.md says how they were chosen. */
import { z } from 'zod'
import { Recipe } from './recipe'
import { disabledBy } from './recipe-rules'
import { runKindName } from './run-kinds'
import type { TaskKind } from './task'

/** The settings that are chosen once the model and the data are known, unless the recipe gives them. */
export const SuitedDefaults = Recipe.pick({
  epochs: true,
  batch_size: true,
  schedule: true,
  warmup_steps: true,
  adam_beta2: true,
  shuffle: true,
  picture_dropout: true,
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
  /** How many labels a task of labels has. */
  labels?: number | undefined
  /** Set if the rows have pictures: the `picture_dropout` that suits the model's family on labels. */
  labelDropout?: number | undefined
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
/** Under picture dropout a pass teaches less, and the model overfits later. These multiply its passes and its rate. */
const WITH_DROPOUT = { passes: 1.6, rate: 2 }
const WARMUP_SHARE = 0.05

/** With more labels than this, a batch is not enlarged to hold them all. */
const MAX_LABELS_IN_BATCH = 16

/**
 * Photos of all classes have much the same features. In a batch that holds each label equally often, that common part
 * cancels out of the gradient, and what tells the classes apart is left.
 */
function forLabelledPictures({ batch_size: usual }: SuitedDefaults, labels: number, dropout: number) {
  const batch_size = labels > MAX_LABELS_IN_BATCH ? usual : labels * Math.ceil(usual / labels)
  return { shuffle: 'stratified', batch_size, picture_dropout: dropout } satisfies Partial<SuitedDefaults>
}

/** `recipe` has the method's own defaults for the suited keys. `given` has the values that the user chose for them. */
export function suitedDefaults(
  recipe: Recipe,
  { width, task, rows, labels, labelDropout }: RunFacts,
  given: Partial<Pick<Recipe, 'epochs' | 'batch_size' | 'picture_dropout'>> = {},
): SuitedDefaults {
  const exact = task !== null && recipe.tuning === 'lora' ? exactTasks[task]?.(rows) : undefined
  const rate = Number(recipe.learning_rate) * Math.min(1, BASE_WIDTH / width) ** WIDTH_EXPONENT * (exact?.rate ?? 1)
  const defaults = SuitedDefaults.strip().parse({ ...recipe, ...exact, learning_rate: Number(rate.toPrecision(2)) })
  if (labelDropout !== undefined && !disabledBy('picture_dropout', recipe)) {
    Object.assign(
      defaults,
      exact && labels ? forLabelledPictures(defaults, labels, labelDropout) : { picture_dropout: 0 },
    )
  }
  if (!exact) return defaults

  const passes = Math.min(PASSES.max, Math.max(PASSES.min, Math.round(PASSES.rows / rows)))
  const hasDropout = defaults.picture_dropout !== undefined && (given.picture_dropout ?? defaults.picture_dropout) > 0
  const epochs = hasDropout ? Math.round(WITH_DROPOUT.passes * passes) : passes
  if (hasDropout && labels) defaults.learning_rate *= WITH_DROPOUT.rate
  const planned = { ...defaults, epochs, ...given }
  const steps = Math.min(Math.ceil(rows / planned.batch_size) * planned.epochs, recipe.max_steps ?? Infinity)
  return { ...defaults, epochs, warmup_steps: Math.floor(WARMUP_SHARE * steps) }
}
