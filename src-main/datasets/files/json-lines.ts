import { attempt, RowProblem } from '../../formats/row-problem'
import { limits } from '../limits'
import { isMarkdown, parsedRow, rowTooLong, type TextReader } from './format'
import { cellsOf, COMMENT_LINE, parseRow, withoutLeadingComments, withStoredNumbers } from './json-value'

function isWholeRow(line: string): boolean {
  return /^[[{]/.test(line) && !(attempt(() => parseRow(line)) instanceof RowProblem)
}

/** JSON Lines: one JSON value on each line, so that a broken line loses only one row. */
export const reader: TextReader = {
  claims({ head, extension }) {
    const lines = (isMarkdown(extension) ? head : withoutLeadingComments(head))
      .split('\n')
      .filter((line) => line.trim() !== '')
    const first = lines[0]?.trim() ?? ''
    // An ordinary JSON array also starts with `[`. It is JSON Lines only if the first of several lines parses alone.
    if (first.startsWith('[')) return lines.length > 1 && isWholeRow(first)
    if (first === '{') return false
    if (extension === '.jsonl' || extension === '.ndjson') return lines.slice(0, 20).some((line) => /^\s*\{/.test(line))
    return first.startsWith('{') && lines.length > 1 && lines.slice(0, 20).some(isWholeRow)
  },

  async *read(file, _, { verbatim }) {
    let number = 0
    function* parse(lines: string[]) {
      for (const line of lines) {
        number++
        if (line.length > limits.rowCharacters) throw rowTooLong(file, number)
        // Trimming also drops the byte-order mark of a file that was appended to this one.
        const text = line.trim().replace(/,$/, '')
        if (text === '' || COMMENT_LINE.test(text)) continue
        const parse = () => cellsOf(parseRow(text))
        yield parsedRow(verbatim ? () => withStoredNumbers(parse(), text) : parse, line, number)
      }
    }

    let unfinished = ''
    for await (const chunk of file.chunks()) {
      const lines = chunk.split('\n')
      lines[0] = unfinished + lines[0]
      unfinished = lines.pop()!
      yield* parse(lines)
      if (unfinished.length > limits.rowCharacters) throw rowTooLong(file, number + 1)
    }
    yield* parse([unfinished])
  },
}
