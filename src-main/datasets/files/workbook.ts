/**
 * Streams the rows of the sheets of an XLSX file. Existing libraries either hold a whole sheet in memory or return
 * numbers without their formats, so this combines a ZIP reader, a SAX parser and a number formatter.
 */
import { posix } from 'node:path'
import { promisify } from 'node:util'
import { format } from 'numfmt'
import { SaxesParser } from 'saxes'
import yauzl from 'yauzl'
import { WhetstoneError } from '../../contract/errors'
import { limits } from '../limits'
import type { DataFile, ReadOptions, Stored } from './format'
import { SharedStrings } from './shared-strings'

export interface SheetRow {
  /** The row's number in the sheet, from 1. */
  line: number
  cells: string[]
  /** By column index, a description of each cell that holds an error or an uncalculated formula. */
  faults: Map<number, string>
  /** By column index, the value behind each cell that is not text. */
  stored: Map<number, Stored>
}

/** A merged range. Its value is in the row `first`, at the index `column`. */
export interface MergedRange {
  column: number
  first: number
  last: number
}

/** An XML element that has just closed, with the names of its ancestors. */
interface Element {
  name: string
  ancestors: string[]
  attributes: Record<string, string>
  text: string
}

/**
 * Excel's built-in number formats, by id. Excel shows dates such as 14 and 22 in the order of the user's locale, so
 * they are given here as ISO 8601.
 */
