/** Records which data a run's held-out rows came from, since their places mean nothing in data that has changed. */
import { existsSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { z } from 'zod'
import { WhetstoneError } from '../../contract/errors'
import type { Recipe } from '../../contract/recipe'
import { listByClass } from '../../datasets/files/class-folders'
import { relocateShippedPath } from '../../formats/installation'
import { sha256OfJson } from '../../formats/sha256'
import { hashOf } from '../../runtime/file-hashes'
import { inputFiles } from '../../runtime/run-files'
import { listFilesWithSizes } from '../datasets/locate'
import { readJson } from '../runs/integrity'

const Source = z.object({ sha256: z.string() })
const TRAIN_AGAIN = 'Train again on the data as it is now, and correct the rows of that run.'

const pathsOf = ({ data, more_data = [], eval_data }: Recipe) =>
  (eval_data === undefined ? [data, ...more_data] : [eval_data]).map(relocateShippedPath)

async function hashOfAll(paths: string[]): Promise<string> {
  const hashes = []
  for (const { path, isFolder } of await listFilesWithSizes(paths))
    hashes.push(isFolder ? sha256OfJson(await listByClass(path)) : await hashOf(path))
  return sha256OfJson(hashes)
}

export async function recordSource(folder: string, recipe: Recipe): Promise<void> {
  await writeFile(inputFiles(folder).source, JSON.stringify({ sha256: await hashOfAll(pathsOf(recipe)) }))
}

/** Returns the files and folders that the held-out rows came from. Throws if they have changed or are gone. */
export async function unchangedSource(folder: string, recipe: Recipe): Promise<[string, ...string[]]> {
  const { source } = inputFiles(folder)
  if (!existsSync(source))
    throw new WhetstoneError('bad_request', 'This run has no record of where its rows came from.', TRAIN_AGAIN)
  const paths = pathsOf(recipe) as [string, ...string[]]
  const gone = paths.find((path) => !existsSync(path))
  if (gone !== undefined) {
    const message = `${gone}, which the run's held-out rows came from, has been moved or deleted.`
    throw new WhetstoneError('unreadable_file', message, 'Put it back, and save the corrections again.')
  }
  if ((await hashOfAll(paths)) === (await readJson(source, Source, TRAIN_AGAIN)).sha256) return paths
  const message = `${paths.join(' or ')} has changed since the run was made, so its rows may no longer be where they were.`
  throw new WhetstoneError('bad_data', message, TRAIN_AGAIN)
}
