import { stat } from 'node:fs/promises'
import { resolve } from 'node:path'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { listDataFiles } from '../../datasets/files/listing'
import { relocateShippedPath } from '../../formats/installation'
import { nameOfAddress } from '../../hub/dataset-name'
import type { Context } from '../../runtime/context'
import { checkFile } from '../../runtime/disk'
import { fetchDataset } from './hub'

/** Resolves `data` to a local file or folder, downloading it first if it names a hub dataset. */
export async function locateData(context: Context, data: string, call: CallContext<Progress>): Promise<string> {
  const name = nameOfAddress(data) ?? data
  if (name.startsWith('hf:')) return fetchDataset(context, name, call)
  const path = relocateShippedPath(resolve(data))
  return (await stat(path)).isDirectory() ? path : checkFile(path)
}

/** Applies `locateData` to each entry of a recipe's `more_data`. */
export async function locateMore(context: Context, more: string[] | undefined, call: CallContext<Progress>) {
  const located = []
  for (const data of more ?? []) located.push(await locateData(context, data, call))
  return more && located
}

/** Lists the data files at or under `paths`, with their sizes. A folder of pictures is one, and its rows have no size. */
export async function listFilesWithSizes(
  paths: string[],
  onNote?: (note: string) => void,
): Promise<{ path: string; bytes: number; isFolder: boolean }[]> {
  const files = []
  for (const path of paths)
    for (const file of await listDataFiles(path, onNote)) {
      const status = await stat(file)
      files.push({ path: file, bytes: status.isDirectory() ? 0 : status.size, isFolder: status.isDirectory() })
    }
  return files
}
