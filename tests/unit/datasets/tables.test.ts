/** Workbooks, Parquet, and several files at once. `tests/fixtures/scripts/make_tables.py` made the fixtures. */
import { mkdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { parse } from 'csv-parse/sync'
import { stringify } from 'csv-stringify/sync'
import fc from 'fast-check'
import { parquetWriteBuffer } from 'hyparquet-writer'
import { expect, test } from 'vitest'
import writeExcelFile from 'write-excel-file/node'
import { WhetstoneError } from '../../../src-main/contract/errors'
import { listColumns } from '../../../src-main/datasets/columns'
import { inspect, saveRejected } from '../../../src-main/datasets/inspect'
import { limits } from '../../../src-main/datasets/limits'
import { jsonLines, readerOf } from './reading'
import { scratchFiles } from './scratch'

const file = scratchFiles()
const read = readerOf(file)
const table = (name: string) => join(import.meta.dirname, '../../fixtures/tables', name)

const objectsOf = (rows: string[][]) => rows.map(([prompt, answer]) => ({ prompt, answer }))
const writers: Record<string, (rows: string[][]) => string | Uint8Array | Promise<Uint8Array>> = {
  csv: (rows) => stringify([['prompt', 'answer'], ...rows]),
  json: (rows) => JSON.stringify(objectsOf(rows)),
  'jsonl.gz': (rows) => gzipSync(jsonLines(objectsOf(rows))),
  xlsx: (rows) => writeExcelFile([['prompt', 'answer'], ...rows]).toBuffer(),
  parquet: (rows) => {
    const columnData = ['prompt', 'answer'].map((name, at) => ({
      name,
      data: rows.map((row) => row[at]),
      type: 'STRING' as const,
    }))
    return new Uint8Array(parquetWriteBuffer({ columnData, rowGroupSize: 3 }))
  },
}

test('any rows read back the same from every format', async () => {
  const piece = fc.constantFrom(...'ab ,;\t"\'\\\n<&=é語😀', '00', '1e3', 'NaN', 'null', 'TRUE', '\ufeff')
  const text = fc.string({ unit: piece, maxLength: 8 }).filter((text) => text.trim() !== '')
  const property = fc.asyncProperty(fc.array(fc.tuple(text, text), { minLength: 1, maxLength: 7 }), async (rows) => {
    for (const [extension, write] of Object.entries(writers))
      expect(await read(`any.${extension}`, await write(rows)), extension).toEqual(rows)
  })
  await fc.assert(property, { seed: 3, numRuns: 50 })
})

test.each(['xlsx', 'parquet', 'jsonl.gz'])(
  'a damaged %s file gives rows or a coded error, and a cut one an error',
  async (extension) => {
    const whole = Buffer.from(
      await writers[extension]!(Array.from({ length: 8 }, (_, index) => [`q${index}`, `a${index}`])),
    )
    const property = fc.asyncProperty(fc.nat(whole.length - 1), fc.nat(255), async (at, byte) => {
      const result = await read(`damaged.${extension}`, Buffer.from(whole).fill(byte, at, at + 1)).catch(
        (error) => error,
      )
      if (!Array.isArray(result)) expect(result).toBeInstanceOf(WhetstoneError)
      await expect(read(`cut.${extension}`, whole.subarray(0, Math.max(4, at)))).rejects.toMatchObject({
        code: 'unreadable_file',
      })
    })
    await fc.assert(property, { seed: 4, numRuns: 200 })
  },
)

test('cells are read as they are shown, from the one sheet that has examples', async () => {
  const rows = await read('shown.xlsx', readFileSync(table('shown.xlsx')))
  expect(rows.map((row) => (Array.isArray(row) ? row[1] : row))).toEqual([
    ...[
      '00000',
      '12.5%',
      '$1,234.50',
      '0.3',
      '123456789012345',
      '2024-02-29',
      '29 Feb 2024 18:30',
      'TRUE',
      'two\nlines _x0041_',
      'half bold',
      '42',
    ],
    '12: "Answer" holds the error #N/A.',
  ])
  expect((await inspect({ path: table('shown.xlsx') })).notes).toEqual([
    'The rows of shown.xlsx come from its sheet "Examples", and not from "Notes".',
    'The hidden sheets of shown.xlsx are not read: "Old".',
    'What stands above the table in shown.xlsx is not read: row 2, "Answers for the desk".',
  ])
})

test('where two sheets could be meant, it asks', async () => {
  const path = table('two-sheets.xlsx')
  await expect(inspect({ path })).rejects.toMatchObject({
    message: expect.stringContaining('"Train", "Test"'),
    hint: expect.stringContaining('--sheet'),
  })
  expect(await listColumns({ path })).toEqual({ sheets: ['Train', 'Test'], columns: [] })
  expect(await inspect({ path, sheet: 'train' })).toMatchObject({
    usable: 1,
    rejected: [{ row: 2, reason: expect.stringContaining('not been calculated') }],
  })
  expect((await inspect({ path, sheet: 2 })).preview).toMatchObject([{ messages: [{}, { content: 'b' }] }])
})

test("Parquet's null keys are no part of a tool or of its call, and its numbers and dates are as they were", async () => {
  const [, { tools, messages }] = (await inspect({ path: table('tools.parquet') })).preview
  expect(tools[0].function.parameters.properties).toEqual({ item: { type: 'string' } })
  expect(messages[1]).toEqual({
    role: 'assistant',
    content: '',
    tool_calls: [{ type: 'function', function: { name: 'price', arguments: { item: 'x' } } }],
  })
  const map = { prompt: ['long', 'blank', 'single'], answer: 'day' }
  expect(await read('types.parquet', readFileSync(table('types.parquet')), map)).toEqual([
    ['4611686018427387904\n\n0.1', '2024-02-29'],
  ])
})

test.each<[string, string | Buffer]>([
  ['columns.json', '{"prompt": {"0": "q", "1": "r"}, "answer": {"0": "a", "1": "b"}}'],
  ['lists.json', '{"prompt": ["q", "r"], "answer": ["a", "b"]}'],
  ['split.json', '{"columns": ["prompt", "answer"], "index": [0, 1], "data": [["q", "a"], ["r", "b"]]}'],
  ['carets.csv', 'prompt^answer\nq^a\nr^b'],
  ['bars.csv', 'prompt||answer\nq||a\nr||b'],
])('%s is a table', async (name, content) => {
  expect(await read(name, content)).toEqual([
    ['q', 'a'],
    ['r', 'b'],
  ])
})

test('a wrapper that is longer than a row may be is read row by row', async () => {
  const data = Array.from({ length: 5 }, () => ({ prompt: 'q', answer: 'a'.repeat(limits.rowCharacters / 4) }))
  expect(await inspect({ path: file('wrapped.json', JSON.stringify({ version: 1.1, data, total: 5 })) })).toMatchObject(
    { usable: 5, duplicates: 4 },
  )
})

test('messages that pandas wrote into a CSV cell are read', async () => {
  expect(await read('pandas.csv', readFileSync(table('pandas.csv')))).toEqual([['It\'s "q"\n\x1b', 'a\\n’']])
})

test('a title stands above a header of unknown names, and two bare columns are a prompt and its answer', async () => {
  expect(await read('title.csv', 'Export\n\nKunde;Antwort\nq;a\nr;b', { prompt: 1, answer: 2 })).toEqual([
    ['q', 'a'],
    ['r', 'b'],
  ])
  expect(await inspect({ path: file('bare.tsv', 'How many?\t2,125\nAnd now?\t3') })).toMatchObject({
    usable: 2,
    notes: [expect.stringContaining('no header')],
  })
})

test('Windows-1252 is read and said, however late it shows, and other encodings are refused', async () => {
  const text = (filler: number, last: string) =>
    Buffer.from(`prompt,answer\n${'x'.repeat(filler)},a\n${last}`, 'latin1')
  // The second length of filler puts the first accented letter in the last byte of a chunk.
  for (const filler of [1, 2 ** 18 - 21, 700_000]) {
    expect((await read('western.csv', text(filler, 'caf\xe9,\x805 \x93ok\x94'))).at(-1)).toEqual(['café', '€5 “ok”'])
  }
  expect((await inspect({ path: file('western.csv') })).notes).toEqual([expect.stringContaining('Windows-1252')])
  await expect(read('other.csv', text(1, '\x82\xb1\x82\xf1\x81\x42,a'))).rejects.toThrow(
    'Line 3 of other.csv is not valid UTF-8',
  )
  for (const other of ['\xcf\xf0\xe8\xe2\xe5\xf2,\xe4\xe0', '\xd4\xcb\xb7\xd1,a', 'caf\xc3\xa9,caf\xe9']) {
    await expect(read('other.csv', text(1, other))).rejects.toThrow('other.csv is not valid UTF-8')
  }
})

test("a folder's files are read in order, without its notes or its test split, and a row is named with its file", async () => {
  mkdirSync(file('set/more'), { recursive: true })
  const files = {
    'train-10.csv': 'q,a\nten,x\nblank,',
    'train-9.jsonl': '{"q":"nine","a":"x"}',
    'more/train.csv': '',
    'test.csv': 'q,a\nheld,x',
    'README.md': 'About',
  }
  for (const [name, content] of Object.entries(files)) file(`set/${name}`, content)
  const { preview, rejected, notes } = await inspect({
    path: file('set'),
    more_data: [file('extra.csv', 'q,a\nnine,x\nlast,x')],
    clean: ['duplicates'],
  })
  expect(preview.map(({ messages }) => messages[0].content)).toEqual(['nine', 'ten', 'last'])
  expect(rejected).toMatchObject([
    { file: 'train-10.csv', row: 2 },
    { file: 'extra.csv', row: 1, reason: 'It repeats row 1 of train-9.jsonl.' },
  ])
  expect(notes.join()).toMatch(/not read: test.csv.*train.csv is empty/)
})

test('a formula in a rejected row stays text when it is saved', async () => {
  const path = file('=cmd.csv', '=HYPERLINK("x"),prompt,answer\n@SUM(1),q,\n1,q,a')
  expect(await saveRejected({ path }, file('rejected.csv'))).toBe(1)
  expect(parse(readFileSync(file('rejected.csv')), { bom: true })).toEqual([
    ['file', 'row', 'reason', 'content', 'line'],
    ["'=cmd.csv", '1', 'The answer, "answer", is empty.', '\'=HYPERLINK("x"): @SUM(1)\nprompt: q\nanswer: ', '2'],
  ])
})
