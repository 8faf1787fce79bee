/** Turns the paths that a person writes into the absolute ones that the calls take. */
import { existsSync } from 'node:fs'
import { homedir } from 'node:os'
import { resolve } from 'node:path'
import { WhetstoneError } from '../contract/errors'
import { isModulePath } from '../contract/scoring-recipe'
import { asHubName } from '../services/datasets/hub'

export type Fields = Record<string, unknown>

export const DATA_KEYS = ['data', 'eval_data', 'more_data']
export const PATH_KEYS = ['adapter', 'schema', 'mcp_config', 'mcp_folder']
/** The keys that take either a built-in name or the path of a module. */
const MODULE_KEYS = ['environment', 'metrics', 'best_metric']

export const isMap = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value)

/** Resolves a path, and expands `~/`. A shell does that only at the start of an argument, and never in a recipe. */
export function absolute(path: string, folder = '.'): string {
  return /^~[/\\]/.test(path) ? resolve(homedir(), path.slice(2)) : resolve(folder, path)
}

/** Resolves a data argument, which is a path or the name of a dataset on the hub. */
export const dataPath = (text: string, folder = '.') => asHubName(text, folder) ?? absolute(text, folder)

/**
 * Makes the recipe's paths absolute. `model`, `teacher` and `judge` may also be an id or a hub repository, so they count as paths
 * only when they look like one or the file exists.
 */
export function resolvePaths(fields: Fields, folder: string): Fields {
  const isPath = (key: string, value: string) =>
    PATH_KEYS.includes(key) ||
    (MODULE_KEYS.includes(key) && isModulePath(value)) ||
    (['model', 'teacher', 'judge'].includes(key) &&
      (/^[.~]|^[^/]*\.gguf$/i.test(value) || existsSync(absolute(value, folder))))
  const located = (key: string, value: unknown): unknown => {
    if (Array.isArray(value) && [...DATA_KEYS, 'metrics'].includes(key)) return value.map((item) => located(key, item))
    if (typeof value !== 'string' || value === '') return value
    return DATA_KEYS.includes(key) ? dataPath(value, folder) : isPath(key, value) ? absolute(value, folder) : value
  }
  return Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, located(key, value)]))
}

/** A recipe may give `data` as a list. The calls take its first entry as `data`, and the rest as `more_data`. */
export function splitDataList(fields: Fields): Fields {
  const [data, ...more_data] = Array.isArray(fields.data) ? (fields.data as unknown[]) : []
  return data === undefined ? fields : { ...fields, data, ...(more_data.length > 0 && { more_data }) }
}

/** Readies a recipe that a program made, whose paths are relative to the working folder. */
export function locateRecipe(recipe: unknown): Fields {
  if (!isMap(recipe))
    throw new WhetstoneError('bad_recipe', 'A recipe must be an object.', 'Give it at least `model` and `data`.')
  const given = Object.entries(recipe).filter(([, value]) => value !== undefined)
  return splitDataList(resolvePaths(Object.fromEntries(given), '.'))
}
