/** Writes Parquet one row group at a time, or adds columns to a Parquet file and leaves its own columns as they are. */
import { createReadStream, createWriteStream } from 'node:fs'
import { appendFile, stat, writeFile } from 'node:fs/promises'
import { pipeline } from 'node:stream/promises'
import { parquetMetadataAsync } from 'hyparquet'
import { ByteWriter, ParquetWriter, type SchemaElement } from 'hyparquet-writer'
import { writeMetadata } from 'hyparquet-writer/src/metadata.js'
import { readRange } from '../../formats/files'
import {
  asKeys,
  type ColumnType,
  digitsOf,
  type TableColumn,
  type TableRow,
  type TableRows,
  type TableValue,
  type TableWriter,
  textOfValue,
  truthOf,
} from './table'

/** The writer takes its types from an older release of the reader, so what is read is cast to them. */
type RowGroup = ParquetWriter['row_groups'][number]

const SIGNATURE = 'PAR1'
/** A row group is held in memory, so it ends at whichever of these it reaches first. */
const GROUP = { rows: 5000, characters: 4_000_000 }

const storage: Record<ColumnType, { element: Partial<SchemaElement>; store: (value: TableValue) => unknown }> = {
  text: { element: { type: 'BYTE_ARRAY', converted_type: 'UTF8' }, store: textOfValue },
  json: { element: { type: 'BYTE_ARRAY', converted_type: 'JSON' }, store: textOfValue },
  boolean: { element: { type: 'BOOLEAN' }, store: truthOf },
  integer: { element: { type: 'INT64' }, store: (value) => BigInt(digitsOf(value)!) },
  number: { element: { type: 'DOUBLE' }, store: (value) => Number(digitsOf(value) ?? value) },
}

/** Appends row groups to a file that has `offset` bytes so far, and then its footer. */
class GroupWriter {
  readonly elements: SchemaElement[]
  private readonly bytes = new ByteWriter()
  private readonly encoder: ParquetWriter
  private held: unknown[][]
  rows = 0
  characters = 0

  constructor(
    private readonly path: string,
    private readonly columns: TableColumn[],
    offset: number,
  ) {
    const elementOf = (name: string, type: ColumnType): SchemaElement => ({
      name,
      repetition_type: 'OPTIONAL',
      ...storage[type].element,
    })
    this.elements = columns.map(({ name, type = 'text' }) => elementOf(name, type))
    // JSON is encoded as text, since the library would print it again and round its numbers.
    const encoded = columns.map(({ name, type = 'text' }) => elementOf(name, type === 'json' ? 'text' : type))
    const schema = [{ name: 'root', num_children: columns.length }, ...encoded]
    this.encoder = new ParquetWriter({ writer: this.bytes, schema, statistics: false })
    // This drops the signature that the encoder starts with, which the file has already.
    Object.assign(this.bytes, { index: 0, offset })
    this.held = columns.map(() => [])
  }

  add(row: TableRow): void {
    for (const [at, { type = 'text' }] of this.columns.entries()) {
      const stored = row[at] === undefined || row[at] === null ? null : storage[type].store(row[at])
      this.characters += typeof stored === 'string' ? stored.length : 8
      this.held[at]!.push(stored)
    }
    this.rows++
  }

  /** Writes the rows that were added, of which there is at least one, as a row group. */
  async endGroup(): Promise<RowGroup> {
    const columnData = this.columns.map(({ name }, at) => ({ name, data: this.held[at]!, offsetIndex: false }))
    await this.encoder.write({ columnData, rowGroupSize: this.rows })
    ;[this.held, this.rows, this.characters] = [this.columns.map(() => []), 0, 0]
    await this.flush()
    return this.encoder.row_groups.at(-1)!
  }

  async end(schema: SchemaElement[], row_groups: RowGroup[], more: object = {}): Promise<void> {
    const num_rows = row_groups.reduce((sum, group) => sum + group.num_rows, 0n)
    const metadata = { version: 2, created_by: 'Whetstone', metadata_length: 0, ...more, schema, num_rows, row_groups }
    writeMetadata(this.bytes, metadata)
    this.bytes.appendBytes(Buffer.from(SIGNATURE))
    await this.flush()
  }

