import { describe, expect, test } from 'vitest'
import type { ColumnMap } from '../../../src-main/contract/dataset'
import { inspect } from '../../../src-main/datasets/inspect'
import { jsonLines, readerOf } from './reading'
import { scratchFiles } from './scratch'

const file = scratchFiles()
const read = readerOf(file)
const inspectRows = (rows: unknown[], map?: ColumnMap) => inspect({ path: file('rows.jsonl', jsonLines(rows)), map })

const system = { role: 'system', content: 'Be brief.' }
const user = { role: 'user', content: 'Add\n\n1 2' }
const assistant = { role: 'assistant', content: '3' }

describe('each shape gives the same conversation', () => {
  const said = (role: string, { content }: { content: string }) => ({ from: role, value: content })
  test.each<[string, unknown, ColumnMap?]>([
    ['OpenAI', { messages: [system, user, assistant] }],
    ['a bare list', [system, user, assistant]],
    ['a list as text', { Messages: JSON.stringify([system, user, assistant]) }],
    ['parts', { messages: [system, { ...user, content: [{ type: 'text', text: user.content }] }, assistant] }],
    ['other cases', { messages: [system, { Role: 'HUMAN', Content: user.content }, { role: 'GPT', content: 3 }] }],
    ['ShareGPT', { conversations: [said('system', system), said('Human', user), said('gpt', assistant)] }],
    ['a system column', { system: 'Be brief.', conversations: [said('user', user), said('Assistant', assistant)] }],
    ['Alpaca', { system: 'Be brief.', instruction: 'Add', input: '1 2', output: '3', text: 'ignored' }],
    ['Dolly', { system: 'Be brief.', instruction: 'Add', context: '1 2', response: '3' }],
    ['question and answer', { 'System Prompt': 'Be brief.', ' QUESTION ': user.content, Answer: '3' }],
    ['input and output', { system: 'Be brief.', input: user.content, output: '3' }],
    [
      'a map by name',
      { s: 'Be brief.', x: user.content, Y: '3', answer: '4' },
      { system: 's', prompt: 'x', answer: 'y' },
    ],
    ['a map by number', { y: '3', x: user.content, system: 'Be brief.' }, { prompt: 2, answer: '1' }],
    [
      'half a map',
      { system: 'Be brief.', instruction: 'Add', input: '1 2', chosen: '3', rejected: '4' },
      { answer: 'chosen' },
    ],
    ['a mapped system', { persona: 'Be brief.', messages: [user, assistant] }, { system: 'persona' }],
  ])('%s', async (_, row, map) => {
    const expected = { messages: [system, user, assistant] }
    expect((await inspectRows([row, row], map)).preview).toEqual([expected, expected])
  })
})

test("Alpaca's history comes first, and a blank input or system adds nothing", async () => {
  const row = { system: '', instruction: 'c', input: '', output: 'd', history: [['a', 'b']] }
  expect(await read('history.jsonl', jsonLines([row]))).toEqual([['a', 'b', 'c', 'd']])
})

test('column numbers follow the first row when keys change order', async () => {
  const rows = jsonLines([
    { x: 'a', y: 'b' },
    { y: 'd', x: 'c' },
  ])
  expect((await read('order.jsonl', rows, { prompt: 1, answer: 2 })).flat()).toEqual(['a', 'b', 'c', 'd'])
})

test("ShareGPT's tool calls and observations take OpenAI's form", async () => {
  const call = { name: 'add', arguments: { terms: [1, 2] } }
  const conversations = [
    { from: 'human', value: user.content },
    { from: 'function_call', value: JSON.stringify(call) },
    { from: 'Observation', value: '3' },
    { from: 'gpt', value: '3' },
  ]
  const calling = { role: 'assistant', content: '', tool_calls: [{ type: 'function', function: call }] }
  expect((await inspectRows([{ conversations, tools: '[{"name": "add"}]' }])).preview).toEqual([
    {
      messages: [user, calling, { role: 'tool', content: '3' }, assistant],
      tools: [{ type: 'function', function: { name: 'add' } }],
    },
  ])
})

test('each rejected row has its number and reason', async () => {
  const cases: [unknown, string][] = [
    [{ messages: [user, { role: 'narrator', content: 'x' }] }, 'Message 2 has the role "narrator"'],
    [{ messages: [{ content: 'x' }, assistant] }, 'Message 1 has no role'],
    [{ messages: [user] }, 'no reply'],
    [{ messages: [system, assistant] }, 'no reply'],
    [{ messages: [user, { role: 'assistant', content: null }] }, 'Message 2, from the assistant, is empty'],
    [{ messages: [{ role: 'user', content: [{ type: 'image_url' }] }, assistant] }, 'marks 1 place for a picture'],
    [{ messages: [user, { ...assistant, weight: 0 }] }, 'not to be trained'],
    [{ messages: [user, { role: 'assistant', tool_calls: [{}] }] }, 'tool call with no name'],
    [{ messages: 'hello' }, '"messages" is not valid JSON'],
    [{ messages: Array(2001).fill(user) }, 'more than 2000 messages'],
    [{ system: 'Other.', messages: [system, user, assistant] }, 'two different system prompts'],
    [{ prompt: 'a', answer: ' ' }, 'The answer, "answer", is empty'],
    [{ prompt: null, answer: 'b' }, 'The prompt, "prompt", is empty'],
    [{ prompt: 'a', answer: { text: 'b' } }, '"answer" holds an object'],
    [{ title: 'a' }, 'No pair of columns'],
  ]
  expect(await inspectRows([{ messages: [user, assistant] }, ...cases.map(([row]) => row)])).toMatchObject({
    rows: cases.length + 1,
    usable: 1,
    rejected: cases.map(([, reason], index) => ({ row: index + 2, reason: expect.stringContaining(reason) })),
  })
})

test.each<[string, string, ColumnMap?]>([
  ['ticket,resolution', 'No pair of columns'],
  ['question,answer,response', 'Both "answer" and "response" could be the answer'],
  ['prompt,input,output', 'Both "prompt" and "input" could be the prompt'],
  ['prompt,answer,Answer', 'Both "answer" and "Answer"'],
  ['instruction,output,rejected', 'no column is the chosen one'],
  ['prompt,answer', 'no column "reply" for the answer', { answer: 'reply' }],
  ['prompt,answer', 'no column "3" for the answer', { prompt: 1, answer: 3 }],
  ['prompt,answer', 'the same column', { prompt: 1, answer: 'prompt' }],
])('a file with the columns %s is refused, naming them: %s', async (header, cause, map) => {
  const columns = header.split(',')
  const error = await read('unclear.csv', `${header}\n${columns.map(() => 'false').join()}`, map).catch(
    (error) => error,
  )
  expect(error).toMatchObject({ code: 'bad_data', hint: expect.stringContaining('--map prompt=COLUMN') })
  expect(error.message).toContain(cause)
  expect(error.message).toContain(`Its columns are "${columns.join('", "')}".`)
})
