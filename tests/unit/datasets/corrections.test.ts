/** Corrected copies of a dataset. */
import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { saveCorrected } from '../../../src-main/datasets/correction/copy'
import type { RowSource } from '../../../src-main/datasets/survey'
import { jsonLines } from './reading'
import { scratchFiles } from './scratch'

const file = scratchFiles()
let copies = 0
async function correct(source: RowSource, ...changes: [row: number, answer: string, file?: string][]) {
  const corrections = changes.map(([row, answer, file]) => ({ place: { row, file }, answer }))
  const { paths, ...counts } = await saveCorrected(source, corrections, file(`copy-${++copies}`))
  return { ...counts, texts: paths.map((path) => readFileSync(path, 'utf8')) }
}

test('a table keeps its rows, its columns and the line of its header, and a broken row stays rejected', async () => {
  const text =
    'Tickets\n\nid;text;label\n007;"=1+1, ""so""\nit is";a\n8;ada@example.com;a\n9;too;many;cells\n10;Same;b\n'
  const path = file('tickets.csv', text)
  expect(await correct({ path, header_row: 3, clean: ['emails'] }, [2, 'c'], [4, 'b'])).toMatchObject({
    rows: 4,
    usable: 3,
    corrected: 1,
    texts: [
      '\n\n"id","text","label"\n"007","=1+1, ""so""\nit is","a"\n"8","ada@example.com","c"\n"","","","9;too;many;cells"\n"10","Same","b"\n',
    ],
  })
  expect(readFileSync(path, 'utf8')).toBe(text)
})

const chat = (content: string) => ({
  messages: [
    { role: 'user', content: 'old' },
    { content, role: 'assistant' },
  ],
})

test.each([
  [{ text: 'Fine', label: 0, id: 1 }, '1', { text: 'Fine', label: 1, id: 1 }],
  [{ prompt: 'p', answer: { a: 1 } }, '{"a": 2}', { prompt: 'p', answer: { a: 2 } }],
  [{ prompt: 'p', answer: '<think>old</think>old' }, 'new', { prompt: 'p', answer: '<think>old</think>new' }],
  [chat('old'), 'new', chat('new')],
  [chat('assistant'), 'new', chat('new')],
])('%j is corrected to %s', async (row, answer, expected) => {
  const { texts } = await correct({ path: file('rows.jsonl', `${jsonLines([row, row])}{broken\n`) }, [2, answer])
  expect(texts).toEqual([`${jsonLines([row, expected])}{broken\n`])
})

test('each of several files is copied, and only the named one is changed', async () => {
  const source = { path: file('a.csv', 'q,a\nx,old\n'), more_data: [file('b.jsonl', '{"q":"y","a":"old"}\n')] }
  expect((await correct(source, [1, 'new', 'b.jsonl'])).texts).toEqual([
    '"q","a"\n"x","old"\n',
    '{"q":"y","a":"new"}\n',
  ])
})

test('a correction that cannot be made is refused, and not dropped', async () => {
  const path = file('choice.jsonl', jsonLines([{ question: 'Fruit?', choices: ['fig', 'tin'], answer: 'fig' }]))
  await expect(correct({ path }, [2, 'tin'])).rejects.toThrow('Row 2 of choice.jsonl cannot be corrected')
  await expect(correct({ path, answer_index: 'from_0' }, [1, '1'])).rejects.toThrow('would not give that answer')
})
