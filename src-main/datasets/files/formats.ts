import { csv } from './csv'
import type { FileFormat, HeaderHints } from './format'
import { json } from './json'
import { jsonLines } from './json-lines'
import { plainText } from './plain-text'
import type { TextFile } from './text-file'

/** The first to claim a file reads it. Content counts for more than the extension, which is often wrong. */
const formats: FileFormat[] = [jsonLines, json, plainText, csv]

export function formatOf(file: TextFile, hints: HeaderHints): FileFormat {
  return formats.find((format) => format.claims(file, hints))!
}
