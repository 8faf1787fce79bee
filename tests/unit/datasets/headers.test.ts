/** Where a table's header is found, in CSV files and in workbooks. */
import { join } from 'node:path'
import { parse } from 'csv-parse/sync'
import { expect, test } from 'vitest'
import writeExcelFile from 'write-excel-file/node'
import { listColumns } from '../../../src-main/datasets/columns'
import { inspect } from '../../../src-main/datasets/inspect'
import { scratchFiles } from './scratch'

const file = scratchFiles()
const two = 'Do you ship abroad?,Yes we do.\nCan I pay by card?,All cards work.\nIs there a trial?,There is one.\n'
const three = two.replace(/^(?=.)/gm, (_, at: number) => `${100 + at},`)
const odd = ['Ticket #', 'What the customer said', 'Our reply (final)']
const form = ['Please say what the customer asked you.', 'Please write what you told the customer.']
const questions = ['What did they ask?', 'What did we say?']

async function savedBothWays(text: string): Promise<string[]> {
  const rows = parse(text, { relax_column_count: true }).map((cells) => cells.map((cell) => cell || null))
  return [file('table.csv', text), file('table.xlsx', await writeExcelFile(rows).toBuffer())]
}

test.each<[string, string, number, string[]]>([
  ['a title of one cell', `Support log\n\n${odd.join()}\n${three}`, 3, odd],
  ['a title of two cells', `Support log,Spring\n${odd.join()}\n${three}`, 2, odd],
  ['a padded title and a date', `Support log,,\nExported:,2024-03-01,\n,,\n${odd.join()}\n${three}`, 4, odd],
  ['a title as wide as the table', `Support log,Spring\n\nKunde,Antwort\n${two}`, 3, ['Kunde', 'Antwort']],
  [
    'a short title as wide as the table',
    `Log,May\n\nOur ask,Our reply (final)\n${two}`,
    3,
    ['Our ask', 'Our reply (final)'],
  ],
  ['a blank line below the header', `Kunde,Antwort\n\n${two}`, 1, ['Kunde', 'Antwort']],
  ['a title that is a known name', `Questions\n${odd.join()}\n${three}`, 2, odd],
  ['a header of two questions', `${questions.join()}\n${two}`, 1, questions],
  ['a title above two questions', `Support log\n${questions.join()}\n${two}`, 2, questions],
  [
    'the sentences of a form',
    `Sent,${form.join()}\n${two.replace(/^(?=.)/gm, '3/1/2024 10:05,')}`,
    1,
    ['Sent', ...form],
  ],
  ['an unnamed index', `,Kunde (roh),Antwort\n${three}`, 1, ['1', 'Kunde (roh)', 'Antwort']],
  ['no header', two, 0, ['1', '2']],
  ['no header, and a number in each row', three, 0, ['1', '2', '3']],
  ['no header, and a category in each row', two.replaceAll('\n', ',sales\n'), 0, ['1', '2', '3']],
  [
    'no header, and a question as the first reply',
    `Can I pay?,With which card?\n${two.replaceAll('.', '?')}`,
    0,
    ['1', '2'],
  ],
  ['no header, and a separator after each row', two.replaceAll('\n', ',\n'), 0, ['1', '2']],
  ['a title and no header', `Support log\n${two}`, 0, ['1', '2']],
])('a table with %s', async (_, text, header_row, names) => {
  for (const path of await savedBothWays(text)) {
    expect(await listColumns({ path }), path).toMatchObject({ header_row, columns: names.map((name) => ({ name })) })
  }
})

test('a title is named in a note, and the columns below it can be mapped', async () => {
  const path = join(import.meta.dirname, '../../fixtures/faults/title-above-odd-names.csv')
  const { usable, notes, preview } = await inspect({ path, map: { prompt: odd[1]!, answer: odd[2]! } })
  expect([usable, preview[0]]).toMatchObject([
    3,
    { messages: [{ content: 'Do you ship abroad?' }, { content: 'Yes we do.' }] },
  ])
  expect(notes).toContainEqual(expect.stringContaining('row 1, "Support log for spring"'))
})

test('a chosen header row wins, counts blank lines, and may be none', async () => {
  for (const path of await savedBothWays(`prompt,answer\n\nIs it so?,It is so.\n${two}`)) {
    const { columns, first_rows } = await listColumns({ path, header_row: 3 })
    expect(columns.map(({ name }) => name)).toEqual(['Is it so?', 'It is so.'])
    expect(first_rows!.map(({ line }) => line)).toEqual([1, 3, 4, 5, 6])
    expect(await inspect({ path, header_row: 0 })).toMatchObject({ usable: 5 })
    await expect(inspect({ path, header_row: 2 })).rejects.toMatchObject({ hint: expect.stringContaining('1, 3, 4') })
    expect(await listColumns({ path, header_row: 99 })).toMatchObject({ columns: [], first_rows })
  }
})

test('a header row that does not apply to a file is named as such', async () => {
  const { notes } = await inspect({ path: file('rows.jsonl', '{"q": "a", "a": "b"}'), header_row: 2 })
  expect(notes).toEqual([expect.stringContaining('header row does not apply')])
})

test('a text file of tabs under odd names is a table, and indented prose is not', async () => {
  const namesIn = async (text: string) =>
    (await listColumns({ path: file('saved.txt', text) })).columns.map(({ name }) => name)
  expect(await namesIn(`${odd.join()}\n${three}`.replaceAll(',', '\t'))).toEqual(odd)
  expect(await namesIn('\tA poem\n\tIt rains.\n\tIt pours.\n\tIt stops.')).toEqual(['text'])
})
