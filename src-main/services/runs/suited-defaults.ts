import type { Model } from '../../contract/model'
import type { Recipe } from '../../contract/recipe'
import { parseRecipe } from '../../contract/recipe-rules'
import { type RunFacts, type SuitedDefaults, suitedDefaults, suitedKeys } from '../../contract/suited-defaults'
import { readGguf } from '../../formats/gguf'
import { readModelSpec } from '../../models/supported'

/**
 * Fills in the suited defaults for the keys that the user's `fields` leave out. It also returns each of those defaults,
 * whether it was used or not.
 */
export async function suitRecipe(
  recipe: Recipe,
  fields: Record<string, unknown>,
  model: Model,
  data: Omit<RunFacts, 'width'>,
): Promise<{ recipe: Recipe; defaults: SuitedDefaults }> {
  const keys = suitedKeys(recipe)
  const plain = parseRecipe({ ...recipe, ...Object.fromEntries(keys.map((key) => [key, null])) })
  const { width } = readModelSpec(await readGguf(model.path))
  const given = Object.fromEntries(keys.filter((key) => fields[key] != null).map((key) => [key, recipe[key]] as const))
  const defaults = suitedDefaults(plain, { ...data, width }, given)
  return { recipe: { ...recipe, ...defaults, ...given }, defaults }
}
