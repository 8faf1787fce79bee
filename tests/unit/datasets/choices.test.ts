import { expect, test } from 'vitest'
import { chooseAmong } from '../../../src-main/datasets/files/listing'
import { inspect } from '../../../src-main/datasets/inspect'
import { jsonLines, readerOf } from './reading'
import { scratchFiles } from './scratch'

const file = scratchFiles()
const read = readerOf(file)
const row = { question: 'q', answer: 'a' }

test.each([
  [['data.jsonl', 'notes.txt', 'SOURCES.md'], ['data.jsonl']],
  [['data.jsonl', 'test.jsonl', 'heldout.jsonl', 'val1.csv'], ['data.jsonl']],
  [['test.jsonl'], ['test.jsonl']],
  [
    ['guide.md', 'testing.md'],
    ['guide.md', 'testing.md'],
  ],
])('of %j, %j are read', (paths, chosen) => expect(chooseAmong(paths).chosen).toEqual(chosen))

test('the held-out file is never read with its folder, and one that is named for training gets a note', async () => {
  const [path, other, tests] = ['a', 'b', 'test'].map((name) => file(`set/${name}.jsonl`, jsonLines([row])))
  expect((await inspect({ path: file('set'), except: other })).rows).toBe(1)
  expect((await inspect({ path: path!, more_data: [tests!] })).notes).toEqual([expect.stringContaining('test.jsonl')])
})

const messages = [
  { role: 'user', content: 'q' },
  { role: 'assistant', content: 'a' },
]
test.each([
  { faqs: [row] },
  { questions: [row] },
  { conversations: [{ messages }] },
  { 0: row },
  { ...row, tags: [{}] },
])('%j holds one exchange', async (value) =>
  expect(await read('wrapped.json', JSON.stringify(value, null, 1))).toEqual([['q', 'a']]),
)

test('two columns that open with a sentence have no header', async () => {
  expect(await read('bare.csv', 'What is the capital of France?,Paris')).toEqual([
    ['What is the capital of France?', 'Paris'],
  ])
})

test('Windows-1252 is read where some of its bytes are UTF-8 by chance', async () => {
  const bytes = Buffer.from('question,answer\n\x84Gru\xdf\x93,CAF\xc9\x92s \xe4', 'latin1')
  expect(await read('chance.csv', bytes)).toEqual([['„Gruß“', 'CAFÉ’s ä']])
})

test('a user beside a text may be an id, so it asks', async () => {
  await expect(read('ids.csv', 'user,text,reply\nu1,q,a')).rejects.toThrow('could be the prompt')
})

test("a tool's default may be null", async () => {
  const tools = [{ type: 'function', function: { name: 'f', parameters: { properties: { x: { default: null } } } } }]
  expect((await inspect({ path: file('tool.jsonl', jsonLines([{ messages, tools }])) })).preview).toEqual([
    { messages, tools },
  ])
})
