/** The cells that each format yields, with the line and the text of each row. */
import { join } from 'node:path'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import writeExcelFile from 'write-excel-file/node'
import { readCells } from '../../../src-main/datasets/cells'
import { inspect } from '../../../src-main/datasets/inspect'
import { limits } from '../../../src-main/datasets/limits'
import { RowProblem } from '../../../src-main/formats/row-problem'
import { decodeText } from '../../../src-main/formats/text'
import { readerOf } from './reading'
import { scratchFiles } from './scratch'

const file = scratchFiles()
const read = readerOf(file)
const fixture = (name: string) => join(import.meta.dirname, '../../fixtures', name)

/** Gives each row as its line and then its values, or its text if it cannot be parsed. */
async function linesOf(path: string): Promise<unknown[][]> {
  const rows = []
  for await (const { cells, line, text } of readCells({ path }))
    rows.push([line, ...(cells instanceof RowProblem ? [text] : cells.map(({ value }) => value))])
  return rows
}

test.each(['\n', '\r\n', '\r'])('rows have the line that an editor shows, with %j as the line end', async (end) => {
  const saved = (name: string, ...lines: string[]) => linesOf(file(name, lines.join(end)))
  expect(await saved('a.csv', 'Title', '', 'q,a', '"é', 'b",c', '', '', 'Well, then?,No', 'd,"open', 'e,f')).toEqual([
    [4, 'é\nb', 'c'],
    [8, 'Well, then?,No'],
    [9, 'd,"open'],
    [10, 'e', 'f'],
  ])
  expect(await saved('a.jsonl', '', '{"q": "a"}', '', '{"q": "b', '{"q": "c"}')).toEqual([
    [2, 'a'],
    [4, '{"q": "b'],
    [5, 'c'],
  ])
  expect(await saved('a.json', '[', '{', '"q": "a"', '},', '', '{"q": b}, {"q": "c"}', ']')).toEqual([
    [2, 'a'],
    [6, '{"q": b}'],
    [undefined, 'c'],
  ])
})

test('an unclosed quotation mark costs one row, whatever is quoted after it', async () => {
  const cell = fc.string({ unit: fc.constantFrom(...'ab é,\n'), maxLength: 4 }).map((text) => `x${text}`)
  const written = (text: string) => (/[,\n]/.test(text) ? `"${text}"` : text)
  const property = fc.asyncProperty(
    fc.array(fc.tuple(cell, cell), { maxLength: 12 }),
    fc.nat(),
    async (rows, place) => {
      const at = place % (rows.length + 1)
      const lines = rows.map((row) => row.map(written).join()).toSpliced(at, 0, 'Why?,"Because')
      const found = await linesOf(file('open.csv', ['prompt,answer', ...lines].join('\n')))
      expect(found.map((row) => row.slice(1))).toEqual((rows as string[][]).toSpliced(at, 0, ['Why?,"Because']))
    },
  )
  await fc.assert(property, { seed: 5, numRuns: 60 })
})

test('an unclosed quotation mark costs one row when more follows it than a row may hold', async () => {
  const rows = `q,${'a'.repeat(limits.rowCharacters / 100)}\n`.repeat(104)
  const found = await linesOf(file('long.csv', `prompt,answer\nq,"open\n${rows}`))
  expect([found.length, found[0], found.at(-1)![0]]).toEqual([105, [2, 'q,"open'], 106])
})

test('a row may leave out a last column that is not needed', async () => {
  const text = 'prompt,answer,notes\na,b\nc,d,checked\ne\nf,g'
  expect(await read('short.csv', text)).toEqual([
    ['a', 'b'],
    ['c', 'd'],
    expect.stringMatching(/^3: "answer"/),
    ['f', 'g'],
  ])
  expect((await inspect({ path: file('short.csv') })).notes).toContainEqual(
    expect.stringContaining('The first is row 2'),
  )
})

test('every row of a merged range has its value, and a row that only adds height is blank', async () => {
  expect(await linesOf(fixture('faults/merged-instruction.xlsx'))).toEqual([
    [2, 'Translate to French.', 'cat', 'chat'],
    [3, 'Translate to French.', 'dog', 'chien'],
    [4, 'Translate to French.', 'bird', 'oiseau'],
  ])
  const tall = (value: string) => ({ value, rowSpan: 2 })
  const rows = [
    ['prompt', 'answer'],
    [tall('a'), tall('b')],
    [null, null],
    [null, 'c', 'beside the table'],
  ]
  expect(await linesOf(file('tall.xlsx', await writeExcelFile(rows).toBuffer()))).toEqual([
    [2, 'a', 'b'],
    [4, '', 'c', 'beside the table'],
  ])
})

test("Parquet's decimals, times and timestamps keep their spelling, however they are stored or nested", async () => {
  expect((await linesOf(fixture('faults/decimal-prices.parquet'))).map((row) => row[2])).toEqual(['19.90', '5.00'])
  expect((await linesOf(fixture('tables/spark.parquet')))[0]!.slice(1)).toEqual([
    '-0.50',
    70,
    '2024-02-29T18:30:05.123456Z',
  ])
  expect((await linesOf(fixture('tables/spelled.parquet')))[0]!.slice(1)).toEqual([
    ...['-0.50', '12345678901234567890.123456780', 70, '18446744073709551615', '09:05:00', '18:30:05.123456'],
    ...['2024-02-29T18:30:05.123456', '2024-02-29T18:30:05.123456789Z', '1969-12-31T23:59:59.500', 'café'],
    ['19.90', null],
    { at: '09:05:00', share: 0.1 },
    { saw: '5.00' },
    [[[10.5]]],
  ])
})

test("the keys beside a wrapper's rows are named", async () => {
  const path = file('wrapped.json', JSON.stringify({ system: 'Be brief.', data: [{ q: 'a', a: 'b' }] }))
  expect((await inspect({ path })).notes).toEqual([expect.stringContaining('not read: "system"')])
})

test.each(['grids/classic-packed.nc', 'grids/group-half.h5', 'grids/f4.npy'])('%s is named as a grid', async (name) => {
  await expect(linesOf(fixture(name))).rejects.toThrow('is gridded data')
})

test.each(['café', 'Größe', '£5', 'q,a\n¿Qué año?,½', '{"q":"ÉÉ","a":"b"}'])(
  'the short text %j decodes from each encoding',
  async (text) => {
    const marked = `\ufeff${text}`
    const saved = [text, marked].map((each) => Buffer.from(each))
    saved.push(Buffer.from(text, 'latin1'), Buffer.from(marked, 'utf16le'), Buffer.from(marked, 'utf16le').swap16())
    for (const bytes of saved) expect(await decodeText('short', bytes)).toBe(text)
  },
)
