/** Sheets of texts and their labels, under names that say nothing. */
import { stringify } from 'csv-stringify/sync'
import { describe, expect, test } from 'vitest'
import type { Reading } from '../../../src-main/contract/dataset'
import { inspect } from '../../../src-main/datasets/inspect'
import type { RowSource } from '../../../src-main/datasets/survey'
import { jsonLines } from './reading'
import { scratchFiles } from './scratch'

const file = scratchFiles()
const teams = ['Karten', 'Zahlung', 'Konto']
const sentence = (row: number) => `Wo bleibt die Antwort auf Frage ${row}?`
const values = {
  text: sentence,
  reply: (row: number) => `Wir haben uns um den Fall ${row} gekümmert.`,
  heading: (row: number) => `Frage Nummer ${row}`,
  label: (row: number) => teams[row % 3]!,
  other: (row: number) => ['hoch', 'tief'][row % 2]!,
  request: (row: number) => ['Erzähle einen Witz.', 'Schreibe ein kurzes Gedicht.'][row % 2]!,
  code: (row: number) => row % 20,
  digit: (row: number) => row % 3,
  bit: (row: number) => row % 2,
  truth: (row: number) => row % 2 === 0,
  id: (row: number) => `T-${1000 + row}`,
  date: (row: number) => `2024-01-0${1 + (row % 2)}`,
  extracted: (row: number) => JSON.stringify({ thema: 'Antwort', nummer: row }),
  facts: (row: number) => JSON.stringify({ quelle: 'Archiv', nummer: row }),
  person: (row: number) => `Kim ${'abcdefghijkl'[row]}`,
}
type Columns = Record<string, keyof typeof values>

const rowsOf = (columns: Columns, length = 12) =>
  Array.from({ length }, (_, row) =>
    Object.fromEntries(Object.entries(columns).map(([name, kind]) => [name, values[kind](row)])),
  )
const csv = (columns: Columns, length?: number, header = true) =>
  stringify(rowsOf(columns, length), { header, cast: { boolean: String } })
const sheet = (columns: Columns, reading: Partial<RowSource> = {}) =>
  inspect({ path: file('sheet.csv', csv(columns)), ...reading })
const firstOf = ({ preview }) => preview[0].messages?.map(({ content }) => content)

describe('a sheet is read as texts and labels, with no question', () => {
  test.each<[Columns, string]>([
    [{ text: 'text', category: 'label' }, 'Karten'],
    [{ label: 'label', sentence: 'text' }, 'Karten'],
    [{ Betreff: 'text', Abteilung: 'label' }, 'Karten'],
    [{ Abteilung: 'label', text: 'text' }, 'Karten'],
    [{ Nr: 'id', Datum: 'date', Kunde: 'person', Inhalt: 'text', Abteilung: 'label' }, 'Karten'],
    [{ prompt: 'text', label: 'bit' }, '0'],
    [{ question: 'text', topic: 'label' }, 'Karten'],
    [{ text: 'text', target: 'digit' }, '0'],
    [{ review: 'text', stars: 'digit' }, '0'],
    [{ mail: 'text', spam: 'truth' }, 'true'],
    [{ message: 'text', status: 'label' }, 'Karten'],
    [{ message: 'text', status: 'other', team: 'label' }, 'Karten'],
    [{ text: 'text', label: 'digit', label_text: 'label' }, 'Karten'],
  ])('%j', async (columns, label) => {
    for (const path of [file('a.csv', csv(columns)), file('a.jsonl', jsonLines(rowsOf(columns)))]) {
      const found = await inspect({ path })
      expect(found).toMatchObject({ kind: 'chat', usable: 12, questions: [], task: { kind: 'labels' } })
      expect(firstOf(found)).toEqual([sentence(0), label])
      expect(String(rowsOf(columns)[0]![found.task!.column!])).toBe(label)
    }
  })

  test.each<Columns>([
    { a: 'text', b: 'label' },
    { a: 'label', b: 'text' },
    { a: 'id', b: 'label', c: 'text' },
  ])('with no header: %j', async (columns) => {
    const found = await inspect({ path: file('bare.csv', csv(columns, 12, false)) })
    expect([found.usable, ...firstOf(found)]).toEqual([12, sentence(0), 'Karten'])
  })

  test.each<Columns>([
    { Betreff: 'heading', Inhalt: 'text', Abteilung: 'label' },
    { subject: 'heading', text: 'text', label: 'label' },
    { text: 'text', title: 'heading', Abteilung: 'label' },
    { premise: 'heading', hypothesis: 'text', label: 'label' },
  ])('with a prompt in two parts: %j', async (columns) => {
    expect(firstOf(await sheet(columns))).toEqual([`${values.heading(0)}\n\n${sentence(0)}`, 'Karten'])
  })

  test('when it is sorted, and its first thousand rows have one label', async () => {
    const rows = Array.from({ length: 1100 }, (_, row) => ({ Satz: sentence(row), Art: row < 1050 ? 'gut' : 'mies' }))
    const { task } = await inspect({ path: file('sorted.jsonl', jsonLines(rows)) })
    expect(task!.labels!.map(({ rows }) => rows)).toEqual([1050, 50])
  })

  test('when only its labels are mapped', async () => {
    const found = await sheet({ Inhalt: 'text', Team: 'label', Eile: 'other' }, { map: { answer: 'Eile' } })
    expect([found.questions, firstOf(found)]).toEqual([[], [sentence(0), 'hoch']])
  })
})

