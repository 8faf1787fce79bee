import { hasHeader } from './csv-layout'
import { type FileFormat, isMarkdown } from './format'

/** A longer file becomes several rows, each ending with a line. */
const documentCharacters = 4_000_000

/** A text or Markdown file is one document. Spreadsheets also save as `.txt`, so there a header or a map means CSV. */
export const plainText: FileFormat = {
  claims: ({ extension, head }, hints) =>
    isMarkdown(extension) || (/^\.te?xt$/.test(extension) && !hints.mapped && !hasHeader(head, hints)),

  async *read(file) {
    const row = (text: string) => [{ column: 'text', value: text.replace(/\r\n?/g, '\n') }]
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
