/** The inputs and outputs that calls of several areas share. */
import { z } from 'zod'
import { Dataset } from '../dataset'

export const Nothing = z.object({})
export const OneRun = z.object({ run: z.string() })
/**
 * A recipe that has not been validated yet. `parseRecipe` does that, since its errors name the key at fault. Paths in
 * it must be absolute.
 */
export const RecipeFields = z.object({ recipe: z.record(z.string(), z.unknown()) })

/**
 * The result of saving rows. They are written to the file `out` if one is given, and otherwise added as a `dataset`.
 */
export const Written = z.object({ path: z.string(), rows: z.number(), dataset: Dataset.nullable() })
