/**
 * Streams a workbook of one sheet. Text is stored in its cell and not in a table of shared strings, so that no row stays
 * in memory. No cell is ever a formula.
 */
import { createWriteStream } from 'node:fs'
import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { ZipFile } from 'yazl'
import { WhetstoneError } from '../../contract/errors'
import {
  digitsOf,
  inPieces,
  Spelt,
  type TableColumn,
  type TableRow,
  type TableRows,
  type TableSize,
  type TableValue,
  type TableWriter,
  textOfValue,
  truthOf,
} from './table'

/** Excel's limits. The header takes one of its 1,048,576 rows, and it rounds a number to 15 digits. */
const excel = { rows: 1_048_575, columns: 16_384, characters: 32_767, digits: 15 }

function checkSize({ rows, columns, longest }: TableSize): void {
  const most = (limit: number) => `and Excel holds at most ${limit.toLocaleString('en')}`
  const fault =
    (rows > excel.rows && `There are too many rows, ${most(excel.rows)} below the header.`) ||
    (columns > excel.columns && `There are too many columns, ${most(excel.columns)}.`) ||
    (longest.characters > excel.characters &&
      `Row ${longest.row} has a cell of ${longest.characters.toLocaleString('en')} characters, ${most(excel.characters)}.`)
  if (fault) throw new WhetstoneError('limit_exceeded', fault, 'Save the rows as CSV, JSON Lines or Parquet.')
}

const SCHEMAS = 'http://schemas.openxmlformats.org'
const SPREADSHEET = `${SCHEMAS}/spreadsheetml/2006/main`
const RELATIONS = `${SCHEMAS}/officeDocument/2006/relationships`
const DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'

const override = (part: string, type: string) =>
  `<Override PartName="/xl/${part}.xml" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.${type}+xml"/>`
const relations = (...targets: [type: string, target: string][]) =>
  `<Relationships xmlns="${SCHEMAS}/package/2006/relationships">${targets
    .map(([type, target], at) => `<Relationship Id="rId${at + 1}" Type="${RELATIONS}/${type}" Target="${target}"/>`)
    .join('')}</Relationships>`

const fixedParts = {
  '[Content_Types].xml':
    `<Types xmlns="${SCHEMAS}/package/2006/content-types">` +
    '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>' +
    '<Default Extension="xml" ContentType="application/xml"/>' +
    `${override('workbook', 'sheet.main')}${override('worksheets/sheet1', 'worksheet')}${override('styles', 'styles')}</Types>`,
  '_rels/.rels': relations(['officeDocument', 'xl/workbook.xml']),
  'xl/_rels/workbook.xml.rels': relations(['worksheet', 'worksheets/sheet1.xml'], ['styles', 'styles.xml']),
  'xl/workbook.xml':
    `<workbook xmlns="${SPREADSHEET}" xmlns:r="${RELATIONS}"><bookViews><workbookView/></bookViews>` +
    '<sheets><sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>',
}

const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' }
/** What XML cannot hold, and text that would be mistaken for the `_xHHHH_` escape that XLSX writes in its place. */
const UNWRITABLE = /[^\t\n -\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]|_(?=x[\dA-Fa-f]{4}_)/gu

