import { stat } from 'node:fs/promises'
import { basename } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { readRange } from '../../formats/files'
import type { RowProblem } from '../../formats/row-problem'
import { csv } from './csv'
import { chooseData } from './encoding'
import type { BinaryFormat, Cells, DataFile, FileFormat, HeaderHints, ReadOptions } from './format'
import { json } from './json'
import { jsonLines } from './json-lines'
import { parquet } from './parquet'
import { plainText } from './plain-text'
import { openTextFile } from './text-file'
import { xlsx } from './xlsx'

/** The first to claim a file reads it. Content counts for more than the extension, which is often wrong. */
const binaryFormats: BinaryFormat[] = [xlsx, parquet]
const textFormats: FileFormat[] = [jsonLines, json, plainText, csv]

export async function describeFile(path: string): Promise<DataFile> {
  const status = await stat(path)
  // A pipe could not be read twice, and a device might never end.
  if (!status.isFile()) throw new WhetstoneError('unreadable_file', `${path} is not an ordinary file.`, chooseData)
  const start = Buffer.from(await readRange(path, 0, Math.min(status.size, 8))).toString('latin1')
  return { path, name: basename(path), size: status.size, start }
}

export async function* readFile(
  file: DataFile,
  hints: HeaderHints,
  options: ReadOptions,
): AsyncGenerator<Cells | RowProblem> {
  const binary = binaryFormats.find(({ signature }) => file.start.startsWith(signature))
  if (binary) {
    yield* binary.read(file, hints, options)
    return
  }
  const text = await openTextFile(file, options)
  yield* textFormats.find((format) => format.claims(text, hints))!.read(text, hints)
}
