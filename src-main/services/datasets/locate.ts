import { stat } from 'node:fs/promises'
import { resolve } from 'node:path'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { listDataFiles } from '../../datasets/files/listing'
import { refreshed } from '../../formats/installation'
import type { Context } from '../../runtime/context'
import { checkFile } from '../../runtime/disk'
import { fetchDataset } from './hub'

/** The file or folder on this computer that `data` names. A dataset on the hub is fetched. */
export async function locateData(context: Context, data: string, call: CallContext<Progress>): Promise<string> {
  if (data.startsWith('hf:')) return fetchDataset(context, data, call)
  const path = refreshed(resolve(data))
  return (await stat(path)).isDirectory() ? path : checkFile(path)
}

/** The same, for the files that are read after it. */
export async function locateMore(context: Context, more: string[] | undefined, call: CallContext<Progress>) {
  const located = []
  for (const data of more ?? []) located.push(await locateData(context, data, call))
  return more && located
}

export async function sizedFiles(paths: string[]): Promise<{ path: string; bytes: number }[]> {
  const files = []
  for (const path of paths)
    for (const file of await listDataFiles(path)) files.push({ path: file, bytes: (await stat(file)).size })
  return files
}
