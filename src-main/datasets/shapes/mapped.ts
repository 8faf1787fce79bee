import { ColumnField, type ColumnMap } from '../../contract/dataset'
import type { Cells } from '../files/format'
import { quoted, RowProblem } from '../row-problem'
import { type Cell, findCell, type Meaning, meaningOf, plainName, UnclearColumns } from './columns'
import { conversation, exchange, type Shape } from './conversation'

/** The columns that are no longer read by their names once a field is chosen. */
const displaced: Record<ColumnField, Meaning[]> = {
  system: ['system'],
  prompt: ['prompt', 'instruction', 'input', 'context', 'messages', 'conversations', 'text'],
  answer: ['answer', 'chosen', 'rejected', 'label', 'messages', 'conversations', 'text'],
  chosen: ['chosen', 'answer', 'label', 'text'],
  rejected: ['rejected', 'label', 'text'],
  label: ['label', 'chosen', 'rejected', 'text'],
  text: [],
}

/** The command line gives a column's number as text. */
export function isColumnNumber(column: string | number): boolean {
  return /^[1-9]\d*$/.test(String(column))
}

function namedCell(cells: Cells, name: string): Cell | undefined {
  const exact = cells.filter(({ column }) => column === name)
  const found = exact.length > 0 ? exact : cells.filter(({ column }) => plainName(column) === plainName(name))
  if (found.length > 1) throw new UnclearColumns(`More than one column is named ${quoted(name)}.`)
  return found[0]
}

/**
 * The columns that the person chose. A field that `map` leaves out is found by its name as usual, by handing the row
 * on to `detected` with the chosen columns renamed.
 */
export function mapped(map: ColumnMap, detected: Shape, asTasks: boolean): Shape {
  let firstColumns: string[] | undefined

  function locate(cells: Cells, column: string | number): Cell | undefined {
    const named = typeof column === 'string' ? namedCell(cells, column) : undefined
    if (named || !isColumnNumber(column)) return named
    // The keys of JSON rows may come in any order, so numbers follow the first row.
    const index = Number(column) - 1
    const name = firstColumns![index]
    return name === undefined || cells[index]?.column === name ? cells[index] : namedCell(cells, name)
  }

  return (cells) => {
    firstColumns ??= cells.map(({ column }) => column)
    const chosen = new Map<ColumnField, Cell>()
    for (const field of ColumnField.options) {
      const column = map[field]
      if (column === undefined) continue
      const cell = locate(cells, column)
      if (!cell) throw new UnclearColumns(`There is no column ${quoted(String(column))} for the ${field}.`)
      const [twin] = [...chosen].find(([, other]) => other === cell) ?? []
      if (twin) throw new UnclearColumns(`The ${twin} and the ${field} are the same column.`)
      chosen.set(field, cell)
    }

    const rest = cells.filter((cell) => ![...chosen.values()].includes(cell))
    const [prompt, answer, label] = [chosen.get('prompt'), chosen.get('answer'), chosen.get('label')]
    if (prompt && answer && !label && !asTasks) {
      return conversation(exchange(prompt, [], answer), [], chosen.get('system') ?? findCell(rest, 'system'))
    }

    const replaced = [...chosen.keys()].flatMap((field) => displaced[field])
    const kept = chosen.has('text') ? [] : rest.filter(({ column }) => !replaced.includes(meaningOf(column)!))
    const row = detected([...kept, ...[...chosen].map(([column, { value }]) => ({ column, value }))])
    if (label && row && !('label' in row))
      throw new RowProblem(`The label, ${quoted(label.column)}, is not true or false.`)
    return row
  }
}
