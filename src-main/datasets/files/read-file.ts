/** Detects the format of one file, and reads it with that format's reader. */
import { stat } from 'node:fs/promises'
import { basename } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { readRange } from '../../formats/files'
import type { BinaryReader, DataFile, FileReader, FileRow, HeaderHints, ReadOptions, TextReader } from './format'
import { CHOOSE_FILE_HINT, fileFormats } from './formats'
import { openTextFile } from './text-file'

let loaded: Promise<FileReader[]> | undefined
const loadReaders = () => (loaded ??= Promise.all(fileFormats.map(async ({ load }) => (await load()).reader)))

const isBinary = (reader: FileReader): reader is BinaryReader => 'signature' in reader
const isText = (reader: FileReader): reader is TextReader => !isBinary(reader)

async function findBinaryReader(file: DataFile): Promise<BinaryReader | undefined> {
  return (await loadReaders()).filter(isBinary).find(({ signature }) => file.start.startsWith(signature))
}

export async function describeFile(path: string): Promise<DataFile> {
  const status = await stat(path)
  // A pipe could not be read twice, and a device might never end.
  if (!status.isFile())
    throw new WhetstoneError('unreadable_file', `${path} is not an ordinary file.`, CHOOSE_FILE_HINT)
  const start = Buffer.from(await readRange(path, 0, Math.min(status.size, 8))).toString('latin1')
  return { path, name: basename(path), size: status.size, start }
}

/** Returns the names of a file's sheets that have rows. The list is empty for a format that has no sheets. */
export async function listSheets(file: DataFile): Promise<string[]> {
  return (await findBinaryReader(file))?.listSheets?.(file) ?? []
}

export async function* readFile(file: DataFile, hints: HeaderHints, options: ReadOptions): AsyncGenerator<FileRow> {
  const binary = await findBinaryReader(file)
  if (binary) {
    yield* binary.read(file, hints, options)
    return
  }
  const text = await openTextFile(file, options)
  const readers = (await loadReaders()).filter(isText)
  const reader = readers.find((each) => each.claims(text, hints)) ?? readers.find((each) => each.isFallback)!
  yield* reader.read(text, hints, options)
}
