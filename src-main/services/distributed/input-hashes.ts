/**
 * Ranks compare hashes of their recipes and data. Otherwise a rank that was started with different ones would silently
 * train on the first rank's.
 */
import { existsSync, statSync } from 'node:fs'
import { WhetstoneError } from '../../contract/errors'
import type { InputHashes } from '../../contract/workers/ranks'
import { sha256OfFile, sha256OfJson } from '../../formats/sha256'

type Fields = Record<string, unknown>

/** The recipe keys that may differ from one machine to another. */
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
/** The keys whose paths may differ, because their files are compared by content or are sent by the leader. */
const FILE_KEYS = [...DATA_KEYS, 'model', 'adapter', 'schema']

const isFile = (path: string) => existsSync(path) && statSync(path).isFile()

export async function inputHashesOf(fields: Fields): Promise<InputHashes> {
  const shared = Object.entries(fields).filter(
    ([key, value]) => value != null && ![...LOCAL_KEYS, ...FILE_KEYS].includes(key),
  )
  // These paths may differ between machines, but rewards must come from the same code, so hash the files.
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

export function checkInputHashes(own: InputHashes, leader: InputHashes): void {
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
