/** Which files a folder of data stands for. Hosts use it too. */
import { readdir, stat } from 'node:fs/promises'
import { basename, dirname, join, relative } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { limits } from '../limits'

const DATA_FILE = /\.(csv|tsv|xlsx|json|jsonl|ndjson|parquet|txt|text|md|markdown)(\.gz)?$/i
const ABOUT_THE_DATA = /^([.~_]|(readme|licen[sc]e|changelog|dataset_infos?|dataset_dict|state)\.)/i
const OF_THE_SYSTEM = /^(\._.*|\.DS_Store|Thumbs\.db|desktop\.ini)$/i
const PROSE = /\.(txt|text|md|markdown)(\.gz)?$/i

export const isDataFile = (path: string) =>
  DATA_FILE.test(path) && !path.split(/[/\\]/).some((name) => ABOUT_THE_DATA.test(name))

/** The words of a path, such as `main`, `train` and `00000` in `main/train-00000.parquet`. */
export const wordsOf = (path: string) => path.toLowerCase().split(/[^\p{L}\p{N}]+/u)
export const isTraining = (path: string) => wordsOf(path).some((word) => /^train(ing)?$/.test(word))
export const isHeldOut = (path: string) =>
  wordsOf(path).some((word) => /^(test(ing|set)?|valid|validation|val|dev|eval(uation)?|h[eo]ldout)\d*$/.test(word))

export const inOrder = (paths: string[]) => paths.toSorted(new Intl.Collator('en', { numeric: true }).compare)

/** So many documents for each table make a folder one of documents, with a list of them. */
const DOCUMENTS_TO_WIN = 5

/** Tables win over the notes beside them, and any file over those for testing. `left` are the losers. */
export function chooseAmong(paths: string[]): { chosen: string[]; left: string[] } {
  const [tables, prose] = [paths.filter((path) => !PROSE.test(path)), paths.filter((path) => PROSE.test(path))]
  const alike = prose.length < DOCUMENTS_TO_WIN * tables.length ? tables : prose
  const others = alike.filter((path) => !isHeldOut(path))
  // A document may well be about testing.
  const chosen = (alike === tables ? others.length > 0 : others.some(isTraining)) ? others : alike
  const kept = new Set(chosen)
  return { chosen: inOrder(chosen), left: inOrder(paths.filter((path) => !kept.has(path))) }
}

/** Whetstone's copy of several files has a numbered folder for each. They were chosen when it was made. */
async function filesOfCopy(path: string): Promise<string[] | undefined> {
  if (!/^files-[\da-f]{12}$/.test(basename(dirname(path)))) return undefined
  const files = []
  for (const folder of inOrder((await readdir(path)).filter((name) => /^\d+$/.test(name)))) {
    const names = await readdir(join(path, folder))
    const name = names.find((each) => !OF_THE_SYSTEM.test(each)) ?? names[0]
    if (name) files.push(join(path, folder, name))
  }
  return files.length > 0 ? files : undefined
}

/** A file alone, or the data files in and under a folder. */
export async function listDataFiles(path: string, onNote?: (note: string) => void): Promise<string[]> {
  if (!(await stat(path)).isDirectory()) return [path]
  const copied = await filesOfCopy(path)
  if (copied) return copied
  const found: string[] = []
  let entries = 0
  async function walk(folder: string, depth: number): Promise<void> {
    for (const entry of await readdir(folder, { withFileTypes: true })) {
      if (++entries > limits.files || depth > limits.folderDepth) {
        const message = `${path} has over ${limits.files.toLocaleString('en')} files, or folders over ${limits.folderDepth} deep.`
        throw new WhetstoneError('limit_exceeded', message, 'Name the folder that holds the data itself.')
      }
      if (entry.isDirectory() && !ABOUT_THE_DATA.test(entry.name)) await walk(join(folder, entry.name), depth + 1)
      else if (!entry.isDirectory() && isDataFile(entry.name)) found.push(relative(path, join(folder, entry.name)))
    }
  }
  await walk(path, 0)

  const { chosen, left } = chooseAmong(found)
  if (chosen.length === 0) {
    throw new WhetstoneError(
      'unreadable_file',
      `${path} is a folder with no data file in it.`,
      'Name a file, or a folder of CSV, XLSX, JSON, Parquet or text files.',
    )
  }
  const more = left.length > 5 ? ` and ${left.length - 5} more` : ''
  if (left.length > 0)
    onNote?.(
      `In ${basename(path)}, these are for testing or of another kind, and are not read: ${left.slice(0, 5).join(', ')}${more}.`,
    )
  return chosen.map((name) => join(path, name))
}
