/** Well above what real datasets hold, and low enough that a wrong file is refused before it fills the memory. */
export const limits = {
  rowCharacters: 16_000_000,
  nesting: 64,
  columns: 10_000,
  messages: 2_000,
  /** A run lists this many of the rows that it left out. */
  rejections: 100,
  /** A run holds its tasks in memory. */
  taskCharacters: 100_000_000,
}
