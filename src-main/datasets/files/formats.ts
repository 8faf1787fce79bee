import { csv } from './csv'
import type { FileFormat } from './format'
import { json } from './json'
import { jsonLines } from './json-lines'
import type { TextFile } from './text-file'

/** The first to claim a file reads it. Content counts for more than the extension, which is often wrong. */
const formats: FileFormat[] = [jsonLines, json, csv]

export function formatOf(file: TextFile): FileFormat {
  return formats.find((format) => format.claims(file))!
}