const escaped = (text: string) =>
  text
    .replace(/[&<>"]/g, (mark) => ENTITIES[mark]!)
    .replace(UNWRITABLE, (mark) => `_x${mark.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}_`)

/** The cell styles: the fixed ones, and then one for each number format that the rows bring. */
class Styles {
  static readonly HEADER = 1
  /** Keeps a cell as text even after someone has edited it. */
  static readonly QUOTED = 2
  private static readonly FIRST_FORMAT = { style: 3, id: 164 }
  private readonly formats = new Map<string, number>()

  ofFormat(format: string | undefined): number {
    if (format === undefined || format === 'General') return 0
    if (!this.formats.has(format)) this.formats.set(format, this.formats.size)
    return Styles.FIRST_FORMAT.style + this.formats.get(format)!
  }

  get xml(): string {
    const list = (name: string, items: string[]) =>
      items.length > 0 ? `<${name} count="${items.length}">${items.join('')}</${name}>` : ''
    const style = (format: number, font: number, more = '') =>
      `<xf numFmtId="${format}" fontId="${font}" fillId="0" borderId="0" xfId="0"${more}/>`
    const formats = [...this.formats].map(([code, at]) => ({ code, id: Styles.FIRST_FORMAT.id + at }))
    const parts = [
      list(
        'numFmts',
        formats.map(({ code, id }) => `<numFmt numFmtId="${id}" formatCode="${escaped(code)}"/>`),
      ),
      list(
        'fonts',
        ['', '<b/>'].map((weight) => `<font>${weight}<sz val="11"/><name val="Calibri"/></font>`),
      ),
      list(
        'fills',
        ['none', 'gray125'].map((type) => `<fill><patternFill patternType="${type}"/></fill>`),
      ),
      list('borders', ['<border><left/><right/><top/><bottom/><diagonal/></border>']),
      list('cellStyleXfs', ['<xf numFmtId="0" fontId="0" fillId="0" borderId="0"/>']),
      list('cellXfs', [
        style(0, 0),
        style(0, 1, ' applyFont="1"'),
        style(0, 0, ' quotePrefix="1"'),
        ...formats.map(({ id }) => style(id, 0, ' applyNumberFormat="1"')),
      ]),
      list('cellStyles', ['<cellStyle name="Normal" xfId="0" builtinId="0"/>']),
    ]
    return `${DECLARATION}<styleSheet xmlns="${SPREADSHEET}">${parts.join('')}</styleSheet>`
  }
}

/** A column's letters, from A for the index 0. */
const lettersOf = (index: number): string =>
  (index < 26 ? '' : lettersOf(Math.floor(index / 26) - 1)) + String.fromCharCode(65 + (index % 26))

/** The number to store for a value. A whole number that Excel would round, such as a long id, stays text. */
function numberOf(value: TableValue): number | undefined {
  if (value instanceof Spelt && value.format !== undefined) return Number(value.value)
  const digits = digitsOf(value)
  const isLong = /^-?\d+$/.test(digits ?? '') && digits!.replace('-', '').length > excel.digits
  return isLong || !Number.isFinite(Number(digits)) ? undefined : Number(digits)
}

async function* sheetXml(columns: TableColumn[], rows: TableRows, styles: Styles): AsyncGenerator<string> {
  const letters = columns.map((_, at) => lettersOf(at))
  let line = 0

  function cellXml(value: TableValue, place: string): string {
    const [truth, number, text] = [truthOf(value), numberOf(value), textOfValue(value)]
    checkSize({ rows: line - 1, columns: columns.length, longest: { characters: text.length, row: line } })
    if (truth !== undefined) return `<c r="${place}" t="b"><v>${Number(truth)}</v></c>`
    if (number !== undefined)
      return `<c r="${place}" s="${styles.ofFormat(value instanceof Spelt ? value.format : undefined)}"><v>${number}</v></c>`
    if (text === '') return ''
    const style = line === 1 ? Styles.HEADER : /^[=+\-@]/.test(text) ? Styles.QUOTED : 0
    return `<c r="${place}" s="${style}" t="inlineStr"><is><t xml:space="preserve">${escaped(text)}</t></is></c>`
  }
  const rowXml = (row: TableRow) =>
    `<row r="${++line}">${letters.map((letter, at) => cellXml(row[at], `${letter}${line}`)).join('')}</row>`

  yield `${DECLARATION}<worksheet xmlns="${SPREADSHEET}"><sheetViews><sheetView workbookViewId="0">`
  yield '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
  yield '<sheetFormatPr defaultColWidth="20" defaultRowHeight="15"/><sheetData>'
  yield rowXml(columns.map(({ name }) => name))
  for await (const row of rows) yield rowXml(row)
  yield '</sheetData></worksheet>'
}

export const writer: TableWriter = {
  checkSize,

  async write(path, columns, rows) {
    const [zip, styles] = [new ZipFile(), new Styles()]
    const archive = zip.outputStream as Readable
    const sheet = Readable.from(inPieces(sheetXml(columns, rows, styles)), { objectMode: false })
    // The library passes on neither its own errors nor those of the streams that it reads.
    for (const source of [zip, sheet]) source.on('error', (error: Error) => archive.destroy(error))
    for (const [name, xml] of Object.entries(fixedParts)) zip.addBuffer(Buffer.from(DECLARATION + xml), name)
    zip.addReadStream(sheet, 'xl/worksheets/sheet1.xml')
    // The styles are known only after the last row.
    zip.addReadStreamLazy('xl/styles.xml', (give) => give(null, Readable.from([Buffer.from(styles.xml)])))
    zip.end()
    try {
      await pipeline(archive, createWriteStream(path))
    } finally {
      sheet.destroy()
    }
    return []
  },
}
