/** Compares recipes with their defaults and with each other. */
import { Recipe } from './recipe'
import { disabledBy, parseRecipe } from './recipe-rules'

type Fields = Record<string, unknown>

/** Whether parsing `fields` yields the same value as `recipe` has for every key that has an effect. */
function parsesTo(fields: Fields, recipe: Recipe): boolean {
  try {
    const parsed = parseRecipe(fields)
    return effectiveKeys(recipe).every((key) => isSameValue(parsed[key], recipe[key]))
  } catch {
    return false
  }
}

const isSameValue = (one: unknown, other: unknown) => JSON.stringify(one) === JSON.stringify(other)

/** The keys that have an effect in this recipe. */
const effectiveKeys = (recipe: Recipe) =>
  (Object.keys(Recipe.shape) as (keyof Recipe)[]).filter((key) => !disabledBy(key, recipe))

/**
 * The fields that a user would have to write to get this recipe, which leaves out those that equal their defaults. A
 * recipe with `from` keeps every field, since one that is left out may be inherited from the earlier run.
 */
export function writtenFields(recipe: Recipe): Fields {
  let fields: Fields = Object.fromEntries(
    effectiveKeys(recipe).flatMap((key) => (recipe[key] === undefined ? [] : [[key, recipe[key]]])),
  )
  if (recipe.from !== undefined) return fields
  for (const key of Object.keys(fields)) {
    const { [key]: _dropped, ...rest } = fields
    if (key !== 'method' && parsesTo(rest, recipe)) fields = rest
  }
  return fields
}

/**
 * The keys whose values differ between the recipes. A key is compared only among the recipes where it has an effect.
 */
export function differingKeys(recipes: Recipe[]): (keyof Recipe)[] {
  return (Object.keys(Recipe.shape) as (keyof Recipe)[]).filter((key) => {
    const values = recipes.filter((recipe) => !disabledBy(key, recipe)).map((recipe) => recipe[key])
    return values.some((value) => !isSameValue(value, values[0]))
  })
}
