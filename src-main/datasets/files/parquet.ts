/** Reads Parquet, one row group at a time. */
import { once } from 'node:events'
import { Worker } from 'node:worker_threads'
import { z } from 'zod'
import { WhetstoneError } from '../../contract/errors'
import { installedPath } from '../../formats/installation'
import { type Json, parseJson } from '../../formats/json'
import { attempt, RowProblem } from '../../formats/row-problem'
import { limits } from '../limits'
import type { BinaryReader, Cells, DataFile } from './format'
import type { Answer, ParquetMetadata, Request } from './parquet-groups'
import { checkColumns } from './table'

/**
 * Converts a decoded value to JSON. Parquet gives every object in a column the keys of all the others, with null
 * values, so null fields are dropped.
 */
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

const Features = z.object({ info: z.object({ features: z.record(z.string(), z.unknown()) }) })
const ClassLabel = z.object({ _type: z.literal('ClassLabel'), names: z.array(z.string()) })

/** A dataset of pictures from the hub stores each class as a number, and has their names in its metadata. */
function classNames(features = ''): Map<string, string[]> {
  const parsed = /"_type":\s*"Image"/.test(features) && attempt(() => parseJson(features, 'Its metadata'))
  const columns = Object.entries(Features.safeParse(parsed).data?.info.features ?? {})
  return new Map(
    columns.flatMap(([column, feature]) => {
      const names = ClassLabel.safeParse(feature).data?.names
      return names ? [[column, names]] : []
    }),
  )
}

function cellsOf(row: Record<string, unknown>, columns: string[], classes: Map<string, string[]>): Cells {
  return columns.map((column) => {
    const value = toJson(row[column], 1)
    if (typeof value === 'number' && classes.has(column)) return { column, value: classes.get(column)![value] ?? null }
    if (typeof value === 'string' && value.length > limits.rowCharacters)
      throw new RowProblem(`It is longer than ${limits.rowCharacters.toLocaleString('en')} characters.`)
    return { column, value }
  })
}

/** The timeout for decoding this many bytes, which is many times what the slowest codec needs. */
const timeoutSeconds = (bytes: number) => 5 + (bytes || 0) / 1e6

/** Decoded rows take many times the memory of stored ones, so a large row group is decoded in parts of this many. */
const PART_ROWS = 10_000

let idleThread: Worker | undefined

/**
 * Sends a request to the decoding thread, with a timeout of `seconds`. A damaged file can make hyparquet loop for ever
 * or allocate all the memory, and a thread can be terminated when that happens.
 */
async function callThread<Result>(
  { path, size, name }: DataFile,
  rows: Request['rows'],
  seconds: number,
  signal?: AbortSignal,
): Promise<Result> {
  const thread = idleThread ?? new Worker(installedPath('out', 'main', 'parquet.worker.js'), { execArgv: [] })
  idleThread = undefined
  thread.unref()
  const timeout = new AbortController()
  // The timeout counts timer ticks and not clock time, so that time spent in system sleep is ignored.
  const timer = setInterval(() => --seconds < 0 && timeout.abort(), 1000)
  let reply: Answer
  try {
    thread.postMessage({ path, size, rows } satisfies Request)
    ;[reply] = (await once(thread, 'message', {
      signal: AbortSignal.any([timeout.signal, ...(signal ? [signal] : [])]),
    })) as [Answer]
    idleThread = thread
  } catch (error) {
    await thread.terminate()
    signal?.throwIfAborted()
    reply = { failure: timeout.signal.aborted ? 'reading it does not end' : (error as Error).message }
  } finally {
    clearInterval(timer)
  }
  if ('result' in reply) return reply.result as Result
  const message = `${name} is cut off or damaged, or uses a part of Parquet that cannot be read (${reply.failure.slice(0, 100)}).`
  throw new WhetstoneError('unreadable_file', message, 'Download or write it again.')
}

export const reader: BinaryReader = {
  signature: 'PAR1',

  async *read(file, _, { signal, onBytes }) {
    const { name, size } = file
    const { columns, groups, isFlat, features } = await callThread<ParquetMetadata>(
      file,
      undefined,
      timeoutSeconds(size / 100),
      signal,
    )
    checkColumns(name, columns.length)
    const classes = classNames(features)

    let rowStart = 0
    for (const [index, group] of groups.entries()) {
      if (group.bytes > limits.groupBytes || group.rows > limits.groupRows) {
        const message = `${name} has a row group of over ${limits.groupBytes / 1e6} MB or ${limits.groupRows.toLocaleString('en')} rows.`
        throw new WhetstoneError('limit_exceeded', message, 'Write it again with a smaller `row_group_size`.')
      }
      const rowEnd = rowStart + group.rows
      const seconds = timeoutSeconds(group.bytes + 10 * (group.rows || 0) * columns.length)
      do {
        const end = isFlat ? Math.min(rowStart + PART_ROWS, rowEnd) : rowEnd
        const part = { rowStart, rowEnd: end, isLast: end === rowEnd }
        for (const row of await callThread<Record<string, unknown>[]>(file, part, seconds, signal))
          yield { cells: attempt(() => cellsOf(row, columns, classes)) }
        rowStart = end
        onBytes?.(Math.round((size * (index + 1 - (rowEnd - end) / (group.rows || 1))) / groups.length), size)
      } while (rowStart < rowEnd)
    }
  },
}
