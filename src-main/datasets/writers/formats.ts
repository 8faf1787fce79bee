/** The table of formats that rows can be saved in. To add one, write a `TableWriter`, and list it here and in the contract. */
import { basename, extname } from 'node:path'
import { type TableFormat, tableFormats } from '../../contract/tables'
import { WhetstoneError } from '../../contract/errors'
import type { TableColumn, TableRows, TableWriter } from './table'

/** Writers are imported on demand, so that no command pays for a library that it does not use. */
const writers: Record<TableFormat, () => Promise<TableWriter>> = {
  csv: async () => (await import('./csv')).separatedBy(','),
  tsv: async () => (await import('./csv')).separatedBy('\t'),
  xlsx: async () => (await import('./xlsx')).writer,
  jsonl: async () => (await import('./json')).linesWriter,
  json: async () => (await import('./json')).listWriter,
  parquet: async () => (await import('./parquet')).writer,
}

/** The format that a file's name stands for, if any. */
export function findFormat(path: string): TableFormat | undefined {
  const extension = extname(path).slice(1).toLowerCase().replace('ndjson', 'jsonl')
  return tableFormats.find((format) => format === extension)
}

/** The format that an output's name asks for. Call it before long work, since it throws if there is none. */
export function formatOf(path: string): TableFormat {
  const format = findFormat(path)
  if (format) return format
  const endings = tableFormats.map((each) => `.${each}`)
  throw new WhetstoneError(
    'bad_request',
    `The name ${basename(path)} does not say which format to write.`,
    `End it with ${endings.slice(0, -1).join(', ')} or ${endings.at(-1)}.`,
  )
}

export const writerFor = (path: string) => writers[formatOf(path)]()

/**
 * Streams a table to `path`, in the format that its name asks for, and returns notes for the user. It writes in place,
 * so give it the temporary path of `writeOutput`.
 */
export async function writeTable(path: string, columns: TableColumn[], rows: TableRows): Promise<string[]> {
  return (await writerFor(path)).write(path, columns, rows)
}
