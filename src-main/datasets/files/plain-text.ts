import { hasHeader } from './csv-layout'
import { isMarkdown, type TextReader } from './format'

/** A longer file is split into several rows, at line breaks. */
const documentCharacters = 4_000_000

/**
 * Reads a text or Markdown file as one document. Spreadsheets also save tables as `.txt`, so a `.txt` file with a
 * header or a column map is left to the CSV reader.
 */
export const reader: TextReader = {
  claims: (file, hints) =>
    isMarkdown(file.extension) ||
    (/^\.te?xt$/.test(file.extension) && !hints.mapped && hints.headerRow === undefined && !hasHeader(file, hints)),

  async *read(file) {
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
