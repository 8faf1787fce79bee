import { Recipe } from './recipe'
import { overruledBy, parseRecipe } from './recipe-rules'

type Fields = Record<string, unknown>

function gives(fields: Fields, recipe: Recipe): boolean {
  try {
    const parsed = parseRecipe(fields)
    return keysOf(recipe).every((key) => isSameValue(parsed[key], recipe[key]))
  } catch {
    return false
  }
}

const isSameValue = (one: unknown, other: unknown) => JSON.stringify(one) === JSON.stringify(other)

/** Those that have an effect on it. */
const keysOf = (recipe: Recipe) =>
  (Object.keys(Recipe.shape) as (keyof Recipe)[]).filter((key) => !overruledBy(key, recipe))

/** The fields that a person would have to write for this recipe. A later stage has them all, since a blank is inherited. */
export function writtenFields(recipe: Recipe): Fields {
  let fields: Fields = Object.fromEntries(
    keysOf(recipe).flatMap((key) => (recipe[key] === undefined ? [] : [[key, recipe[key]]])),
  )
  if (recipe.from !== undefined) return fields
  for (const key of Object.keys(fields)) {
    const { [key]: _dropped, ...rest } = fields
    if (key !== 'method' && gives(rest, recipe)) fields = rest
  }
  return fields
}

/** The keys whose values are not the same in all the recipes that they have an effect on. */
export function differingKeys(recipes: Recipe[]): (keyof Recipe)[] {
  return (Object.keys(Recipe.shape) as (keyof Recipe)[]).filter((key) => {
    const values = recipes.filter((recipe) => !overruledBy(key, recipe)).map((recipe) => recipe[key])
    return values.some((value) => !isSameValue(value, values[0]))
  })
}
