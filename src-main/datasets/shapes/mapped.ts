import type { ColumnMap } from '../../contract/dataset'
import type { Cells } from '../files/format'
import { quoted } from '../row-problem'
import { type Cell, findCell, meaningOf, plainName, UnclearColumns } from './columns'
import { conversation, exchange, type Shape } from './conversation'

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
export function mapped(map: ColumnMap, detected: Shape): Shape {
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
    const [system, prompt, answer] = (['system', 'prompt', 'answer'] as const).map((field) => {
      const column = map[field]
      if (column === undefined) return undefined
      const cell = locate(cells, column)
      if (!cell) throw new UnclearColumns(`There is no column ${quoted(String(column))} for the ${field}.`)
      return cell
    })
    if (prompt && prompt === answer) throw new UnclearColumns('The prompt and the answer are the same column.')

    const rest = cells.filter((cell) => cell !== system && cell !== prompt && cell !== answer)
    if (prompt && answer) return conversation(exchange(prompt, [], answer), [], system ?? findCell(rest, 'system'))

    const replaced = [
      ...(system ? ['system'] : []),
      ...(prompt ? ['prompt', 'instruction', 'input', 'context'] : []),
      ...(answer ? ['answer', 'rejected', 'label'] : []),
      ...(prompt || answer ? ['messages', 'conversations'] : []),
    ]
    const chosen = Object.entries({ system, prompt, answer }).flatMap(([column, cell]) =>
      cell ? [{ column, value: cell.value }] : [],
    )
    return detected([...rest.filter(({ column }) => !replaced.includes(meaningOf(column) ?? '')), ...chosen])
  }
}
