/** Changes the answer in the cells of one row. */
import type { TaskColumns } from '../../contract/task'
import { isObject, type Json, parseJson } from '../../formats/json'
import { attempt, RowProblem } from '../../formats/row-problem'
import type { Cells } from '../files/format'
import { asList, looksLikeList } from '../shapes/columns'
import { isMessage } from '../shapes/messages'

/** Replaces `before` at the end of the last text in `value` that ends with it, so any reasoning in front of it stays. */
function replaceLast(value: Json, before: string, after: string): Json | undefined {
  if (typeof value === 'string') {
    const text = value.trimEnd()
    return text.endsWith(before) ? text.slice(0, text.length - before.length) + after : undefined
  }
  if (typeof value !== 'object' || value === null) return undefined
  for (const [key, item] of Object.entries(value).reverse()) {
    // An answer such as "assistant" must not be found in a message's role.
    const changed = /^(role|from|type|name)$/.test(key) ? undefined : replaceLast(item, before, after)
    if (changed !== undefined) return isObject(value) ? { ...value, [key]: changed } : value.with(Number(key), changed)
  }
  return undefined
}

/** A number, a truth value or an object stays one, if the new answer is written as one too. */
function asTypeOf(old: Json, answer: string): Json {
  const value = typeof old === 'string' ? answer : attempt(() => parseJson(answer, 'The answer'))
  if (value instanceof RowProblem || typeof value !== typeof old) return answer
  return typeof value === 'object' || JSON.stringify(value) === answer ? value : answer
}

/** Returns the cells with the answer `before` changed to `after`, or undefined if no one cell holds it. */
export function withAnswer(cells: Cells, columns: TaskColumns, before: string, after: string): Cells | undefined {
  const [name, ...others] = columns.answer ?? columns.prompt
  const at = cells.findIndex(({ column }) => column === name)
  if (at < 0 || others.length > 0) return undefined
  const { column, value: old } = cells[at]!
  const list = typeof old === 'string' && looksLikeList(old) ? attempt(() => asList(old, column)) : old
  const messages = list instanceof RowProblem || ![list].flat().some(isMessage) ? undefined : list

  let value: Json | undefined
  if (messages || !columns.answer) {
    value = replaceLast(messages ?? old, before.trim(), after)
    if (value !== undefined && typeof old === 'string') value = JSON.stringify(value)
  } else if (typeof old === 'string' && old.includes('</think>')) value = replaceLast(old, before.trim(), after)
  else value = asTypeOf(old, after)
  return value === undefined ? undefined : cells.with(at, { column, value })
}
