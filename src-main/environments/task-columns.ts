import type { z } from 'zod'
import type { TaskRow } from '../contract/dataset'
import { plainName } from '../datasets/shapes/columns'
import { parseJson } from '../formats/json'
import { attempt, RowProblem } from '../formats/row-problem'

/** Returns a task's column, or undefined if it is blank. The name matches in any case, as dataset headers do. */
export function columnOf(task: TaskRow, name: string): unknown {
  const value = task[name] ?? Object.entries(task).find(([column]) => plainName(column) === plainName(name))?.[1]
  return value === '' || value === null ? undefined : value
}

/** Reads an environment's own columns of a task. A list may be JSON text, as in a CSV file. */
export function columnsOf<Shape extends z.ZodObject>(task: TaskRow, shape: Shape): z.output<Shape> {
  const entries = Object.entries(shape.shape as Record<string, z.ZodType>).map(([name, schema]): [string, unknown] => {
    const value = columnOf(task, name)
    const asGiven = schema.safeParse(value)
    const parsed =
      asGiven.success || typeof value !== 'string' ? asGiven : schema.safeParse(parseJson(value, `Its "${name}"`))
    if (parsed.success) return [name, parsed.data]
    throw new RowProblem(
      value === undefined ? `It has no "${name}".` : `Its "${name}" is not ${schema.description ?? 'valid'}.`,
    )
  })
  return Object.fromEntries(entries) as z.output<Shape>
}

/** Runs `read`, and returns the message of the `RowProblem` that it throws, if any. */
export function problemOf(read: () => unknown): string | undefined {
  const result = attempt(read)
  return result instanceof RowProblem ? result.message : undefined
}
