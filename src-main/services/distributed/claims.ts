/** Ranks that were started with different recipes or data would silently train on the first rank's, so they compare. */
import { existsSync, statSync } from 'node:fs'
import { WhetstoneError } from '../../contract/errors'
import type { Claims } from '../../contract/workers/ranks'
import { sha256OfFile, sha256OfJson } from '../../formats/sha256'

type Fields = Record<string, unknown>

/** Each machine has its own of these. */
export const LOCAL_KEYS = [
  'environment',
  'mcp_config',
  'mcp_folder',
  'judge',
  'device',
  'kernels',
  'threads',
  'max_memory_mb',
]
const DATA_KEYS = ['data', 'more_data', 'eval_data']
/** Files are compared by what they hold, or are sent, wherever they lie. */
const FILE_KEYS = [...DATA_KEYS, 'model', 'adapter']

const isFile = (path: string) => existsSync(path) && statSync(path).isFile()

export async function claimsOf(fields: Fields): Promise<Claims> {
  const shared = Object.entries(fields).filter(
    ([key, value]) => value != null && ![...LOCAL_KEYS, ...FILE_KEYS].includes(key),
  )
  // Each machine has its own path to these, but rewards must come from the same code.
  for (const key of ['environment', 'judge']) {
    const value = fields[key]
    if (typeof value === 'string') shared.push([key, isFile(value) ? await sha256OfFile(value) : value])
  }
  const files = DATA_KEYS.flatMap((key) => fields[key] ?? []).map(String)
  const areHere = files.every(isFile)
  return {
    recipe: sha256OfJson(shared.sort(([one], [other]) => (one < other ? -1 : 1))),
    data: areHere ? sha256OfJson(await Promise.all(files.map((path) => sha256OfFile(path)))) : null,
  }
}

export function checkClaims(own: Claims, leader: Claims): void {
  if (own.recipe !== leader.recipe)
    throw new WhetstoneError(
      'bad_recipe',
      "Its recipe is not the first rank's.",
      'Start every rank with the same command and recipe.',
    )
  if (own.data && leader.data && own.data !== leader.data)
    throw new WhetstoneError(
      'bad_data',
      "Its copy of the data is not the first rank's.",
      'Copy the files again, or delete them there.',
    )
}
