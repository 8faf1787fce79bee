/** Finds the columns that a `map` names, and hides those that they replace from detection by name. */
import { type ColumnField, type ColumnMap, RowField } from '../../contract/dataset'
import { quoted } from '../../formats/row-problem'
import { Cell, isBlank } from './cell'
import { looksLikeList, type Meaning, meaningOf, plainName, textOf, UnclearColumns } from './columns'

/** For each field that the user maps to a column, the meanings that are then no longer detected by name. */
const displaced: Record<RowField, Meaning[]> = {
  system: ['system'],
  prompt: ['prompt', 'instruction', 'input', 'context', 'messages', 'conversations', 'text'],
  answer: ['answer', 'chosen', 'rejected', 'label', 'messages', 'conversations', 'text'],
  chosen: ['chosen', 'answer', 'label', 'text'],
  rejected: ['rejected', 'label', 'text'],
  label: ['label', 'chosen', 'rejected', 'text'],
  reasoning: [],
  text: [],
  options: [],
  history: ['history'],
  image: [],
}

/** Whether a `map` refers to a column by its number. The command line passes numbers as text. */
export function isColumnNumber(column: string | number): boolean {
  return /^[1-9]\d*$/.test(String(column))
}

export const partsOf = (column: NonNullable<ColumnMap[ColumnField]>) =>
  Array.isArray(column)
    ? column
    : String(column)
        .split('+')
        .map((part) => part.trim())

function namedCell(cells: Cell[], name: string): Cell | undefined {
  const exact = cells.filter(({ column }) => column === name)
  const found = exact.length > 0 ? exact : cells.filter(({ column }) => plainName(column) === plainName(name))
  if (found.length > 1) throw new UnclearColumns(`More than one column is named ${quoted(name)}.`)
  return found[0]
}

/** Finds the cells that a `map` refers to for one field. There are several if it gives a list, or `A+B`. */
export type Locator = (cells: Cell[], column: NonNullable<ColumnMap[ColumnField]>, field: ColumnField) => Cell[]

export function columnLocator(): Locator {
  let firstColumns: string[] | undefined

  function find(cells: Cell[], column: string | number): Cell | undefined {
    const named = typeof column === 'string' ? namedCell(cells, column) : undefined
    if (named || !isColumnNumber(column)) return named
    // The keys of JSON rows may come in any order, so column numbers refer to the order of the first row.
    const index = Number(column) - 1
    const name = firstColumns![index]
    return name === undefined || cells[index]?.column === name ? cells[index] : namedCell(cells, name)
  }

  return (cells, column, field) => {
    firstColumns ??= cells.map((cell) => cell.column)
    const whole = Array.isArray(column) ? undefined : find(cells, column)
    if (whole) return [whole]
    return partsOf(column).map((part) => {
      const cell = find(cells, part)
      if (cell) return cell
      throw new UnclearColumns(`There is no column ${quoted(String(part))} for the ${field}.`)
    })
  }
}

/** Joins the texts of several cells into one cell, with blank lines between them. */
export function joined(parts: Cell[]): Cell {
  if (parts.length === 1) return parts[0]!
  const name = parts.map(({ column }) => column).join('+')
  const texts = parts.map(textOf).filter((text) => text.trim() !== '')
  return new Cell(parts[0]!.reads, name, texts.join('\n\n'))
}

/** The cells that hold each field that is not left to detection by name. */
export type Chosen = Map<RowField, Cell[]>

export function chosenCells(cells: Cell[], map: ColumnMap, locate: Locator): Chosen {
  const chosen: Chosen = new Map()
  for (const field of RowField.options) {
    const column = map[field]
    if (column === undefined) continue
    const parts = locate(cells, column, field)
    const [earlier] = [...chosen].find(([, other]) => other.length + parts.length === 2 && other[0] === parts[0]) ?? []
    if (earlier) throw new UnclearColumns(`The ${earlier} and the ${field} are the same column.`)
    chosen.set(field, parts)
  }
  return chosen
}

/** Returns those of the `rest` of a row's cells that are still found by name, given the fields that were chosen. */
export function undisplaced(rest: Cell[], chosen: Chosen, asTasks: boolean): Cell[] {
  if (chosen.size === 0) return rest
  if (chosen.has('text')) return []
  const replaced = [...chosen.keys()].flatMap((field) => displaced[field])
  const kept = rest.filter(({ column }) => !replaced.includes(meaningOf(column)!))
  if (asTasks || !chosen.has('prompt') || !chosen.has('answer') || chosen.has('label')) return kept
  // In a table of the user's own columns, `history` or `tools` may be prose, which is then left unused.
  return kept.filter(({ column, peek }) => {
    const meaning = meaningOf(column)
    return meaning === 'system' || (meaning === 'history' && (looksLikeList(peek) || isBlank(peek)))
  })
}
