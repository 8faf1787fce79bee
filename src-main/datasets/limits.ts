import { MAX_JSON_NESTING } from '../formats/json'

/**
 * Limits on input data. They are well above what real datasets hold, and low enough that a wrong file is refused before
 * it fills the memory.
 */
export const limits = {
  rowCharacters: 16_000_000,
  nesting: MAX_JSON_NESTING,
  columns: 10_000,
  messages: 2_000,
  /** The most files in a folder of data, subfolders included. */
  files: 100_000,
  folderDepth: 8,
  /** A Parquet row group is held in memory, and a workbook's table of shared strings in a temporary file. */
  groupBytes: 512_000_000,
  groupRows: 10_000_000,
  workbookTextBytes: 512_000_000,
  /**
   * For files with one message in each row: the most conversations, and the most characters held for conversations that
   * have started and not yet ended.
   */
  conversations: 10_000_000,
  openCharacters: 200_000_000,
  /** The most pictures in a row. */
  pictures: 64,
  /** For pictures on the web: the most addresses and sites in a file, and the limits on each address. */
  addresses: 100_000,
  addressHosts: 50,
  addressCharacters: 8_000,
  fetchedBytes: 30_000_000,
  fetchSeconds: 30,
  /** How many rejected rows a run lists. */
  rejections: 100,
  /** How many questions about unused columns are asked at once. */
  questions: 20,
  /** Answers are taken as labels only if there are at most this many different ones, of at most this length. */
  labels: 2_000,
  labelCharacters: 100,
  /** How many held-out rows a run keeps, to score its task on. */
  scoredRows: 2_000,
  /** An agent's run holds all of its tasks in memory. */
  taskCharacters: 100_000_000,
}
