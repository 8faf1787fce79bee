/** Parquet, a row group at a time. */
import { once } from 'node:events'
import { Worker } from 'node:worker_threads'
import { WhetstoneError } from '../../contract/errors'
import { installedPath } from '../../formats/installation'
import type { Json } from '../../formats/json'
import { attempt, RowProblem } from '../../formats/row-problem'
import { limits } from '../limits'
import type { BinaryFormat, Cells, DataFile } from './format'
import type { Answer, Outline, Request } from './parquet-groups'
import { checkColumns } from './table'

/** Parquet gives every object of a column the keys of all the others, as nulls. They are dropped again. */
function toJson(value: unknown, depth: number): Json {
  if (depth > limits.nesting) throw new RowProblem(`It is nested more than ${limits.nesting} levels deep.`)
  if (value === undefined || value === null || Number.isNaN(value)) return null
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value)
  if (typeof value !== 'object') return value as Json
  if (value instanceof Date) return value.toJSON()?.replace(/T00:00:00\.000Z$|\.000(?=Z)/, '') ?? null
  if (Array.isArray(value) || ArrayBuffer.isView(value))
    return Array.from(value as unknown[], (item) => toJson(item, depth + 1))
  const entries = Object.entries(value).map(([key, item]) => [key, toJson(item, depth + 1)] as const)
  return Object.fromEntries(entries.filter(([, item]) => item !== null))
}

/** The shortest number that is the same in 32 bits, as it was before it was stored. */
function shortest(value: number): number {
  return (
    [6, 7, 8].map((digits) => Number(value.toPrecision(digits))).find((short) => Math.fround(short) === value) ?? value
  )
}

/** Seconds, which is many times what the slowest codec needs. */
const patienceFor = (bytes: number) => 5 + (bytes || 0) / 1e6

let idleThread: Worker | undefined

/** Some damage sends the library round a loop for ever, or has it ask for all the memory. A thread can be ended. */
async function ask<Result>(
  { path, size, name }: DataFile,
  rows: Request['rows'],
  seconds: number,
  signal?: AbortSignal,
): Promise<Result> {
  const thread = idleThread ?? new Worker(installedPath('out', 'main', 'parquet.worker.js'), { execArgv: [] })
  idleThread = undefined
  thread.unref()
  const stuck = new AbortController()
  // Counted in ticks, so that a computer's sleep does not count.
  const timer = setInterval(() => --seconds < 0 && stuck.abort(), 1000)
  let reply: Answer
  try {
    thread.postMessage({ path, size, rows } satisfies Request)
    ;[reply] = (await once(thread, 'message', {
      signal: AbortSignal.any([stuck.signal, ...(signal ? [signal] : [])]),
    })) as [Answer]
    idleThread = thread
  } catch (error) {
    await thread.terminate()
    signal?.throwIfAborted()
    reply = { failure: stuck.signal.aborted ? 'reading it does not end' : (error as Error).message }
  } finally {
    clearInterval(timer)
  }
  if ('result' in reply) return reply.result as Result
  const message = `${name} is cut off or damaged, or uses a part of Parquet that cannot be read (${reply.failure.slice(0, 100)}).`
  throw new WhetstoneError('unreadable_file', message, 'Download or write it again.')
}

export const parquet: BinaryFormat = {
  signature: 'PAR1',

  async *read(file, _, { signal, onBytes }) {
    const { name, size } = file
    const { columns, groups } = await ask<Outline>(file, undefined, patienceFor(size / 100), signal)
    checkColumns(name, columns.length)

    let rowStart = 0
    for (const [index, group] of groups.entries()) {
      if (group.bytes > limits.groupBytes || group.rows > limits.groupRows) {
        const message = `${name} has a row group of over ${limits.groupBytes / 1e6} MB or ${limits.groupRows.toLocaleString('en')} rows.`
        throw new WhetstoneError('limit_exceeded', message, 'Write it again with a smaller `row_group_size`.')
      }
      const rowEnd = rowStart + group.rows
      const seconds = patienceFor(group.bytes + 10 * (group.rows || 0) * columns.length)
      const rows = await ask<Record<string, unknown>[]>(file, { rowStart, rowEnd }, seconds, signal)
      for (const row of rows) {
        yield attempt((): Cells =>
          columns.map(({ name: column, isSingle }) => {
            const value = toJson(row[column], 1)
            if (typeof value === 'string' && value.length > limits.rowCharacters)
              throw new RowProblem(`It is longer than ${limits.rowCharacters.toLocaleString('en')} characters.`)
            return { column, value: isSingle && typeof value === 'number' ? shortest(value) : value }
          }),
        )
      }
      onBytes?.(Math.round((size * (index + 1)) / groups.length), size)
      rowStart = rowEnd
    }
  },
}
