import { expect, test } from 'vitest'
import { inspect } from '../../../src-main/datasets/inspect'
import { jsonLines, readerOf } from './reading'
import { scratchFiles } from './scratch'

const file = scratchFiles()
const read = readerOf(file)

const tickets = `ticket_id,created_at,author_type,text
7,2024-01-02 10:05,Agent,Try again.
8,2024-01-02 10:01,Customer,Anyone?
7,2024-01-02 09:00,Customer,It broke.
9,2024-01-03 08:00,Customer,Hello
7,2024-01-02 09:01,Customer,Twice.
9,2024-01-03 08:01,Agent,Hi`

test('interleaved messages are gathered, ordered and joined, under the number of their first row', async () => {
  expect(await read('tickets.csv', tickets)).toEqual([
    '2: It has no reply from the assistant to a user.',
    ['It broke.\n\nTwice.', 'Try again.'],
    ['Hello', 'Hi'],
  ])
})

test('where the speakers are people, it asks whom to learn from', async () => {
  const path = file('chat.csv', 'Raum,Wer,Was,Wann\n1,Ada,q,01/02/2024\n1,Bo,a,01/01/2024')
  const map = { conversation: 'Raum', role: 'Wer', message: 'Was' }
  await expect(inspect({ path, map })).rejects.toMatchObject({
    message: expect.stringContaining('"Ada"'),
    hint: expect.stringContaining('--assistant'),
  })
  expect((await inspect({ path, map, assistant: ['bo'] })).preview).toEqual([
    {
      messages: [
        { role: 'user', content: 'q' },
        { role: 'assistant', content: 'a' },
      ],
    },
  ])
  const { rejected } = await inspect({ path, map: { ...map, order: 'Wann' }, assistant: ['Bo'] })
  expect(rejected[0]!.reason).toContain('"01/02/2024", in "Wann", is not a number or a date that starts with its year')
})

test('several columns are joined into a prompt, and one may be the reasoning', async () => {
  const content = 'Subject,Body,Why,Reply\nHelp,It broke.,r,a\n,Hi,,b'
  for (const prompt of ['Subject+Body', [1, 'body']]) {
    expect(await read('mail.csv', content, { prompt, answer: 'Reply' })).toEqual([
      ['Help\n\nIt broke.', 'a'],
      ['Hi', 'b'],
    ])
  }
  const { preview } = await inspect({ path: file('mail.csv'), map: { prompt: 2, answer: 4, reasoning: 3 } })
  expect(preview.map(({ messages }) => messages[1].reasoning_content)).toEqual(['r', undefined])
})

const [user, assistant] = [
  { role: 'user', content: 'q' },
  { role: 'assistant', content: 'a' },
]
test.each([
  { conversation: [{ human: 'q', assistant: 'a' }] },
  { conversations: [{ input: 'q', output: 'a' }] },
  {
    id: 1,
    items: [
      { from: 'human', value: 'q' },
      { from: 'gpt', value: 'a' },
    ],
  },
  {
    messages: [
      { ...user, weight: 0 },
      { ...assistant, weight: 1 },
    ],
  },
])('%j is one exchange', async (row) => {
  expect((await inspect({ path: file('row.jsonl', jsonLines([row])) })).preview).toEqual([
    { messages: [user, assistant] },
  ])
})

test("OpenAI's pairs keep their tools", async () => {
  const [tools, rejected] = [[{ type: 'function', function: { name: 'f' } }], [{ ...assistant, content: 'b' }]]
  const row = {
    input: { messages: [user], tools, parallel_tool_calls: true },
    preferred_output: [assistant],
    non_preferred_output: rejected,
  }
  expect((await inspect({ path: file('pairs.jsonl', jsonLines([row])) })).preview).toEqual([
    { prompt: [user], chosen: [assistant], rejected, tools },
  ])
})