  private async flush(): Promise<void> {
    await appendFile(this.path, this.bytes.getBytes())
    this.bytes.index = 0
  }
}

export const writer: TableWriter = {
  async write(path, columns, rows) {
    const { keys, notes } = asKeys(columns)
    await writeFile(path, SIGNATURE)
    const named = columns.map(({ type }, at) => ({ name: keys[at]!, type }))
    const [file, groups] = [new GroupWriter(path, named, SIGNATURE.length), [] as RowGroup[]]
    for await (const row of rows) {
      file.add(row)
      if (file.rows === GROUP.rows || file.characters > GROUP.characters) groups.push(await file.endGroup())
    }
    if (file.rows > 0) groups.push(await file.endGroup())
    await file.end([{ name: 'root', num_children: columns.length }, ...file.elements], groups)
    return notes
  },
}

/** Statistics are optional, and those that were read have been converted and could not all be written back exactly. */
const withoutStatistics = ({ file_offset, meta_data }: RowGroup['columns'][number]) => ({
  file_offset,
  meta_data: { ...meta_data!, statistics: undefined, size_statistics: undefined, geospatial_statistics: undefined },
})

/**
 * The library writes an integer's width as the wrong Thrift type, and Arrow then refuses the file. The older way to
 * declare such a column says the same.
 */
function writable(element: SchemaElement): SchemaElement {
  const { logical_type: logical, ...rest } = element
  if (logical?.type !== 'INTEGER') return element
  return { ...rest, converted_type: `${logical.isSigned ? 'INT' : 'UINT'}_${logical.bitWidth as 8 | 16 | 32 | 64}` }
}

/**
 * Copies the Parquet file `source` to `path` with more columns, whose names must be new. `rows` holds their values, for
 * each row of the source. The source's pages are copied byte for byte, so every type and value stays exactly as it was.
 */
export async function addColumns(source: string, path: string, columns: TableColumn[], rows: TableRows): Promise<void> {
  const { size } = await stat(source)
  const slice = async (from: number, to = size) => (await readRange(source, from, to - from)).buffer
  const metadata = await parquetMetadataAsync({ byteLength: size, slice }, { geoparquet: false })
  // The footer is the metadata, four bytes for its length, and the signature.
  const bodyBytes = size - metadata.metadata_length - 4 - SIGNATURE.length
  await pipeline(createReadStream(source, { end: bodyBytes - 1 }), createWriteStream(path))

  const [file, groups] = [new GroupWriter(path, columns, bodyBytes), [] as RowGroup[]]
  const own = (metadata.row_groups as RowGroup[]).filter(({ num_rows }) => num_rows > 0n)
  for await (const row of rows) {
    file.add(row)
    const group = own[groups.length]
    if (!group) throw new RangeError(`There are more rows than ${source} has.`)
    if (file.rows < group.num_rows) continue
    const added = await file.endGroup()
    groups.push({
      columns: [...group.columns.map(withoutStatistics), ...added.columns],
      num_rows: group.num_rows,
      total_byte_size: group.total_byte_size + added.total_byte_size,
    })
  }
  if (groups.length < own.length) throw new RangeError(`There are fewer rows than ${source} has.`)

  const [root, ...elements] = (metadata.schema as SchemaElement[]).map(writable) as [SchemaElement, ...SchemaElement[]]
  await file.end(
    [{ ...root, num_children: root.num_children! + columns.length }, ...elements, ...file.elements],
    groups,
    {
      // Readers work around the faults of old writers by this name.
      created_by: metadata.created_by,
      // Arrow's and Spark's copies of the schema would lack the new columns. The notes of pandas name its index.
      key_value_metadata: metadata.key_value_metadata?.filter(({ key }) => key === 'pandas' || key === 'geo'),
    },
  )
}
