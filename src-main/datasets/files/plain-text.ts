import { limits } from '../limits'
import { hasHeader } from './csv-layout'
import { type FileRow, type HeaderHints, isMarkdown, rowTooLong, type TextFile, type TextReader } from './format'

/** A longer file is split into several rows, at line breaks. */
const documentCharacters = 4_000_000

/** Yields each line as a row, up to the last that has text. A first line that is a column's name is the header. */
async function* lineRows(file: TextFile, hints: HeaderHints): AsyncGenerator<FileRow> {
  let [column, unfinished, line, next] = ['text', '', 0, 1]
  function* rowsOf(lines: string[]): Generator<FileRow> {
    for (const value of lines) {
      if (++line === 1 && hints.isExpected(value.trim())) [column, next] = [value.trim(), 2]
      else if (value.trim() !== '')
        for (; next <= line; next++) yield { cells: [{ column, value: next === line ? value : '' }], line: next }
    }
  }
  for await (const chunk of file.chunks()) {
    const lines = (unfinished + chunk).split('\n')
    unfinished = lines.pop()!
    yield* rowsOf(lines)
    if (unfinished.length > limits.rowCharacters) throw rowTooLong(file, line + 1)
  }
  yield* rowsOf([unfinished])
}

/**
 * Reads a text or Markdown file as one document. Spreadsheets also save tables as `.txt`, so a `.txt` file with a
 * header or a column map is left to the CSV reader.
 */
export const reader: TextReader = {
  claims: (file, hints) =>
    isMarkdown(file.extension) ||
    (/^\.te?xt$/.test(file.extension) && !hints.mapped && hints.headerRow === undefined && !hasHeader(file, hints)),

  async *read(file, hints, { verbatim }) {
    if (verbatim && !isMarkdown(file.extension)) {
      yield* lineRows(file, hints)
      return
    }
    const row = (value: string) => ({ cells: [{ column: 'text', value }] })
    let text = ''
    for await (const chunk of file.chunks()) {
      if (text.length > documentCharacters) {
        const end = text.lastIndexOf('\n') + 1 || text.length
        yield row(text.slice(0, end))
        text = text.slice(end)
      }
      text += chunk
    }
    if (text.trim() !== '') yield row(text)
  },
}
