/** Writes replies from scripted logits, which stand for a model that wants to say a given text. */
import { readFileSync } from 'node:fs'
import { afterAll, expect, test } from 'vitest'
import { type CompletionDelta, CompletionRequest } from '../../../src-main/contract/workers/completer'
import { readGguf } from '../../../src-main/formats/gguf'
import { bytesOf } from '../../../src-main/formats/grammar/state'
import { Random } from '../../../src-main/formats/random'
import { chooseToken, likeliest } from '../../../src-main/sampling/completion/choose-token'
import { Prompter } from '../../../src-main/sampling/completion/opening'
import { Spelling } from '../../../src-main/sampling/completion/spelling'
import { Writer } from '../../../src-main/sampling/completion/writer'
import { ChatFormat } from '../../../src-main/tokenization/chat-format'
import { openVocabulary } from '../../../src-main/tokenization/vocabulary'
import { tinyModel } from '../../support/models'

const header = await readGguf(await tinyModel())
const vocabulary = await openVocabulary(header.path)
afterAll(() => vocabulary[Symbol.dispose]())
const spelling = new Spelling(header, vocabulary)
const size = header.length('tokenizer.ggml.tokens')!

const templateOf = (name: string) =>
  readFileSync(new URL(`../../fixtures/templates/${name}.jinja`, import.meta.url), 'utf8')
const vocabularies = {
  plain: vocabulary,
  qwen: { ...vocabulary, template: templateOf('qwen') },
  opened: { ...vocabulary, template: vocabulary.template!.replace('>assistant', '>assistant\\n<think>') },
}
type Layout = keyof typeof vocabularies
const prompters = Object.fromEntries(
  Object.entries(vocabularies).map(([name, each]) => [name, new Prompter(each, 512)]),
)
const messages = [{ role: 'user' as const, content: 'Go' }]

/** Each of `wanted` is the likeliest token in turn, and then the end of the turn. The other logits are noise. */
function write(wanted: string | number[], fields: object = {}, layout: Layout = 'plain') {
  const base = { model: '', adapter: null, threads: 1, prompt: { messages }, stream: true, max_tokens: 200 }
  const request = CompletionRequest.parse({ ...base, ...fields })
  const opening = prompters[layout]!.open(request)
  const script = typeof wanted === 'string' ? spelling.spell(bytesOf(wanted))! : wanted
  const deltas: CompletionDelta[] = []
  const writer = new Writer(request, opening, spelling, (delta) => deltas.push(delta))
  const random = new Random(0, 'logits')
  for (let place = 0; ; place++) {
    const values = Float32Array.from({ length: size }, () => random.next())
    values[script[place] ?? vocabulary.eos!.id] = 8
    const logSum = Math.log(values.reduce((sum, value) => sum + Math.exp(value), 0))
    if (writer.next({ values, logSum }) === undefined) break
  }
  const reply = writer.finish(0)
  if (request.stream) expect(deltas.map(({ text }) => text).join('')).toBe(reply.text)
  expect(deltas.map(({ reasoning }) => reasoning).join('')).toBe(reply.reasoning)
  expect(deltas.flatMap(({ logprobs }) => logprobs ?? [])).toEqual(reply.logprobs ?? [])
  return { ...reply, deltas, script }
}

test('text streams in whole characters, and each token has its bytes and its rivals', () => {
  const { text, deltas, logprobs, script, ...reply } = write('Año 😀 中文', { logprobs: 3 })
  expect(text).toBe('Año 😀 中文')
  expect(deltas.length).toBeLessThan(script.length)
  expect(Buffer.from(logprobs!.flatMap(({ bytes }) => bytes)).toString()).toBe(text)
  for (const { top_logprobs, ...chosen } of logprobs!)
    expect(top_logprobs).toEqual([chosen, {}, {}].map((each) => expect.objectContaining(each)))
  expect(reply).toMatchObject({ finish_reason: 'stop', completion_tokens: script.length + 1 })
  const mean = logprobs!.reduce((sum, { logprob }) => sum + logprob, 0) / script.length
  expect(reply.log_probability / (script.length + 1)).toBeCloseTo(mean, 2)
})

