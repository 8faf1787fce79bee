import { readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import type { ChatRow, Reading } from '../../../src-main/contract/dataset'
import type { PromptSource } from '../../../src-main/contract/workers/predicting'
import { addPredictions } from '../../../src-main/datasets/predicting/add-predictions'
import { listPrompts } from '../../../src-main/datasets/predicting/list-prompts'
import { readRows } from '../../../src-main/datasets/rows'
import { exampleOf } from '../../../src-main/datasets/task/examples'
import { jsonLines } from './reading'
import { scratchFiles } from './scratch'

const file = scratchFiles()
type Options = Omit<PromptSource, 'data'>

async function list(name: string, content: string, options: Options = {}, out = 'out.csv') {
  const request = { ...options, data: file(name, content), prompts: file('prompts.jsonl'), out: file(out) }
  const listed = await listPrompts(request, {})
  const lines = readFileSync(request.prompts, 'utf8').trimEnd().split('\n')
  const prompts = lines.map((line) => JSON.parse(line))
  return { ...listed, request, prompts, texts: prompts.map(({ messages }) => messages?.at(-1).content) }
}

/** Predicts each prompt's own text in capitals, so that a prediction beside the wrong row shows. */
async function shout(name: string, content: string, out: string) {
  const { request, table, texts } = await list(name, content, {}, out)
  const replies = texts.filter(Boolean).map((text, index) => ({
    ...{ index, text: text.toUpperCase() },
    ...{ confidence: 2 / 3, ended: text !== 'long' },
  }))
  const result = await addPredictions({ ...request, table, replies: file('replies.jsonl', jsonLines(replies)) }, {})
  return { ...result, written: readFileSync(request.out, 'utf8') }
}

describe('a prompt is the one that training made of the same row', () => {
  const call = { type: 'function', function: { name: 'add', arguments: '{}' } }
  const say = (role: string, content: string, more = {}) => ({ role, content, ...more })
  const cases: [string, object, PromptSource['trained'], Reading?][] = [
    [
      'Alpaca',
      { instruction: 'Add', input: '1 and 2', output: '3', system: 'Be brief', history: [['Hi', 'Hello']] },
      { prompt: ['instruction', 'input'], system: ['system'], history: ['history'], answer: ['output'] },
    ],
    [
      'joined and cleaned columns',
      { Body: 'Write to ada@example.com\n\nKind regards,\nAda', Subject: 'Help', Team: 'billing', System: 'SAP' },
      { prompt: ['Subject', 'Body'], answer: ['Team'] },
      {
        map: { prompt: 'Subject+Body', answer: 'Team' },
        ignore: ['System'],
        clean: ['quotes', 'emails'],
        system: 'Route it',
      },
    ],
    [
      'multiple choice',
      { question: 'Which is red?', A: 'pear', B: 'cherry', answer: 'B' },
      { prompt: ['question'], options: ['A', 'B'], answer: ['answer'] },
    ],
    [
      'a conversation with tools',
      {
        messages: [
          say('user', 'Add'),
          say('assistant', '', { tool_calls: [call] }),
          say('tool', '3'),
          say('assistant', '3'),
        ],
        tools: [{ name: 'add', parameters: {} }],
      },
      { prompt: ['messages'] },
    ],
  ]

  test.each(cases)('for %s', async (_, row, trained, reading = {}) => {
    const first = await readRows({ path: file('trained.jsonl', jsonLines([row])), ...reading }).next()
    const { messages, tools } = exampleOf(first.value.value as ChatRow, { row: 1 })
    const unanswered = Object.fromEntries(Object.entries(row).filter(([key]) => !trained!.answer?.includes(key)))
    const { map, ...kept } = reading
    for (const given of [row, unanswered]) {
      const recorded = await list('new.jsonl', jsonLines([given]), { ...kept, trained })
      expect(recorded).toMatchObject({ warnings: [] })
      expect(recorded.prompts).toEqual([{ messages, tools }])
      // A run with no record of its columns finds the same ones by their names, or by its `map`.
      const found = await list('new.jsonl', jsonLines([given]), { ...kept, map: map && { prompt: map.prompt } })
      expect(found.prompts).toEqual([{ messages, tools }])
    }
  })
})

describe('the column of the prompt', () => {
  const trained = { prompt: ['Customer wrote'], answer: ['Outcome'] }

  test('is the trained one in any spelling, even beside one with a usual name', async () => {
    const listed = await list('a.csv', 'text,customer_wrote\nOther words,My card is late\n', { trained })
    expect(listed).toMatchObject({ texts: ['My card is late'], prompt_columns: ['customer_wrote'], warnings: [] })
  })

  test('is otherwise the one column of sentences, which is said, and is never the answer', async () => {
    const rows = 'id,Name,Mail,Outcome\n1,Ada,My card is late,We sent a new one\n2,Bo,I lost my PIN,We reset it today\n'
    const { texts, warnings } = await list('b.csv', rows, { trained })
    expect(texts).toEqual(['My card is late', 'I lost my PIN'])
    expect(warnings).toEqual([expect.stringMatching(/no column "Customer wrote".*come from "Mail"/)])
  })

  test('is asked for when two could be it, and can then be mapped by its number', async () => {
    const rows = 'id,note,note\n1,My card is late,Call him back soon\n2,I lost my PIN,Ask her for proof\n'
    await expect(list('c.csv', rows, { trained })).rejects.toMatchObject({
      code: 'bad_data',
      message: expect.stringContaining('columns are "id", "note", "note".'),
    })
    expect((await list('c.csv', rows, { map: { prompt: 3 } })).texts).toEqual([
      'Call him back soon',
      'Ask her for proof',
    ])
  })

  test('is not half of what training joined', async () => {
    const joined = { trained: { prompt: ['Subject', 'Body'] } }
    await expect(list('d.csv', 'id,Subject\n1,Help me\n', joined)).rejects.toThrow('there is no "Body"')
  })

  test('may have a header of three words, when it is the only column', async () => {
    expect((await list('e.csv', 'Customer message text\nlost my pin\n', { trained })).texts).toEqual(['lost my pin'])
  })

  test.each(['lines.csv', 'lines.txt'])('keeps the first row of %s, which has no header', async (name) => {
    const texts = ['where is my card', 'lost my pin', 'close my account']
    expect((await list(name, texts.join('\n'), { trained })).texts).toEqual(texts)
  })
})

test('rows with no prompt keep their places, and are counted and named', async () => {
  const { written, skipped, rejected, warnings } = await shout(
    'rough.csv',
    'id,text\n007,one\n-2,\n3,a,b\n4,long\n',
    'rough-out.csv',
  )
  expect(written.split('\r\n')).toEqual([
    '\ufeffid,text,prediction,confidence',
    '007,one,ONE,0.666667',
    '-2,,,',
    '3,"a,b",,',
    '4,long,LONG,0.666667',
    '',
  ])
  expect({ skipped, rejected, warnings }).toMatchObject({
    skipped: 2,
    rejected: [
      { line: 3, reason: expect.stringContaining('is empty') },
      { line: 4, reason: expect.stringContaining('3 cells') },
    ],
    warnings: [expect.stringContaining('1 reply was cut off at the token limit, first in row 5')],
  })
})

test("a file's own `prediction` stays, and a key that comes late gets a column", async () => {
  const rows = [
    { text: 'one', prediction: 'old' },
    { text: 'two', late: 1 },
  ]
  const { written, columns, warnings } = await shout('late.jsonl', jsonLines(rows), 'late.tsv')
  expect(written).toBe(
    '\ufefftext\tprediction\tlate\tprediction_2\tconfidence_2\r\none\told\t\tONE\t0.666667\r\ntwo\t\t1\tTWO\t0.666667\r\n',
  )
  expect(columns).toEqual({ prediction: 'prediction_2', confidence: 'confidence_2' })
  expect(warnings).toEqual([expect.stringContaining('"prediction_2"')])
})

test('a file with no rows, with no prompt, or too large for a workbook is refused at its first reading', async () => {
  await expect(list('header.csv', 'id,text\n')).rejects.toMatchObject({ code: 'empty_file' })
  await expect(list('blank.csv', 'id,text\n1,\n')).rejects.toMatchObject({ code: 'no_usable_rows' })
  await expect(list('long.jsonl', jsonLines([{ text: 'x'.repeat(40_000) }]), {}, 'out.xlsx')).rejects.toMatchObject({
    code: 'limit_exceeded',
  })
})
