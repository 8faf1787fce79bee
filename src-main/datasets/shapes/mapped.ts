import { type ColumnField, type ColumnMap, RowField } from '../../contract/dataset'
import { quoted, RowProblem } from '../../formats/row-problem'
import type { Cells } from '../files/format'
import { type Cell, findCell, type Meaning, meaningOf, plainName, textOf, UnclearColumns } from './columns'
import { conversation, exchange, type Shape } from './conversation'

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

function namedCell(cells: Cells, name: string): Cell | undefined {
  const exact = cells.filter(({ column }) => column === name)
  const found = exact.length > 0 ? exact : cells.filter(({ column }) => plainName(column) === plainName(name))
  if (found.length > 1) throw new UnclearColumns(`More than one column is named ${quoted(name)}.`)
  return found[0]
}

/**
 * Returns a function that finds the cell that a `map` refers to. Several columns, given as a list or as `A+B`, are
 * joined into one cell.
 */
export function columnLocator(): (
  cells: Cells,
  column: NonNullable<ColumnMap[ColumnField]>,
  field: ColumnField,
) => Cell {
  let firstColumns: string[] | undefined

  function find(cells: Cells, column: string | number): Cell | undefined {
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
    if (whole) return whole
    const parts = partsOf(column).map((part) => {
      const cell = find(cells, part)
      if (cell) return cell
      throw new UnclearColumns(`There is no column ${quoted(String(part))} for the ${field}.`)
    })
    if (parts.length === 1) return parts[0]!
    return {
      column: parts.map((cell) => cell.column).join('+'),
      value: parts
        .map(textOf)
        .filter((text) => text.trim() !== '')
        .join('\n\n'),
    }
  }
}

/**
 * The shape for a `map` of columns that the user chose. Fields that `map` leaves out are still found by name: the row
 * is passed on to `detected`, with the chosen columns renamed to their fields.
 */
export function mapped(map: ColumnMap, detected: Shape, asTasks: boolean): Shape {
  const locate = columnLocator()
  return (cells) => {
    const chosen = new Map<RowField, Cell>()
    for (const field of RowField.options) {
      const column = map[field]
      if (column === undefined) continue
      const cell = locate(cells, column, field)
      const [earlierField] = [...chosen].find(([, other]) => other === cell) ?? []
      if (earlierField) throw new UnclearColumns(`The ${earlierField} and the ${field} are the same column.`)
      chosen.set(field, cell)
    }

    const rest = cells.filter((cell) => ![...chosen.values()].includes(cell))
    const [prompt, answer, label] = [chosen.get('prompt'), chosen.get('answer'), chosen.get('label')]
    if (prompt && answer && !label && !asTasks) {
      return conversation(
        exchange(prompt, [], answer, chosen.get('reasoning')),
        [],
        chosen.get('system') ?? findCell(rest, 'system'),
      )
    }

    if (chosen.has('reasoning'))
      throw new UnclearColumns('A column of reasoning needs the prompt and the answer chosen too, and no label.')

    const replaced = [...chosen.keys()].flatMap((field) => displaced[field])
    const kept = chosen.has('text') ? [] : rest.filter(({ column }) => !replaced.includes(meaningOf(column)!))
    const row = detected([...kept, ...[...chosen].map(([column, cell]) => ({ ...cell, column }))])
    if (label && row && !('label' in row))
      throw new RowProblem(`The label, ${quoted(label.column)}, is not true or false.`)
    return row
  }
}
