import { MAX_JSON_NESTING } from '../formats/json'

/** Well above what real datasets hold, and low enough that a wrong file is refused before it fills the memory. */
export const limits = {
  rowCharacters: 16_000_000,
  nesting: MAX_JSON_NESTING,
  columns: 10_000,
  messages: 2_000,
  /** In a folder. */
  files: 100_000,
  folderDepth: 8,
  /** A Parquet file's row group, unpacked, and a workbook's table of text are each held in memory. */
  groupBytes: 512_000_000,
  groupRows: 10_000_000,
  workbookTextBytes: 512_000_000,
  /** Where each row is one message: the conversations, and the text of those that have begun and not ended. */
  conversations: 10_000_000,
  openCharacters: 200_000_000,
  /** A run lists this many of the rows that it left out. */
  rejections: 100,
  /** A run holds its tasks in memory. */
  taskCharacters: 100_000_000,
}
