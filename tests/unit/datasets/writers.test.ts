import { readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import fc from 'fast-check'
import { asyncBufferFromFile, parquetMetadataAsync, parquetReadObjects } from 'hyparquet'
import { compressors } from 'hyparquet-compressors'
import { parquetWriteFile } from 'hyparquet-writer'
import { expect, test } from 'vitest'
import { SharedStrings } from '../../../src-main/datasets/files/shared-strings'
import { headerHints } from '../../../src-main/datasets/shapes/shapes'
import { WholeTable } from '../../../src-main/datasets/whole-table'
import { writerFor, writeTable } from '../../../src-main/datasets/writers/formats'
import { addColumns } from '../../../src-main/datasets/writers/parquet'
import { type TableRow, textOfValue } from '../../../src-main/datasets/writers/table'
import { scratchFiles } from './scratch'

const file = scratchFiles()
const fixture = (name: string) => fileURLToPath(new URL(`../../fixtures/tables/${name}`, import.meta.url))
const named = (...names: string[]) => names.map((name) => ({ name }))

async function read(path: string, sheet?: number) {
  const table = new WholeTable(path, headerHints({}), { sheet })
  const rows: TableRow[] = []
  for await (const { values } of table.rows()) rows.push(values)
  return { columns: table.columns, rows, texts: rows.map((row) => Array.from(row, textOfValue)) }
}

/** Copies a file to the format of `name`, and returns the copy's path. */
async function copy(path: string, name: string): Promise<string> {
  const { columns, rows } = await read(path)
  await writeTable(file(name), columns, rows)
  return file(name)
}

async function readParquet(path: string) {
  const buffer = await asyncBufferFromFile(path)
  const { schema } = await parquetMetadataAsync(buffer)
  return { schema: schema.slice(1), rows: await parquetReadObjects({ file: buffer, compressors }) }
}

test.each(['csv', 'tsv', 'xlsx', 'jsonl', 'json', 'parquet'])('any text comes back from %s', async (format) => {
  const unit = fc.constantFrom(...'a7 ,;\t\n"\'<&中😀\u2028\x01', '_x0041_', '007')
  const text = fc.string({ unit, maxLength: 8 }).map((rest) => `a${rest}`)
  const [rows] = fc.sample(fc.array(fc.tuple(text, text), { minLength: 200, maxLength: 200 }), { seed: 1, numRuns: 1 })
  await writeTable(file(`any.${format}`), named('prompt', 'answer'), rows!)
  expect((await read(file(`any.${format}`))).rows).toEqual(rows)
})

test('CSV starts with a byte-order mark, and escapes formulas but not signed numbers', async () => {
  const cells = ['=1+1', ' =A1', '@SUM(A1)', '+44 20 7946', '-2+3', '-5', '-1,200.50', '+3%', '-1e-7', '-', 'a;=1']
  const notes = await writeTable(
    file('formulas.csv'),
    named('=name'),
    cells.map((cell) => [cell]),
  )
  expect(readFileSync(file('formulas.csv'), 'utf8').split('\r\n')).toEqual([
    ...["\ufeff'=name", "'=1+1", "' =A1", "'@SUM(A1)", "'+44 20 7946", "'-2+3"],
    ...['-5', '"-1,200.50"', '+3%', '-1e-7', '-', '"a;=1"', ''],
  ])
  expect(notes).toEqual([expect.stringContaining('before 6 cells')])
})

test('a workbook holds a formula and a long id as text, and numbers as numbers', async () => {
  const rows = '{"text":"=1+1","id":12345678901234567890,"price":3.50,"done":true,"code":"007"}\n'
  const [row] = (await read(await copy(file('typed.jsonl', rows), 'typed.xlsx'))).rows
  expect(row).toMatchObject(['=1+1', '12345678901234567890', { value: 3.5 }, { value: true }, '007'])
})

test("a workbook's copy shows the same, and keeps its values and number formats", async () => {
  const original = await read(fixture('shown.xlsx'))
  expect(original.rows.flat().filter((value) => typeof value === 'object' && value !== null).length).toBeGreaterThan(3)
  expect(await read(await copy(fixture('shown.xlsx'), 'shown.xlsx'))).toEqual(original)
})

test("a table that passes Excel's limits is refused", async () => {
  const { checkSize } = await writerFor('large.xlsx')
  const size = { rows: 1_048_575, columns: 2, longest: { characters: 32_767, row: 9 } }
  checkSize!(size)
  expect(() => checkSize!({ ...size, rows: 1_048_576 })).toThrow('too many rows')
  await expect(writeTable(file('long.xlsx'), named('text'), [['x'.repeat(32_768)]])).rejects.toThrow(
    'Row 2 has a cell of 32,768 characters',
  )
})

test('JSON Lines keeps digits, nested values and missing keys, and a broken line stays in its place', async () => {
  const lines = [
    '{"text":"a","n":1.0,"id":12345678901234567890,"code":"1.0"}',
    '{"text": "cut',
    '{"text":"b","n":null,"late":{"2":[1.50],"1":true}}',
  ]
  const copied = readFileSync(await copy(file('late.jsonl', lines.join('\n')), 'copy.jsonl'), 'utf8')
  expect(copied).toBe(`${lines[0]}\n${JSON.stringify({ unreadable_row: lines[1] })}\n${lines[2]}\n`)
})

test('Parquet gives each column the type of its values', async () => {
  const lines = '{"n":1,"x":1.0,"ok":true,"mixed":1,"tags":["a"]}\n{"n":9007199254740993,"x":2,"mixed":"b"}\n'
  expect((await readParquet(await copy(file('kinds.jsonl', lines), 'kinds.parquet'))).rows).toEqual([
    { n: 1n, x: 1, ok: true, mixed: '1', tags: ['a'] },
    { n: 9007199254740993n, x: 2, ok: null, mixed: 'b', tags: null },
  ])
})

test.each(['types', 'spelled', 'tools', 'spark'])('adding a column to %s.parquet changes no other', async (name) => {
  const [source, path] = [fixture(`${name}.parquet`), file(`${name}.parquet`)]
  const original = await readParquet(source)
  const added = original.rows.map((_, at) => [`row ${at}`])
  await addColumns(source, path, named('added'), added)
  const copied = await readParquet(path)
  // An integer's width is declared in the older of the two ways alone.
  const declared = original.schema.map((each) =>
    each.logical_type?.type === 'INTEGER' ? { ...each, logical_type: undefined } : each,
  )
  expect(copied.schema.slice(0, -1)).toEqual(declared)
  expect(copied.rows).toEqual(original.rows.map((row, at) => ({ ...row, added: `row ${at}` })))
})

test('a large row group and a large table of shared strings are read whole, and in order', async () => {
  const data = Array.from({ length: 10_500 }, (_, at) => `Row ${at}`)
  parquetWriteFile({
    filename: file('large.parquet'),
    columnData: [{ name: 'text', data }],
    rowGroupSize: 20_000,
    pageSize: 30_000,
  })
  expect((await read(file('large.parquet'))).rows.flat()).toEqual(data)

  using strings = new SharedStrings()
  const texts = data.map((text, at) => (at % 7 === 0 ? '' : `${text} 😀`.repeat(30)))
  for (const text of texts) strings.add(text)
  expect(texts.every((text, at) => strings.at(at) === text)).toBe(true)
  expect(strings.at(texts.length)).toBeUndefined()
})

test('repeated and empty headers stay in CSV, and become keys of their own in JSON', async () => {
  const path = file('headers.csv', 'text,note,,note,note_2,\nHello there,a,b,c,d,e\n')
  expect(readFileSync(await copy(path, 'headers-copy.csv'), 'utf8')).toBe(
    '\ufefftext,note,,note,note_2,\r\nHello there,a,b,c,d,e\r\n',
  )
  expect(readFileSync(await copy(path, 'headers.jsonl'), 'utf8')).toBe(
    '{"text":"Hello there","note":"a","3":"b","note_3":"c","note_2":"d","6":"e"}\n',
  )
})

test('blank, short and overflowing rows of a table keep their places and their text', async () => {
  const path = file('rough.csv', 'id,text\n1,One\n,\n\n3\n4,Four, and more\nid,text\n,\n\n')
  const rows = [
    ['1', 'One'],
    ['', ''],
    ['3', ''],
    ['4', 'Four, and more'],
    ['id', 'text'],
  ]
  expect((await read(path)).texts).toEqual(rows)
  expect((await read(await copy(path, 'rough.xlsx'))).texts).toEqual(rows)
})

test.each(['lines.csv', 'lines.txt'])('an empty line of %s, which has one column, is a row', async (name) => {
  expect((await read(file(name, 'text\nOne, two\n\nThree\n\n'))).texts).toEqual([['One, two'], [''], ['Three']])
})

test('a name that stands for no format is refused', async () => {
  await expect(writeTable(file('rows.xls'), [], [])).rejects.toMatchObject({ code: 'bad_request' })
})
