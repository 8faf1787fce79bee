/** Works out a CSV file's separator and header from its first lines. */
import type { Options } from 'csv-parse'
import { parse } from 'csv-parse/sync'
import type { HeaderHints } from './format'
import {
  countExpected,
  countTitles,
  findHeader,
  findKnownHeader,
  type Header,
  isBlank,
  looksLikeNames,
  SAMPLED_RECORDS,
  withoutBlankEnd,
} from './table'

export interface CsvLayout extends Header {
  separator: string
  /** True when a space follows each separator, as in `prompt, answer`. */
  spaced: boolean
}

/** If several separators fit equally well, the first wins. They are ordered from least to most common in prose. */
const separators = ['\t', ';', '|', ',']

export function parserOptions(separator: string): Options {
  return {
    delimiter: separator,
    record_delimiter: ['\r\n', '\n', '\r'],
    // Rows are validated one at a time afterwards, so that one bad row does not stop the parser.
    relax_column_count: true,
    relax_quotes: true,
  }
}

function sample(head: string, separator: string): string[][] {
  // The head may end inside a quoted cell.
  const options = { ...parserOptions(separator), skip_records_with_error: true, skip_empty_lines: true }
  return parse(head, { ...options, to: SAMPLED_RECORDS * 4 })
    .filter((cells) => !isBlank(cells))
    .slice(0, SAMPLED_RECORDS)
}

/** The fraction of records that have as many cells as the first record below any title. */
function regularity(records: string[][]): number {
  const width = records[countTitles(records)]?.length ?? 0
  return width < 2 ? 0 : records.filter((cells) => cells.length === width).length / records.length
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

/** Whether the file starts with a header: two known column names, in a row whose cells all look like names. */
export function hasHeader(head: string, hints: HeaderHints): boolean {
  const { columns } = findLayout(head, hints)
  return countExpected(columns, hints) >= 2 && looksLikeNames(columns.filter((name) => !/^\d+$/.test(name)))
}

export function findLayout(head: string, hints: HeaderHints): CsvLayout {
  // Excel reads and writes a first line such as `sep=;`, which declares the separator.
  const declared = /^"?sep=(.)"?[\r\n]/i.exec(head)?.[1]
  const preamble = declared ? 1 : 0
  const samples = (declared ? [declared] : candidateSeparators(head, hints)).map((separator) => {
    const records = sample(head, separator).slice(preamble)
    return { separator, records, known: findKnownHeader(records, hints) }
  })
  const [named] = samples.filter(({ known }) => known >= 0).sort((one, other) => one.known - other.known)
  const { separator, records } =
    named ?? samples.reduce((best, other) => (regularity(other.records) > regularity(best.records) ? other : best))

  const { skipped, columns } = findHeader(records, hints)
  const names = withoutBlankEnd(records[skipped - 1] ?? [])
  const spaced = separator !== '\t' && names.length > 1 && names.slice(1).every((name) => name.startsWith(' '))
  return { separator, spaced, columns, skipped: preamble + skipped }
}
