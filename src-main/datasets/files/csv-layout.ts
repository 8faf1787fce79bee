/** Works out a CSV file's separator from its first lines. */
import { type Dialect, splitRecords } from './csv-records'
import type { HeaderHints, TextFile } from './format'
import {
  countExpected,
  countTitles,
  findHeader,
  findKnownHeader,
  headerScore,
  looksLikeNames,
  SAMPLED_RECORDS,
} from './header'
import { commonest, isBlank, type TableRecord, withoutBlankEnd } from './table'

export interface CsvLayout extends Dialect {
  /** The first records that are not blank. */
  records: TableRecord[]
}

/** If several separators fit equally well, the first wins. They are ordered from least to most common in prose. */
const separators = ['\t', ';', '|', ',']

function sample({ head, isWhole }: TextFile, dialect: Dialect): TableRecord[] {
  const text = isWhole ? `${head}\n` : head.slice(0, head.lastIndexOf('\n') + 1)
  const records: TableRecord[] = []
  let isAfterGap = false
  for (const { cells, line } of splitRecords(text, 1, dialect, isWhole)) {
    if (!isBlank(cells) && records.push({ cells, line, isAfterGap }) === SAMPLED_RECORDS) break
    isAfterGap = isBlank(cells)
  }
  return records
}

/** The fraction of the table's records that are as wide as its first, or as most are if they leave out a last column. */
function regularity(records: TableRecord[], hints: HeaderHints): number {
  const { headerRow } = hints
  const start = headerRow ? records.findIndex(({ line }) => line === headerRow) : countTitles(records, hints)
  const widths = records.slice(start).map(({ cells }) => cells.length)
  if (start < 0 || (widths[0] ?? 0) < 2) return 0
  const usual = commonest(widths)
  const fits = (width: number) => width === widths[0] || (width === usual && usual > 1 && usual < widths[0]!)
  return widths.filter(fits).length / records.length
}

/**
 * Lists the separators to try, in order of preference. An unusual one, such as `^` or `||`, is a candidate only if it
 * splits the first line into at least two known column names.
 */
function candidateSeparators(head: string, hints: HeaderHints): string[] {
  const line = /^[^\r\n]{0,2000}/.exec(head.trimStart())![0]
  const marks = new Set(
    line.match(/[^\p{L}\p{N}\p{M}"' _-]+/gu)?.filter((mark) => mark.length <= 3 && /^(.)\1*$/.test(mark)),
  )
  const others = [...marks].filter((mark) => !separators.includes(mark) && countExpected(line.split(mark), hints) >= 2)
  return [
    ...others.filter(
      (mark) => mark.length > 1 && !/^[\t;,]/.test(mark) && !line.replaceAll(mark, '').includes(mark[0]!),
    ),
    ...separators,
    ...others,
  ]
}

/**
 * Whether a text file is a table with a header. It is if it starts with two known column names, in a row whose cells all
 * look like names, or if every line has the same number of tabs and the first has the shape of a header.
 */
export function hasHeader(file: TextFile, hints: HeaderHints): boolean {
  const { separator, records } = findLayout(file, hints)
  const { columns, titles, line } = findHeader(file.name, records, hints)
  if (countExpected(columns, hints) >= 2 && looksLikeNames(columns.filter((name) => !/^\d+$/.test(name)))) return true
  const rows = records.slice(titles.length).map(({ cells }) => cells)
  const isRegular = rows.every((cells) => cells.length === columns.length && cells[0] !== '')
  return separator === '\t' && line > 0 && columns.length > 1 && rows.length > 2 && isRegular && headerScore(rows) > 0
}

export function findLayout(file: TextFile, hints: HeaderHints): CsvLayout {
  // Excel reads and writes a first line such as `sep=;`, which declares the separator.
  const declared = /^"?sep=(.)"?\n/i.exec(file.head)?.[1]
  const samples = (declared ? [declared] : candidateSeparators(file.head, hints)).map((separator) => {
    const records = sample(file, { separator, spaced: false }).slice(declared ? 1 : 0)
    return { separator, records, known: findKnownHeader(records, hints), fit: regularity(records, hints) }
  })
  const withNames = samples.filter(({ known }) => known >= 0)
  const bestFit = Math.max(...withNames.map(({ fit }) => fit))
  const [named] = withNames.filter(({ fit }) => fit >= bestFit / 2).sort((one, other) => one.known - other.known)
  const { separator, records, known } = named ?? samples.reduce((best, other) => (other.fit > best.fit ? other : best))

  const first =
    records.find(({ line }) => line === hints.headerRow) ?? records[named ? known : countTitles(records, hints)]
  const names = withoutBlankEnd(first?.cells ?? [])
  const spaced = separator !== '\t' && names.length > 1 && names.slice(1).every((name) => name.startsWith(' '))
  if (!spaced) return { separator, spaced, records }
  return { separator, spaced, records: sample(file, { separator, spaced }).slice(declared ? 1 : 0) }
}
