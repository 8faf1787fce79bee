/** Describes the rows that cannot be used. */
import { describeRow, type Rejection } from '../contract/dataset'
import { WhetstoneError } from '../contract/errors'
import { RowProblem } from '../formats/row-problem'
import { type DataSource, nameOf, type Place, type PlacedCells } from './cells'
import { textIn } from './columns'

/** How much of a row's text goes with its rejection. */
const SHOWN_CHARACTERS = 200

type Content = Pick<PlacedCells, 'cells' | 'text'>

/** What a row holds: each cell after its column's name, or the raw text of a row that could not be parsed. */
export function rowText({ cells, text = '' }: Content): string {
  return cells instanceof RowProblem ? text : cells.map(({ column, value }) => `${column}: ${textIn(value)}`).join('\n')
}

/** The start of a row's text. V8's string slices keep the whole original string in memory, so the slice is copied. */
export const excerptOf = (text: string) => structuredClone(text.slice(0, SHOWN_CHARACTERS))

export function rejectionOf(row: Content & { place: Place }, { message }: RowProblem): Rejection {
  return { ...row.place, reason: message, text: excerptOf(rowText(row)) }
}

/** Names all the data of a source, where `nameOf` names only its first file or folder. */
export function nameOfAll({ path, more_data = [] }: Pick<DataSource, 'path' | 'more_data'>): string {
  const others = more_data.length === 1 ? nameOf({ path: more_data[0]! }) : `${more_data.length} more files`
  return more_data.length === 0 ? nameOf({ path }) : `${nameOf({ path })} and ${others}`
}

export function noUsableRows(source: DataSource, rows: number, [first]: Rejection[], hint?: string): WhetstoneError {
  const subject = rows === 1 ? 'The only row' : `None of the ${rows} rows`
  return new WhetstoneError(
    'no_usable_rows',
    `${subject} of ${nameOfAll(source)} ${rows === 1 ? 'cannot' : 'can'} be used. ${describeRow(first!)}: ${first!.reason}`,
    hint ??
      'Mend the rows, or choose other columns with `--map`, or `map` in a recipe. `whetstone data inspect` gives the reason for each.',
  )
}