test.each(['text', 'Inhalt'])(
  'two columns of labels beside %s are asked about, and each answer settles it',
  async (name) => {
    const columns: Columns = { [name]: 'text', Team: 'label', rating: 'bit' }
    const { questions } = await sheet(columns)
    expect(questions).toMatchObject([{ text: expect.stringContaining('"Team" or "rating"') }])
    const settled = []
    for (const { reading } of questions[0]!.answers) settled.push(await sheet(columns, reading as Reading))
    expect(settled.flatMap(({ questions }) => questions)).toEqual([])
    expect(settled.map((found) => firstOf(found)?.[1])).toEqual([
      'Karten',
      '0',
      ...(name === 'text' ? [undefined] : []),
    ])
  },
)

test.each<Columns>([
  { sentence: 'text', parsed: 'extracted' },
  { id: 'id', Ergebnis: 'extracted', text: 'text' },
  { text: 'text', output: 'facts' },
])('a sheet of texts and JSON is read as that task, whether the JSON is text or nested: %j', async (columns) => {
  const nested = rowsOf(columns).map((row) =>
    Object.fromEntries(
      Object.entries(row).map(([name, value]) => [name, /^{/.test(`${value}`) ? JSON.parse(`${value}`) : value]),
    ),
  )
  for (const path of [file('a.csv', csv(columns)), file('a.jsonl', jsonLines(nested))]) {
    const found = await inspect({ path })
    expect(found).toMatchObject({ kind: 'chat', usable: 12, questions: [], task: { kind: 'json' } })
    expect([firstOf(found)[0], JSON.parse(firstOf(found)[1]).nummer]).toEqual([sentence(0), 0])
  }
})

test.each<Columns>([
  { text: 'text', meta: 'extracted' },
  { text: 'text', info: 'facts' },
])('JSON that may only describe a document is asked about: %j', async (columns) => {
  expect(await sheet(columns)).toMatchObject({ kind: 'text', questions: [{ may_be: 'answer' }] })
})

test.each(['Kunde Team', 'user assistant'])('the speakers %s of a chat log are not labels', async (speakers) => {
  const rows = Array.from({ length: 12 }, (_, row) => ({
    ...(speakers === 'Kunde Team' && { Fall: Math.floor(row / 3) }),
    Wer: speakers.split(' ')[(row % 3) % 2],
    Nachricht: sentence(row),
  }))
  await expect(inspect({ path: file('log.jsonl', jsonLines(rows)) })).rejects.toThrow('It is not clear how to read')
})

test('a few repeated requests are not the labels of their replies', async () => {
  const bare = await inspect({ path: file('bare.csv', csv({ a: 'request', b: 'reply' }, 12, false)) })
  expect(firstOf(bare)).toEqual([values.request(0), values.reply(0)])
  await expect(sheet({ prompt: 'request', poem: 'reply' })).rejects.toThrow('It is not clear how to read')
  await expect(sheet({ style: 'label', output: 'reply' })).rejects.toThrow('It is not clear how to read')
  expect(firstOf(await sheet({ response: 'reply', topic: 'label' }))).toEqual([values.reply(0), 'Karten'])
})

test('twenty numbered classes are read from a column that is named as the answer', async () => {
  const found = await inspect({ path: file('news.csv', csv({ text: 'text', target: 'code' }, 100)) })
  expect([found.questions, firstOf(found)]).toEqual([[], [sentence(0), '0']])
})

test('a request, its reply and a category are not joined into a prompt', async () => {
  await expect(sheet({ Kunde: 'text', Wir: 'reply', Art: 'label' })).rejects.toThrow('It is not clear how to read')
})

test.each<[Columns, Partial<RowSource>, string]>([
  [{ prompt: 'text', completion: 'reply', label: 'bit' }, {}, 'labelled'],
  [{ text: 'text', source: 'label' }, {}, 'text'],
  [{ text: 'text', Abteilung: 'label' }, { asText: true }, 'text'],
  [{ text: 'text', Abteilung: 'label' }, { ignore: ['Abteilung'] }, 'text'],
  [{ prompt: 'text', category: 'label' }, { asTasks: true }, 'tasks'],
])('%j with %j is still %s', async (columns, reading, kind) => {
  expect(await sheet(columns, reading)).toMatchObject({ kind, usable: 12, questions: [] })
})

test('a category beside a question and its answer is only named', async () => {
  const found = await sheet({ question: 'text', answer: 'reply', category: 'label' })
  expect([firstOf(found)[1], found.unused[0]!.column]).toEqual([values.reply(0), 'category'])
})

test('a file that is too small to show its labels is read by the columns of the first', async () => {
  const path = file('train.csv', csv({ Betreff: 'text', Abteilung: 'label' }))
  const small = file(
    'small.csv',
    `Abteilung,Betreff\nNeu,${sentence(99)}\nKarten,${sentence(0).toUpperCase()}\nKonto,${sentence(1)}`,
  )
  await expect(inspect({ path: small })).rejects.toThrow('It is not clear how to read')
  expect(await inspect({ path, more_data: [small] })).toMatchObject({ usable: 15 })
  expect((await inspect({ path }, undefined, { path: small })).task!.warnings.slice(-3)).toEqual([
    expect.stringMatching(/repeats 1 row of small.csv.* row 3\.$/),
    expect.stringMatching(/another answer to the prompt in 1 row .* row 4\.$/),
    expect.stringMatching(/no training row has.*"Neu"/),
  ])
})

test.each(['question', 'text'])(
  'spaces around the label of a %s do not count, and a second case of it is warned of',
  async (name) => {
    const labels = ['Karten ', ' Karten', 'Karten', 'karten', 'Konto', 'Konto ', 'Konto', 'Konto']
    const rows = labels.map((answer, row) => ({ [name]: sentence(row), answer }))
    const found = await inspect({ path: file('spaces.jsonl', jsonLines(rows)) })
    expect(firstOf(found)[1]).toBe('Karten')
    expect(found.task!.labels!.map(({ label, rows }) => `${label} ${rows}`)).toEqual([
      'Konto 4',
      'Karten 3',
      'karten 1',
    ])
    expect(found.task!.warnings).toEqual([
      expect.stringContaining('fewer than 5 rows'),
      expect.stringContaining('"Karten" and "karten" differ only in case'),
    ])
  },
)