const BUILT_IN: Record<string, string> = {
  ...{ 1: '0', 2: '0.00', 3: '#,##0', 4: '#,##0.00', 9: '0%', 10: '0.00%', 11: '0.00E+00', 12: '# ?/?', 13: '# ??/??' },
  ...{ 14: 'yyyy-mm-dd', 15: 'd-mmm-yy', 16: 'd-mmm', 17: 'mmm-yy', 18: 'h:mm AM/PM', 19: 'h:mm:ss AM/PM', 20: 'h:mm' },
  ...{ 21: 'h:mm:ss', 22: 'yyyy-mm-dd hh:mm', 37: '#,##0;(#,##0)', 38: '#,##0;(#,##0)', 39: '#,##0.00;(#,##0.00)' },
  ...{ 40: '#,##0.00;(#,##0.00)', 45: 'mm:ss', 46: '[h]:mm:ss', 47: 'mm:ss.0', 48: '##0.0E+0' },
  ...Object.fromEntries(
    [27, 28, 29, 30, 31, 34, 35, 36, 50, 51, 52, 53, 54, 55, 56, 57, 58].map((id) => [id, 'yyyy-mm-dd']),
  ),
}
const DAYS_FROM_1900_TO_1904 = 1462
const MAX_ENTRIES = 100_000
const MAX_MERGED_RANGES = 2_000_000
const MERGED_CELL = /<(?:\w+:)?mergeCell\s+ref=["']([A-Z]{1,3})(\d+):[A-Z]{1,3}(\d+)/g

const localName = (name: string) => name.slice(name.indexOf(':') + 1)
/** Decodes the `_xHHHH_` escapes that XLSX uses for characters that XML cannot hold. */
const unescaped = (text: string) =>
  text.replace(/_x([\da-f]{4})_/gi, (_, code: string) => String.fromCharCode(parseInt(code, 16)))
/** Phonetic guides for Japanese (`rPh`) also have `t` elements, but are not part of the cell's text. */
const isCellText = ({ name, ancestors }: Element) => name === 't' && !ancestors.includes('rPh')
const columnOf = (reference: string) =>
  [...(/^[A-Z]{1,3}/.exec(reference)?.[0] ?? '')].reduce((total, letter) => 26 * total + letter.charCodeAt(0) - 64, 0) -
  1

export class Workbook implements Disposable {
  /** The visible sheets. `part` is the path of the sheet's XML inside the ZIP archive. */
  readonly sheets: { name: string; part: string }[] = []
  readonly hiddenSheets: string[] = []
  private readonly entries = new Map<string, yauzl.Entry>()
  private readonly strings = new SharedStrings()
  /** The number format of each cell style, by style index. */
  private readonly formats: (string | undefined)[] = []
  private from1904 = false

  private constructor(
    private readonly file: DataFile,
    private readonly zip: yauzl.ZipFile,
    private readonly signal: AbortSignal | undefined,
  ) {}

  static async open(file: DataFile, signal?: AbortSignal): Promise<Workbook> {
    const open = promisify<string, yauzl.Options, yauzl.ZipFile>(yauzl.open)
    const zip = await open(file.path, { lazyEntries: true, autoClose: false }).catch((error) =>
      Promise.reject(damaged(file, error)),
    )
    const book = new Workbook(file, zip, signal)
    try {
      await book.load()
      return book
    } catch (error) {
      book[Symbol.dispose]()
      throw error
    }
  }

  private async load(): Promise<void> {
    const { zip, file } = this
    if (zip.entryCount > MAX_ENTRIES) throw this.tooLarge('too many parts')
    await new Promise((resolve, reject) => {
      zip.on('end', resolve).on('error', (error) => reject(damaged(file, error)))
      zip
        .on('entry', (entry: yauzl.Entry) => this.entries.set(entry.fileName.toLowerCase(), entry) && zip.readEntry())
        .readEntry()
    })
    if (!this.entries.has('xl/workbook.xml')) {
      const hint = 'Unpack an archive first. Save a sheet of another kind as XLSX or "CSV UTF-8".'
      throw new WhetstoneError(
        'unreadable_file',
        `${file.name} is a ZIP archive or a document, and not an XLSX spreadsheet.`,
        hint,
      )
    }

    const parts = new Map<string, string>()
    for await (const {
      attributes: { Id = '', Type = '', Target = '' },
    } of this.elements('xl/_rels/workbook.xml.rels')) {
      const kind = posix.basename(Type)
      parts.set(kind === 'worksheet' ? Id : kind, posix.resolve('/xl', Target).slice(1))
    }
    for await (const { name, attributes } of this.elements('xl/workbook.xml')) {
      if (name === 'workbookPr') this.from1904 ||= ['1', 'true'].includes(attributes.date1904 ?? '')
      const part = name === 'sheet' && parts.get(attributes.id ?? '')
      if (!part) continue
      const sheet = unescaped(attributes.name ?? '')
      if ((attributes.state ?? 'visible') === 'visible') this.sheets.push({ name: sheet, part })
      else this.hiddenSheets.push(sheet)
    }

    const customFormats = new Map<string | undefined, string | undefined>()
    for await (const {
      name,
      ancestors,
      attributes: { numFmtId, formatCode },
    } of this.elements(parts.get('styles'))) {
      if (name === 'numFmt' && ancestors.at(-1) === 'numFmts') customFormats.set(numFmtId, formatCode)
      if (name === 'xf' && ancestors.at(-1) === 'cellXfs')
        this.formats.push(customFormats.get(numFmtId) ?? BUILT_IN[Number(numFmtId)])
    }
    if (
      (this.entries.get(parts.get('sharedStrings')?.toLowerCase() ?? '')?.uncompressedSize ?? 0) >
      limits.workbookTextBytes
    ) {
      throw this.tooLarge(`over ${limits.workbookTextBytes / 1e6} MB of text`)
    }
    let text = ''
    for await (const element of this.elements(parts.get('sharedStrings'))) {
      if (isCellText(element)) text += element.text
      if (element.name !== 'si') continue
      this.strings.add(unescaped(text))
      text = ''
    }
  }

  private tooLarge(what: string): WhetstoneError {
    return new WhetstoneError(
      'limit_exceeded',
      `${this.file.name} has ${what}, which is past the limit.`,
      'Save the sheet as "CSV UTF-8".',
    )
  }

  /** Streams the XML of one part of the archive. */
  private async *textOf(part: string, onBytes?: ReadOptions['onBytes']): AsyncGenerator<string> {
    const entry = this.entries.get(part.toLowerCase())
    if (!entry) throw damaged(this.file, new Error(`${part} is missing`))
    let read = 0
    try {
      const stream = await promisify<yauzl.Entry, NodeJS.ReadableStream>(this.zip.openReadStream.bind(this.zip))(entry)
      const decoder = new TextDecoder('utf-8', { fatal: true })
      for await (const bytes of stream as AsyncIterable<Buffer>) {
        this.signal?.throwIfAborted()
        yield decoder.decode(bytes, { stream: true })
        onBytes?.(Math.round((this.file.size * (read += bytes.length)) / entry.uncompressedSize), this.file.size)
      }
    } catch (error) {
      throw this.signal?.aborted ? error : damaged(this.file, error)
    }
  }

  private async *elements(part: string | undefined, onBytes?: ReadOptions['onBytes']): AsyncGenerator<Element> {
    if (part === undefined) return
    const [parser, ancestors, closed] = [new SaxesParser({ position: false }), [] as string[], [] as Element[]]
    let [text, sinceTag] = ['', 0]
    parser.on('opentag', ({ name }) => {
      if (ancestors.push(localName(name)) > limits.nesting)
        throw this.tooLarge(`over ${limits.nesting} levels of nesting`)
      text = ''
    })
    for (const event of ['text', 'cdata'] as const) parser.on(event, (more) => (text += more))
    parser.on('closetag', (tag) => {
      const attributes = Object.fromEntries(
        Object.entries(tag.attributes).map(([key, value]) => [localName(key), value]),
      )
      closed.push({ name: ancestors.pop()!, ancestors: [...ancestors], attributes, text })
    })

    try {
      for await (const xml of this.textOf(part, onBytes)) {
        parser.write(xml)
        sinceTag = closed.length > 0 ? 0 : sinceTag + xml.length
        if (sinceTag > limits.rowCharacters) throw this.tooLarge('a very long cell')
        yield* closed.splice(0)
      }
      parser.close()
    } catch (error) {
      throw error instanceof WhetstoneError || this.signal?.aborted ? error : damaged(this.file, error)
    }
  }

  /** Returns a number with its format. A date is counted from 1900, whichever year the workbook counts from. */
  private storedNumber(value: number, style: string | undefined): Stored & { value: number } {
    const pattern = this.formats[Number(style ?? 0)]
    if (!pattern || /^(general|@)$/i.test(pattern)) return { value, format: 'General' }
    const isShifted = this.from1904 && /[dy]/i.test(pattern.replace(/"[^"]*"|\\.|\[[^\]]*\]/g, ''))
    return { value: value + (isShifted ? DAYS_FROM_1900_TO_1904 : 0), format: pattern }
  }

  /** Formats a number as Excel shows it, but keeps all its digits where Excel would shorten it to fit a column. */
  private formatNumber(value: number, style: string | undefined): string {
    const stored = this.storedNumber(value, style)
    if (stored.format === 'General')
      return Number.isSafeInteger(value) ? String(value) : String(Number(value.toPrecision(15)))
    return format(stored.format!, stored.value, { throws: false, nbsp: false, invalid: String(value) }).trim()
  }

  /**
   * Lists the merged ranges of a sheet that span several rows. They are stored after the last row, so the XML is
   * searched for them, which is many times faster than parsing it twice.
   */
  async mergedRanges(part: string): Promise<MergedRange[]> {
    const ranges: MergedRange[] = []
    let unfinished = ''
    for await (const chunk of this.textOf(part)) {
      const xml = unfinished + chunk
      const end = xml.lastIndexOf('>') + 1
      for (const [, from, first, last] of xml.slice(0, end).matchAll(MERGED_CELL)) {
        if (Number(last) > Number(first))
          ranges.push({ column: columnOf(from!), first: Number(first), last: Number(last) })
      }
      if (ranges.length > MAX_MERGED_RANGES) throw this.tooLarge('too many merged cells')
      unfinished = xml.slice(end).slice(-200)
    }
    return ranges
  }

  async *rows(part: string, onBytes?: ReadOptions['onBytes']): AsyncGenerator<SheetRow> {
    let row: SheetRow = { line: 1, cells: [], faults: new Map(), stored: new Map() }
    let [value, hasFormula, next, characters] = [undefined as string | undefined, false, 0, 0]
    for await (const element of this.elements(part, onBytes)) {
      const { name, attributes, text } = element
      if (name === 'v' || isCellText(element)) value = (value ?? '') + text
      if (name === 'f') hasFormula = true
      if (name === 'c') {
        const { t: type = 'n', r, s: style } = attributes
        const column = r === undefined ? next : Math.max(0, columnOf(r))
        if (type === 'e') row.faults.set(column, `the error ${value?.slice(0, 20)}`)
        else if (hasFormula && !value && type !== 'str')
          row.faults.set(column, 'a formula that has not been calculated')
        if (value) {
          const texts: Record<string, () => string | undefined> = {
            s: () => this.strings.at(Number(value)),
            b: () => (value === '1' ? 'TRUE' : 'FALSE'),
            n: () => (Number.isFinite(Number(value)) ? this.formatNumber(Number(value), style) : undefined),
          }
          const cell = Object.hasOwn(texts, type) ? texts[type]!() : unescaped(value)
          if (cell === undefined) throw damaged(this.file, new Error(`cell ${r?.slice(0, 12)} has no value`))
          if ((characters += cell.length) > limits.rowCharacters || column >= 2 ** 14)
            throw this.tooLarge('a very long row')
          row.cells[column] = cell
          if (type === 'n') row.stored.set(column, this.storedNumber(Number(value), style))
          if (type === 'b') row.stored.set(column, { value: value === '1' })
        }
        ;[value, hasFormula, next] = [undefined, false, column + 1]
      }
      if (name !== 'row') continue
      // A sheet leaves out its empty rows, and some programs leave out the numbers of the others.
      const line = Number(attributes.r) || row.line
      yield { ...row, line, cells: Array.from(row.cells, (cell = '') => cell) }
      ;[row, next, characters] = [{ line: line + 1, cells: [], faults: new Map(), stored: new Map() }, 0, 0]
    }
  }

  [Symbol.dispose](): void {
    this.zip.close()
    this.strings[Symbol.dispose]()
  }
}

function damaged({ name }: DataFile, cause: unknown): WhetstoneError {
  const message = `${name} is cut off or damaged (${String((cause as Error).message).slice(0, 60)}).`
  return new WhetstoneError(
    'unreadable_file',
    message,
    'Open it in a spreadsheet and save it again, or download it again.',
    { cause },
  )
}
