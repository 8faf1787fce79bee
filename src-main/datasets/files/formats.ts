/**
 * The table of data file formats. To add a format, write a file in this folder that exports a `reader`, and add a line
 * to the table.
 */
import type { FileReader } from './format'

interface FileFormat {
  /** The format's name in messages. */
  name: string
  /** The name of a broader format that covers this one in short lists. */
  family?: string
  /** The extensions by which its files are found in a folder or on the hub, with or without a further `.gz`. */
  extensions: string[]
  /** True if its files are documents and not tables. In a folder, documents are usually notes about the tables. */
  isProse?: boolean
  /** Readers are imported on demand, so that a host can list files without loading any parser. */
  load: () => Promise<{ reader: FileReader }>
}

/** Messages list the formats in this order, and the first reader to claim a file reads it. */
export const fileFormats: FileFormat[] = [
  { name: 'CSV', extensions: ['csv', 'tsv'], load: () => import('./csv') },
  { name: 'XLSX', extensions: ['xlsx'], load: () => import('./xlsx') },
  { name: 'JSON', extensions: ['json'], load: () => import('./json') },
  { name: 'JSON Lines', family: 'JSON', extensions: ['jsonl', 'ndjson'], load: () => import('./json-lines') },
  { name: 'Parquet', extensions: ['parquet'], load: () => import('./parquet') },
  { name: 'text', extensions: ['txt', 'text', 'md', 'markdown'], isProse: true, load: () => import('./plain-text') },
]

/** Joins names as "A, B or C", without repeats. */
function listNames(names: string[]): string {
  const unique = [...new Set(names)]
  return `${unique.slice(0, -1).join(', ')} or ${unique.at(-1)}`
}

const allNames = listNames(fileFormats.map(({ name }) => name))
const familyNames = listNames(fileFormats.map(({ name, family }) => family ?? name))

export const CHOOSE_FILE_HINT = `Choose a ${allNames} file.`
export const CHOOSE_FOLDER_HINT = `Name a file, or a folder of ${familyNames} files.`
