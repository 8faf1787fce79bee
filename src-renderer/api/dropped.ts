/** The files and folders that the user dropped or picked, and how they become a path that the host can read. */
import { WhetstoneError } from '@contract/errors'
import { gatheredName, maxUploadDepth } from '@contract/hosts'
import { isPictureName } from '@contract/picture'
import { call, desktop } from './connection'
import { pathOfFile } from './files'
import { type FolderFile, uploadFolder } from './folder-upload'
import type { TaskOptions } from './task'

export interface Dropped {
  file: File
  /** Given for a folder. The paths that it yields begin with the folder's name. */
  walk?: (() => AsyncIterable<FolderFile> | Iterable<FolderFile>) | undefined
}

export interface Located {
  name: string
  path: string
  more_data?: string[]
}

/** Such names belong to the system or to tools, as `.DS_Store` and `.git` do, and the host would not read them. */
const isHidden = (name: string) => name.startsWith('.')

export const isPicture = ({ file, walk }: Dropped) => !walk && isPictureName(file.name)
/** Any other file is taken for data, and the host says if it is not. */
export const isSheet = (item: Dropped) => !item.walk && !isPicture(item)

async function* walk(entry: FileSystemEntry, names: string[]): AsyncGenerator<FolderFile> {
  const path = names.join('/')
  const read = <Result>(ask: (done: (result: Result) => void, failed: () => void) => void) =>
    new Promise<Result>((resolve, reject) => {
      const hint = 'Check that it still exists and that you may read it, and drop the folder again.'
      ask(resolve, () => reject(new WhetstoneError('unreadable_file', `${path} cannot be read.`, hint)))
    })
  if (entry.isFile) {
    yield { path, file: await read<File>((...ends) => (entry as FileSystemFileEntry).file(...ends)) }
    return
  }
  if (names.length >= maxUploadDepth) {
    const message = `${names[0]} has folders more than ${maxUploadDepth} deep.`
    throw new WhetstoneError('limit_exceeded', message, 'Drop the folder that holds the examples.')
  }
  // A browser lists a folder in batches, and ends with an empty one.
  const reader = (entry as FileSystemDirectoryEntry).createReader()
  for (;;) {
    const batch = await read<FileSystemEntry[]>((...ends) => reader.readEntries(...ends))
    if (batch.length === 0) return
    for (const child of batch) if (!isHidden(child.name)) yield* walk(child, [...names, child.name])
  }
}

/** This must be called while the drop is being handled, since the browser empties the transfer afterwards. */
export function fromDrop({ items }: DataTransfer): Dropped[] {
  return [...items].flatMap((item) => {
    const [file, entry] = [item.getAsFile(), item.webkitGetAsEntry()]
    return file ? { file, walk: entry?.isDirectory ? () => walk(entry, [entry.name]) : undefined } : []
  })
}

/** Reads the choice of a file input. One that asks for a folder lists all the files within it. */
export function fromInput(files: File[]): Dropped[] {
  const [folder] = files[0]?.webkitRelativePath.split('/') ?? []
  if (!folder) return files.map((file) => ({ file }))
  const inside = files
    .map((file) => ({ file, path: file.webkitRelativePath }))
    .filter(({ path }) => !path.split('/').slice(1).some(isHidden))
  return [{ file: new File([], folder), walk: () => inside }]
}

const nameOf = ([first, ...others]: Dropped[]) =>
  first!.file.name + (others.length > 0 ? ` and ${others.length} more` : '')

async function* filesOf(items: Dropped[], prefix: string): AsyncGenerator<FolderFile> {
  for (const item of items)
    for await (const { path, file } of item.walk?.() ?? [{ path: item.file.name, file: item.file }])
      yield { path: prefix + path, file }
}

/** Gives pictures or folders that came with no sheet as one folder. */
async function locateFolder(items: Dropped[], options: TaskOptions): Promise<string> {
  const isOneFolder = items.length === 1 && items[0]!.walk !== undefined
  if (desktop) {
    const paths = await Promise.all(items.map(({ file }) => pathOfFile(file, options)))
    return isOneFolder ? paths[0]! : (await call('files.gather', { paths }, options)).path
  }
  const root = await uploadFolder(nameOf(items), filesOf(items, isOneFolder ? '' : `${gatheredName}/`), options)
  return `${root}/${isOneFolder ? items[0]!.file.name : gatheredName}`
}

/**
 * Returns the data that was dropped. Sheets are the data, and pictures or folders that come with them are what they
 * refer to, so those keep their places beside them.
 */
export async function locateDropped(items: Dropped[], options: TaskOptions): Promise<Located> {
  const sheets = items.filter(isSheet)
  // Notes that were selected along with folders are no sheet. The host decides what the whole of it holds.
  const areNotes = items.some(({ walk }) => walk) && sheets.every(({ file }) => /\.(md|txt)$/i.test(file.name))
  if (sheets.length === 0 || areNotes) return { name: nameOf(items), path: await locateFolder(items, options) }
  const root =
    !desktop && sheets.length < items.length ? await uploadFolder(nameOf(items), filesOf(items, ''), options) : null
  const paths = []
  for (const { file } of sheets) paths.push(root ? `${root}/${file.name}` : await pathOfFile(file, options))
  return { name: nameOf(sheets), path: paths[0]!, ...(paths.length > 1 && { more_data: paths.slice(1) }) }
}
