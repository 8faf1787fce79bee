/** Decodes Parquet, one row group at a time. It runs in a worker thread, which `parquet.ts` can terminate. */
import { parquetMetadataAsync, parquetReadObjects, parquetSchema } from 'hyparquet'
import { compressors } from 'hyparquet-compressors'
import { readRange } from '../../formats/files'

export interface ParquetMetadata {
  /** `isFloat32` marks a column of single-precision numbers. */
  columns: { name: string; isFloat32: boolean }[]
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
    if (rows) return { result: await parquetReadObjects({ file, metadata, compressors, ...rows }) }
    const columns = parquetSchema(metadata).children.map(({ element }) => ({
      name: String(element.name),
      isFloat32: element.type === 'FLOAT',
    }))
    const groups = metadata.row_groups.map((group) => ({
      rows: Number(group.num_rows),
      bytes: Number(group.total_byte_size),
    }))
    return { result: { columns, groups } }
  } catch (error) {
    return { failure: String((error as Error).message) }
  }
}
