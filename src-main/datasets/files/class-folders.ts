/** Reads a folder of pictures as a table, with each picture's subfolder as its label. Hosts list such folders too. */
import { readdir, stat } from 'node:fs/promises'
import { basename, join, relative, sep } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { isPictureName } from '../../contract/picture'
import { readRange } from '../../formats/files'
import { pictureKindOf } from '../../formats/picture-kinds'
import { limits } from '../limits'
import { isHeldOut, isTraining, someNames, sortNaturally, tooManyFiles } from './file-names'
import type { FileRow, ReadOptions } from './format'

export const FOLDER_COLUMNS = { picture: 'file', label: 'label' }

/** What operating systems, file servers and editors leave in folders. */
const SYSTEM_NAME = /^(\..*|__MACOSX|@eaDir|Thumbs\.db|ehthumbs\.db|desktop\.ini|Icon\r)$/i

/** `file` is the path within the folder, with forward slashes. `label` is empty for a picture that has no class. */
export interface FolderPicture {
  file: string
  label: string
  bytes: number
}

async function startsLikePicture(path: string, bytes: number): Promise<boolean> {
  const start = await readRange(path, 0, Math.min(bytes, 16)).catch(() => new Uint8Array())
  return pictureKindOf(start) !== undefined
}

/** Lists every picture under `root`, and the names of the other files. Links are followed. */
export async function walkPictures(root: string) {
  const [sizes, others] = [new Map<string, number>(), [] as string[]]
  let entries = 0
  async function walk(folders: string[]): Promise<void> {
    for (const name of await readdir(join(root, ...folders))) {
      if (SYSTEM_NAME.test(name)) continue
      if (++entries > limits.files || folders.length > limits.folderDepth) throw tooManyFiles(root)
      const [path, file] = [join(root, ...folders, name), [...folders, name].join('/')]
      const status = await stat(path).catch(() => undefined)
      if (status?.isDirectory()) await walk([...folders, name])
      else if (isPictureName(name) || (status?.isFile() && (await startsLikePicture(path, status.size))))
        sizes.set(file, status?.size ?? 0)
      else others.push(file)
    }
  }
  await walk([])
  const pictures = sortNaturally([...sizes.keys()].sort()).map((file) => ({ file, bytes: sizes.get(file)! }))
  return { pictures, others: sortNaturally(others) }
}

async function listPictures(root: string, onNote: ReadOptions['onNote']) {
  const { pictures, others } = await walkPictures(root)
  if (others.length > 0)
    onNote?.(`In ${basename(root)}, these are not pictures, and are not read: ${someNames(others)}.`)
  return pictures
}

function* reporting<Each extends { bytes: number }>(pictures: Each[], { signal, onBytes }: ReadOptions) {
  const total = pictures.reduce((sum, { bytes }) => sum + bytes, 0)
  let done = 0
  for (const picture of pictures) {
    signal?.throwIfAborted()
    yield picture
    onBytes?.((done += picture.bytes), total)
  }
}

/** A picture, with those of its folders that may yet name its class. */
type Sorted = Omit<FolderPicture, 'label'> & { folders: string[] }

const namesAt = (pictures: Sorted[], depth: number) => [
  ...new Set(pictures.flatMap(({ folders }) => folders[depth] ?? [])),
]

/**
 * Finds the depth at which folders are splits, as in `train/cat` or `cat/train`. A folder called `train` beside `bus`
 * is a class, unless it is at the top and has subfolders.
 */
function splitDepth(pictures: Sorted[]): number | undefined {
  const isNested = pictures.every(({ folders }) => folders.length !== 1 || !isTraining(folders[0]!))
  for (let depth = 0; depth <= limits.folderDepth; depth++) {
    const names = namesAt(pictures, depth)
    const areSplits = names.every((name) => isTraining(name) || isHeldOut(name))
    if (names.some(isTraining) && (areSplits || (depth === 0 && isNested && names.some(isHeldOut)))) return depth
  }
  return undefined
}

function trainingSplit(pictures: Sorted[], name: string, onNote: ReadOptions['onNote']): Sorted[] {
  const depth = splitDepth(pictures)
  if (depth === undefined) return pictures
  const isKept = ({ folders }: Sorted) => isTraining(folders[depth] ?? '')
  const left = pictures.filter((picture) => !isKept(picture))
  const names = new Set(left.map(({ file, folders }) => folders.slice(0, depth + 1).join('/') || file))
  if (names.size > 0)
    onNote?.(
      `In ${name}, these are not for training, and are not read: ${someNames([...names])}. To score on a folder, give it as the held-out data.`,
    )
  return pictures.filter(isKept).map((picture) => ({ ...picture, folders: picture.folders.toSpliced(depth, 1) }))
}

/** Lists the pictures to train on. The classes are the first folders that differ. `except` is the held-out folder. */
export async function listByClass(
  root: string,
  { onNote, except }: Pick<ReadOptions, 'onNote'> & { except?: string | undefined } = {},
): Promise<FolderPicture[]> {
  const name = basename(root)
  const pictures = await listPictures(root, onNote)
  const heldOut = except && `${relative(root, except).replaceAll(sep, '/')}/`
  const all = pictures
    .filter(({ file }) => !heldOut || !file.startsWith(heldOut))
    .map((picture) => ({ ...picture, folders: picture.file.split('/').slice(0, -1) }))
  const kept = trainingSplit(all, name, onNote)

  let depth = 0
  while (namesAt(kept, depth).length === 1 && kept.every(({ folders }) => folders.length !== depth + 1)) depth++
  const deeper = kept.find(({ folders }) => folders.length > depth + 1)
  if (deeper)
    onNote?.(`In ${name}, a class takes in its subfolders, so ${deeper.file} is labelled "${deeper.folders[depth]}".`)
  // macOS spells accents in names as separate characters.
  return kept.map(({ folders, ...picture }) => ({ ...picture, label: (folders[depth] ?? '').normalize('NFC') }))
}

export async function* readByClass(
  root: string,
  options: ReadOptions & { except?: string | undefined },
): AsyncGenerator<FileRow> {
  const pictures = await listByClass(root, options)
  if (pictures.every(({ label }) => label === '')) {
    throw new WhetstoneError(
      'bad_data',
      `${basename(root)} has pictures, but nothing says what the model should answer for them.`,
      'Put them in one subfolder for each class, or add a metadata.csv with a file_name column and a column of answers.',
    )
  }
  for (const { file, label } of reporting(pictures, options)) {
    const fault = label === '' && { fault: `nothing, since ${file} is in no class's folder` }
    yield {
      cells: [
        { column: FOLDER_COLUMNS.picture, value: file },
        { column: FOLDER_COLUMNS.label, value: label, ...fault },
      ],
    }
  }
}

/** Yields a row for every picture, whatever its split, in order to predict it. */
export async function* readEveryPicture(root: string, options: ReadOptions): AsyncGenerator<FileRow> {
  const pictures = await listPictures(root, options.onNote)
  if (pictures.length === 0)
    throw new WhetstoneError('unreadable_file', `${root} is a folder with no picture in it.`, 'Name a file to predict.')
  const hasFolders = pictures.some(({ file }) => file.includes('/'))
  for (const { file } of reporting(pictures, options)) {
    const folder = { column: 'folder', value: file.split('/').slice(0, -1).join('/') }
    yield { cells: [{ column: FOLDER_COLUMNS.picture, value: file }, ...(hasFolders ? [folder] : [])] }
  }
}
