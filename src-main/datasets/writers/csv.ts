/** Writes CSV and TSV that Excel opens as UTF-8, and in which it finds no formula. */
import { createWriteStream } from 'node:fs'
import { pipeline } from 'node:stream/promises'
import { stringify } from 'csv-stringify/sync'
import { inPieces, type TableRow, type TableWriter, textOfValue } from './table'

const BYTE_ORDER_MARK = '\ufeff'
/** A spreadsheet may run a cell that starts like this. Some trim spaces first, and some accept full-width signs. */
const FORMULA_START = /^(\s*[=＝]|[+\-@\t\r＋－＠])/
/** A signed number, amount or percentage, or a dash that stands for nothing. None of these can call anything. */
const HARMLESS = /^([+-][$€£¥]?[.,]?\d[\d.,]*(e[+-]?\d+)?( ?[%€])?|-+)$/i

export const separatedBy = (delimiter: string): TableWriter => ({
  async write(path, columns, rows) {
    let escaped = 0
    // The library's own `escape_formulas` would also turn the text -5 into '-5.
    function cellOf(text: string): string {
      if (!FORMULA_START.test(text) || HARMLESS.test(text)) return text
      escaped++
      return `'${text}`
    }
    // Excel's separator depends on the country, so a cell is quoted if it has any of them.
    const options = { delimiter, record_delimiter: '\r\n', quoted_match: /[,;\t\r\n]/ }
    const lineOf = (row: TableRow) => stringify([columns.map((_, at) => cellOf(textOfValue(row[at])))], options)
    async function* lines() {
      yield BYTE_ORDER_MARK + lineOf(columns.map(({ name }) => name))
      for await (const row of rows) yield lineOf(row)
    }
    await pipeline(inPieces(lines()), createWriteStream(path))
    if (escaped === 0) return []
    const cells = escaped === 1 ? '1 cell' : `${escaped.toLocaleString('en')} cells`
    return [
      `An apostrophe was put before ${cells} that a spreadsheet would run as a formula. XLSX, JSON Lines and Parquet need none.`,
    ]
  },
})
