/** Decodes Parquet, one row group at a time. It runs in a worker thread, which `parquet.ts` can terminate. */
import { parquetMetadataAsync, parquetReadObjects, parquetSchema } from 'hyparquet'
import { compressors } from 'hyparquet-compressors'
import { readRange } from '../../formats/files'
import { converterFor } from './parquet-values'

export interface ParquetMetadata {
  columns: string[]
  groups: { rows: number; bytes: number }[]
}

/** Asks for a range of rows, or for the file's metadata if `rows` is undefined. */
export interface Request {
  path: string
  size: number
  rows?: { rowStart: number; rowEnd: number }
}

export type Answer = { result: ParquetMetadata | Record<string, unknown>[] } | { failure: string }

export async function handleRequest({ path, size, rows }: Request): Promise<Answer> {
  const slice = async (from: number, to = size) => {
    if (!(from >= 0 && to <= size)) throw new RangeError('a part lies outside the file')
    return (await readRange(path, from, to - from)).buffer
  }
  const file = { byteLength: size, slice }
  try {
    const metadata = await parquetMetadataAsync(file)
    const schema = parquetSchema(metadata)
    if (rows) {
      const convert = converterFor(schema)
      const stored = await parquetReadObjects({ file, metadata, compressors, utf8: false, ...rows })
      return { result: stored.map(convert) as Record<string, unknown>[] }
    }
    const columns = schema.children.map(({ element }) => String(element.name))
    const groups = metadata.row_groups.map((group) => ({
      rows: Number(group.num_rows),
      bytes: Number(group.total_byte_size),
    }))
    return { result: { columns, groups } }
  } catch (error) {
    return { failure: String((error as Error).message) }
  }
}