test.each([
  ['one two three', ['o t', 'three'], 'one tw', 'stop'],
  ['a中文b', ['文'], 'a中', 'stop'],
  ['aab ab', ['ab '], 'a', 'stop'],
  ['ends in a part of EN', ['END'], 'ends in a part of EN', 'stop'],
])('%s stops at %j, and gives none of it away', (wanted, stop, text, finish_reason) => {
  const reply = write(wanted, { stop, logprobs: 0 })
  expect(reply).toMatchObject({ text, finish_reason })
  // The last token may hold both the end of the answer and the start of the stop string.
  expect(
    text.startsWith(
      Buffer.from(reply.logprobs!.slice(0, -1).flatMap(({ bytes }) => bytes))
        .toString()
        .replace('\ufffd', ''),
    ),
  ).toBe(true)
})

test('a reply that runs out of tokens says so, and raw text keeps its first space and its tags', () => {
  expect(write('a long reply', { max_tokens: 2 })).toMatchObject({ finish_reason: 'length', completion_tokens: 2 })
  expect(write(' <think>a</think>b', { prompt: { text: 'So' } }).text).toBe(' <think>a</think>b')
})

test.each([
  ['plain', '<think>\nLet me see.\n\nYes.\n</think>\n\nFour', 'Let me see.\n\nYes.', 'Four'],
  ['opened', 'Hm.\n</think>\n\nFour', 'Hm.', 'Four'],
  ['qwen', '<think>\nCut off </thi', 'Cut off </thi', ''],
  ['plain', '<this> is no <think>', '', '<this> is no <think>'],
] as const)('with the %s template, %j is split into reasoning and answer', (layout, wanted, reasoning, text) => {
  expect(write(wanted, { stop: ['see'] }, layout)).toMatchObject({ reasoning, text })
})

const properties = { city: { type: 'string' }, days: { type: 'integer' } }
const schema = { type: 'object', properties, required: ['city', 'days'] }
const constraint = { type: 'schema', schema }

test.each(['plain', 'qwen'] as const)('the tokens that training gives a %s reply all pass its schema', (layout) => {
  const content = '{"days": 3, "city": "Zürich"}'
  const row = { messages: [...messages, { role: 'assistant' as const, content }] }
  const { tokens, trained } = new ChatFormat(vocabularies[layout]).encode(row).examples[0]!
  const reply = write([...tokens.filter((_, place) => trained[place])], { constraint, close_early: true }, layout)
  expect(reply).toMatchObject({ text: content, finish_reason: 'stop', prompt_tokens: trained.indexOf(1) })
})

test('a model that rambles is closed in time, whatever the number of tokens', () => {
  const fields = { constraint, close_early: true }
  for (let max_tokens = 30; max_tokens < 50; max_tokens++) {
    const reply = write(`<think>Hm</think>{"city": "${'中a\\u00e9'.repeat(20)}`, { ...fields, max_tokens }, 'qwen')
    expect(JSON.parse(reply.text)).toEqual({ city: expect.any(String), days: expect.any(Number) })
    expect(reply.finish_reason).toBe('length')
    expect(reply.completion_tokens).toBeLessThanOrEqual(max_tokens)
  }
  expect(() => write('', { ...fields, max_tokens: 3 })).toThrow('No valid reply fits in 3 tokens.')
})

test('a copied value comes from the last question, and gives way to the schema and to the token limit', () => {
  const copied = { paths: [['city']], whole_words: true }
  function cityFor(content: string, fields: object = {}) {
    const prompt = { messages: [...messages, { role: 'assistant', content: 'Osaka' }, { role: 'user', content }] }
    const reply = write('{"days": 3, "city": "Osaka"}', {
      prompt,
      constraint: { ...constraint, copied },
      close_early: true,
      ...fields,
    })
    return JSON.parse(reply.text).city
  }
  expect(cityFor('Oslo')).toBe('Oslo')
  expect(cityFor('')).toBe('Osaka')
  const long = `Os${'l'.repeat(100)}o`
  expect(cityFor(long, { max_tokens: 40 })).toMatch(/^Osl{1,40}$/)
})

test('a label is one of its list, even where one begins another', () => {
  const labels = ['card', 'card lost', '退款']
  const written = ['card', ' card lost', '退款', 'cart', '<think>'].map(
    (wanted) => write(wanted, { constraint: { type: 'labels', labels } }).text,
  )
  expect(written.slice(0, 4)).toEqual([...labels, 'card'])
  expect(labels).toContain(written[4])
})

const tools = [
  { type: 'function', function: { name: 'weather', parameters: schema } },
  { type: 'function', function: { name: 'time' } },
]
const calls = [
  { name: 'weather', arguments: { days: 2, city: 'a}"' } },
  { name: 'time', arguments: {} },
]

