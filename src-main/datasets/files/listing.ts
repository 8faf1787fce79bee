/** Chooses which files of a folder are read as data. It runs in hosts as well as in the reader worker. */
import { readdir, stat } from 'node:fs/promises'
import { basename, join, relative } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { isPictureName } from '../../contract/picture'
import { limits } from '../limits'
import { isHeldOut, isTraining, someNames, sortNaturally, tooManyFiles } from './file-names'
import { CHOOSE_FOLDER_HINT, fileFormats } from './formats'
import { holdsPictures } from './holds-pictures'
import { listStoredFiles } from './stored-folder'

/** Matches a file name that has an extension of one of the `formats`, gzipped or not. */
const extensionPattern = (formats: typeof fileFormats) =>
  new RegExp(String.raw`\.(${formats.flatMap(({ extensions }) => extensions).join('|')})(\.gz)?$`, 'i')

const DATA_FILE = extensionPattern(fileFormats)
const PROSE = extensionPattern(fileFormats.filter(({ isProse }) => isProse))
const METADATA_NAME = /^([.~_]|(readme|licen[sc]e|changelog|dataset_infos?|dataset_dict|state)\.)/i

export const hasDataExtension = (path: string) => DATA_FILE.test(path)
export const isDataFile = (path: string) =>
  hasDataExtension(path) && !path.split(/[/\\]/).some((name) => METADATA_NAME.test(name))

/**
 * A folder with at least this many text documents for each table is read as documents. The tables are then taken to be
 * an index of them.
 */
const MIN_DOCUMENTS_PER_TABLE = 5

/**
 * Chooses the files to train on. Tables are preferred to text notes beside them, and test or validation files are
 * skipped if there are others. `left` lists the files that were not chosen.
 */
export function chooseAmong(paths: string[]): { chosen: string[]; left: string[] } {
  const [tables, prose] = [paths.filter((path) => !PROSE.test(path)), paths.filter((path) => PROSE.test(path))]
  const candidates = prose.length < MIN_DOCUMENTS_PER_TABLE * tables.length ? tables : prose
  const others = candidates.filter((path) => !isHeldOut(path))
  // A document named "testing.md" may simply be about testing, so it is skipped only if others are named as training.
  const chosen = (candidates === tables ? others.length > 0 : others.some(isTraining)) ? others : candidates
  const kept = new Set(chosen)
  return { chosen: sortNaturally(chosen), left: sortNaturally(paths.filter((path) => !kept.has(path))) }
}

/** Returns `path` itself if it is a file or a folder of pictures, or else the data files under that folder. */
export async function listDataFiles(path: string, onNote?: (note: string) => void): Promise<string[]> {
  if (!(await stat(path)).isDirectory()) return [path]
  const stored = await listStoredFiles(path, onNote)
  if (stored) return stored
  const found: string[] = []
  let [entries, hasPictures] = [0, false]
  async function walk(folder: string, depth: number): Promise<void> {
    for (const entry of await readdir(folder, { withFileTypes: true })) {
      if (++entries > limits.files || depth > limits.folderDepth) throw tooManyFiles(path)
      if (entry.isDirectory() && !METADATA_NAME.test(entry.name)) await walk(join(folder, entry.name), depth + 1)
      else if (!entry.isDirectory() && isDataFile(entry.name)) found.push(relative(path, join(folder, entry.name)))
      else hasPictures ||= isPictureName(entry.name)
    }
  }
  await walk(path, 0)
  if ((hasPictures || found.length === 0) && (await holdsPictures(path, found))) return [path]

  const { chosen, left } = chooseAmong(found)
  if (chosen.length === 0) {
    throw new WhetstoneError('unreadable_file', `${path} is a folder with no data file in it.`, CHOOSE_FOLDER_HINT)
  }
  if (left.length > 0)
    onNote?.(`In ${basename(path)}, these are for testing or of another kind, and are not read: ${someNames(left)}.`)
  if (hasPictures && !chosen.some((name) => /^metadata\./i.test(basename(name))))
    onNote?.(`In ${basename(path)}, a picture is read only where a row of a data file names it.`)
  return chosen.map((name) => join(path, name))
}
