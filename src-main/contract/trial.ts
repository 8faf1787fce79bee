import type { Recipe } from './recipe'
import { disabledBy } from './recipe-rules'
import type { Estimate } from './run'

const TRIAL_SECONDS = 300
/** The share of a trial's time that goes to training. Held-out evaluation takes the rest. */
const SHARE_TRAINING = 0.8

/** The recipe changes that shorten a run to a trial of about five minutes. Undefined for a run of under ten. */
export function trialOf(recipe: Recipe, estimate: Estimate): Partial<Recipe> | undefined {
  const { steps, estimated_seconds, probing_seconds = 0, encoding_seconds = 0, defaults } = estimate
  if (estimated_seconds < 2 * TRIAL_SECONDS || steps === 1) return undefined
  // A trial is shorter than an epoch, so each of its steps has new pictures to encode.
  const seconds = estimated_seconds - probing_seconds + encoding_seconds * ((defaults?.epochs ?? recipe.epochs) - 1)
  const max_steps = Math.max(1, Math.floor((SHARE_TRAINING * TRIAL_SECONDS * steps) / seconds))
  // Limit the rows too, or the held-out fraction of a large dataset would take longer to score than the whole trial.
  const rows = Math.max(20, Math.ceil((max_steps * recipe.batch_size) / (1 - recipe.eval_fraction)))
  return {
    max_steps,
    eval_every: max_steps,
    warmup_steps: Math.min(recipe.warmup_steps, max_steps >> 2),
    // Trying rates would take longer than the whole trial.
    ...(recipe.learning_rate === 'auto' && defaults && { learning_rate: defaults.learning_rate }),
    ...(!disabledBy('max_rows', recipe) && { max_rows: Math.min(rows, recipe.max_rows ?? Infinity) }),
  }
}