test.each(['plain', 'qwen'] as const)(
  'calls that were trained in the %s form are parsed, and never streamed',
  (layout) => {
    const tool_calls = calls.map((call) => ({ type: 'function', function: call }))
    const row = { messages: [...messages, { role: 'assistant' as const, content: 'One moment.', tool_calls }], tools }
    const { tokens, trained } = new ChatFormat(vocabularies[layout]).encode(row).examples[0]!
    const [wanted, prompt] = [[...tokens.filter((_, place) => trained[place])], { messages, tools }]
    expect(write(wanted, { prompt }, layout)).toMatchObject({
      text: 'One moment.',
      tool_calls: calls,
      finish_reason: 'tool_calls',
      prompt_tokens: trained.indexOf(1),
    })
    expect(write(wanted, { prompt, parallel_tool_calls: false }, layout).tool_calls).toEqual(calls.slice(0, 1))
  },
)

test.each(['plain', 'qwen'] as const)(
  'calls in the %s form are found on request, where no tools are offered',
  (layout) => {
    const tool_calls = calls.map((call) => ({ type: 'function', function: call }))
    const row = { messages: [...messages, { role: 'assistant' as const, content: 'One moment.', tool_calls }] }
    const { tokens, trained } = new ChatFormat(vocabularies[layout]).encode(row).examples[0]!
    const [wanted, fields] = [[...tokens.filter((_, place) => trained[place])], { unlisted_calls: true, stream: false }]
    expect(write(wanted, fields, layout)).toMatchObject({ text: 'One moment.', tool_calls: calls })
    expect(write(wanted, {}, layout).tool_calls).toEqual([])
    expect(write('{"name": "Ada"}', fields, layout)).toMatchObject({ text: '{"name": "Ada"}', tool_calls: [] })
  },
)

test('a tool whose parameters are not JSON Schema can still be called', () => {
  const parameters = { type: 'dict', properties: { days: { type: 'int' } } }
  const prompt = { messages, tools: [{ name: 'weather', parameters }] }
  expect(write('{"name":"weather","arguments":{"days":2}}', { prompt })).toMatchObject({
    tool_calls: [{ name: 'weather', arguments: { days: 2 } }],
    unenforced: ['parameters of weather'],
  })
})

test('tool_choice decides whether there is a call, and to which tool', () => {
  const ask = (wanted: string, tool_choice: unknown) =>
    write(wanted, { prompt: { messages, tools }, tool_choice, close_early: true })
  const call = '{"name":"time","arguments":{}}'
  expect(ask(call, 'auto')).toMatchObject({ text: '', tool_calls: [calls[1]] })
  expect(ask('{"name": "Ada"} ', 'auto')).toMatchObject({ text: '{"name": "Ada"} ', tool_calls: [] })
  expect(ask(call, 'none')).toMatchObject({ text: call, tool_calls: [], finish_reason: 'stop' })
  expect(ask('No.', 'required')).toMatchObject({ text: '', tool_calls: [expect.anything()] })
  expect(ask(call, { name: 'weather' }).tool_calls).toEqual([
    { name: 'weather', arguments: { city: expect.any(String), days: expect.any(Number) } },
  ])
  expect(() => ask('', { name: 'news' })).toThrow('"news", which is not offered')
  expect(() => write('', { tool_choice: 'required' })).toThrow('but none is offered')
})

test.each([
  [1, 1, [0, 1, 2, 3], [0.1, 0.4, 0.3, 0.2]],
  [0.5, 1, [0, 1, 2, 3], [1 / 30, 16 / 30, 9 / 30, 4 / 30]],
  [1, 0.6, [0, 1, 2, 3], [0, 4 / 7, 3 / 7, 0]],
  [1, 1, [0, 3], [1 / 3, 0, 0, 2 / 3]],
  [1, 0, [0, 3], [0, 0, 0, 1]],
  [0, 1, [0, 2], [0, 0, 1, 0]],
])('at temperature %d and top_p %d, draws among %j have the right shares', (temperature, topP, allowed, shares) => {
  const values = Float32Array.of(0.1, 0.4, 0.3, 0.2).map(Math.log)
  const sampling = { temperature, topP, random: new Random(0, 'draws') }
  const draws = Array.from({ length: 5000 }, () => chooseToken(values, sampling, (token) => allowed.includes(token)))
  shares.forEach((share, token) => {
    expect(Math.abs(draws.filter((drawn) => drawn === token).length / draws.length - share)).toBeLessThan(0.02)
  })
})

test('the likeliest tokens come in order', () => {
  expect(likeliest(Float32Array.of(1, 5, 3, 5, 4, 0), 3)).toEqual([1, 3, 4])
})
