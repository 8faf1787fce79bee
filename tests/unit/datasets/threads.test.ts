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
  const path = file('chat.csv', 'Raum,Wer,Was,Wann\n1,Ada,q,01/02/2024\n1,Bo,a,02/01/2024')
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
  expect(rejected[0]!.reason).toContain('"Wann" does not put its messages in order')
})

const HEADER = 'ticket_id,author_type,text'
const textsOf = ({ preview }) => preview.map(({ messages }) => messages.map(({ content }) => content))

test('a conversation that may have lost a message is left out, and the others are kept', async () => {
  const lines = ['1,user,Reset?', '1,agent,Yes, do.', '1,user,Refund?', '1,agent,No.', '2,user,q', '2,agent,a']
  const rows = await read('broken.csv', [HEADER, ...lines].join('\n'))
  expect(rows.slice(1)).toEqual([expect.stringMatching(/^1: A row among or beside/), ['q', 'a']])
})

test.each([
  ['date,time', '2024-01-02,10:05', '2024-01-02,9:00'],
  ['created_at', '1/2/2024 10:05', '1/2/2024 9:00'],
  ['created_at', '1 Mar 2024 10:05', '29 Feb 2024 11:00'],
  ['created_at', '"March 1, 2024"', '"February 29, 2024"'],
  ['created_at', '01.03.2024', '29.02.2024'],
  ['created_at', '3/1/24 1:00 PM', '2/29/24 11:00 PM'],
])('the newest comes last by %s, such as %s', async (columns, later, earlier) => {
  expect(await read('newest.csv', `${HEADER},${columns}\n1,agent,a,${later}\n1,user,q,${earlier}`)).toEqual([
    ['q', 'a'],
  ])
})

test('an empty id continues the conversation, and internal notes are not learnt', async () => {
  expect(await read('notes.csv', `${HEADER},public\n1,user,q,true\n,agent,rude,false\n,agent,a,true`)).toEqual([
    ['q', 'a'],
  ])
})

test('calls and their results come through', async () => {
  const tool_calls = [{ type: 'function', function: { name: 'f', arguments: {} } }]
  const messages = [
    { role: 'user', content: 'q' },
    { role: 'assistant', content: '', tool_calls },
    { role: 'tool', content: '1' },
    { role: 'assistant', content: 'a' },
  ]
  const path = file('calls.jsonl', jsonLines(messages.map((message) => ({ chat_id: 1, ...message }))))
  expect((await inspect({ path })).preview).toEqual([{ messages }])
})

test('naming a person keeps the known roles, and each message is cleaned before it is joined', async () => {
  const lines = ['1,Ada,"q\n> old"', '1,Ada,Order 77', '1,Dana,a', '2,Bo,r', '2,agent,b']
  const path = file('named.csv', [HEADER, ...lines].join('\n'))
  expect(textsOf(await inspect({ path, assistant: ['Dana'], clean: ['quotes'] }))).toEqual([
    ['q\n\nOrder 77', 'a'],
    ['r', 'b'],
  ])
})

test('files of one name in two folders keep their conversations apart', async () => {
  for (const month of ['jan', 'feb']) file(`months/${month}/t.csv`, `${HEADER}\n1,user,${month}\n1,agent,a`)
  expect(textsOf(await inspect({ path: file('months') }))).toEqual([
    ['feb', 'a'],
    ['jan', 'a'],
  ])
})

test('posts with an id and an author each are plain text', async () => {
  const path = file('posts.csv', 'ticket_id,author,text\n1,Ada,One.\n2,Bo,Two.')
  expect((await inspect({ path })).preview).toEqual([{ text: 'One.' }, { text: 'Two.' }])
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
