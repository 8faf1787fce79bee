/** Decodes Parquet, one row group at a time. It runs in a worker thread, which `parquet.ts` can terminate. */
import { parquetMetadataAsync, parquetReadObjects, parquetSchema } from 'hyparquet'
import { compressors } from 'hyparquet-compressors'
import { readRange } from '../../formats/files'
import { converterFor } from './parquet-values'

export interface ParquetMetadata {
  columns: string[]
  groups: { rows: number; bytes: number }[]
  /** True if no column holds lists or objects. Only then can part of a row group be decoded without the rest. */
  isFlat: boolean
  /** What the `datasets` library records of its columns, as JSON. */
  features: string | undefined
}

/** Asks for a range of rows, or for the file's metadata if `rows` is undefined. */
export interface Request {
  path: string
  size: number
  /** `isLast` is false if the next request will be for more of the same row group. */
  rows?: { rowStart: number; rowEnd: number; isLast: boolean }
}

export type Answer = { result: ParquetMetadata | Record<string, unknown>[] } | { failure: string }

/** The stored bytes of a row group that is being decoded in parts, and the start of the part that comes next. */
let kept: { path: string; rowStart: number; ranges: Map<string, ArrayBuffer> } | undefined

export async function handleRequest({ path, size, rows }: Request): Promise<Answer> {
  const ranges = kept?.path === path && kept.rowStart === rows?.rowStart ? kept.ranges : new Map<string, ArrayBuffer>()
  kept = rows && !rows.isLast ? { path, rowStart: rows.rowEnd, ranges } : undefined
  const slice = async (from: number, to = size) => {
    if (!(from >= 0 && to <= size)) throw new RangeError('a part lies outside the file')
    const range = `${from} ${to}`
    if (!ranges.has(range)) ranges.set(range, (await readRange(path, from, to - from)).buffer)
    return ranges.get(range)!
  }
  const file = { byteLength: size, slice }
  try {
    const metadata = await parquetMetadataAsync(file)
    const schema = parquetSchema(metadata)
    if (rows) {
      const convert = converterFor(schema)
      const { rowStart, rowEnd } = rows
      const stored = await parquetReadObjects({ file, metadata, compressors, utf8: false, rowStart, rowEnd })
      return { result: stored.map(convert) as Record<string, unknown>[] }
    }
    const columns = schema.children.map(({ element }) => String(element.name))
    const groups = metadata.row_groups.map((group) => ({
      rows: Number(group.num_rows),
      bytes: Number(group.total_byte_size),
    }))
    const isFlat = schema.children.every(
      ({ element, children }) => children.length === 0 && element.repetition_type !== 'REPEATED',
    )
    const features = metadata.key_value_metadata?.find(({ key }) => key === 'huggingface')?.value
    return { result: { columns, groups, isFlat, features } }
  } catch (error) {
    return { failure: String((error as Error).message) }
  }
}
