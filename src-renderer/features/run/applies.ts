import { MAX_EPOCHS, type Recipe } from '@contract/recipe'
import { specialDefaultsFor } from '@contract/recipe-defaults'
import { disabledBy } from '@contract/recipe-rules'

/** Whether a key's value had any bearing on a run, and so is worth showing. */
export function hasEffect(key: keyof Recipe, recipe: Recipe): boolean {
  // Under a step limit alone, `epochs` holds a ceiling that stands for "no limit".
  if (key === 'epochs')
    return recipe.epochs !== MAX_EPOCHS || specialDefaultsFor({ ...recipe, epochs: undefined }).epochs !== MAX_EPOCHS
  if (key === 'eval_fraction' && recipe.eval_data !== undefined) return false
  return !disabledBy(key, recipe)
}
