/** How requests are read and replies laid out. No model is loaded. */
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import type { Run } from '../../../src-main/contract/run'
import type { TaskSpec } from '../../../src-main/contract/task'
import { chatEndpoint } from '../../../src-main/services/openai/chat-endpoint'
import { ApiError } from '../../../src-main/services/openai/errors'
import type { ServedModel } from '../../../src-main/services/openai/served-model'
import { logprobsAfter, textEndpoint } from '../../../src-main/services/openai/text-endpoint'

const plain = {} as ServedModel
const runOf = (recipe: object, task?: Partial<TaskSpec>) =>
  ({ run: { recipe: { method: 'sft', ...recipe } } as Run, task }) as ServedModel

const hello = { role: 'user', content: 'Hello' }
const tool = { type: 'function', function: { name: 'look' } }
const call = (id: string) => ({ id, type: 'function', function: { name: 'look', arguments: '{}' } })
const result = (id: string) => ({ role: 'tool', tool_call_id: id, content: `Result ${id}` })

const chatJobs = (fields: object, served = plain) =>
  chatEndpoint.choices(chatEndpoint.parse({ model: 'm', messages: [hello], ...fields }), served).map(({ job }) => job)
const chatJob = (fields: object, served = plain) => chatJobs(fields, served)[0]!
const textJobs = (fields: object) =>
  textEndpoint.choices(textEndpoint.parse({ model: 'm', prompt: 'Once', ...fields }), plain).map(({ job }) => job)

function refusalOf(work: () => unknown): ApiError {
  try {
    work()
  } catch (error) {
    if (error instanceof ApiError) return error
    throw error
  }
  return expect.fail('The request was accepted.')
}

describe('a chat request', () => {
  test.each<[string, string, object]>([
    ['unsupported_parameter', 'frequency_penalty', { frequency_penalty: 0.5 }],
    ['unsupported_parameter', 'logit_bias', { logit_bias: { 5: 100 } }],
    ['unsupported_parameter', 'store', { store: true }],
    ['unsupported_parameter', 'functions', { functions: [{ name: 'look' }] }],
    ['unsupported_parameter', 'reasoning_effort', { reasoning_effort: 'high' }],
    ['unknown_parameter', 'top_k', { top_k: 40 }],
    ['unknown_parameter', 'messages[0].weight', { messages: [{ ...hello, weight: 0 }] }],
    ['missing_required_parameter', 'model', { model: undefined }],
    ['invalid_type', 'temperature', { temperature: 'hot' }],
    ['invalid_value', 'n', { n: 129 }],
    ['invalid_value', 'messages', { messages: [] }],
    ['invalid_value', 'messages[0].name', { messages: [{ ...hello, name: 'caller' }] }],
    ['invalid_value', 'messages[0].content', { messages: [{ role: 'user' }] }],
    ['invalid_value', 'messages[0].content[0].type', { messages: [{ ...hello, content: [{ type: 'file' }] }] }],
    ['invalid_value', 'messages[1].tool_call_id', { messages: [hello, result('a')] }],
    ['invalid_value', 'messages[1].tool_calls', { messages: [hello, { role: 'assistant', tool_calls: [call('a')] }] }],
    ['invalid_value', 'tools', { tools: [tool, tool] }],
    ['invalid_value', 'tools[0].type', { tools: [{ type: 'custom', custom: { name: 'look' } }] }],
    ['invalid_value', 'tool_choice', { tool_choice: 'required' }],
    ['invalid_value', 'tool_choice', { tools: [tool], tool_choice: { ...tool, function: { name: 'leap' } } }],
    ['invalid_value', 'confidence', { confidence: true }],
    ['invalid_value', 'top_logprobs', { top_logprobs: 2 }],
    ['invalid_value', 'max_tokens', { max_tokens: 2, max_completion_tokens: 3 }],
    ['invalid_value', 'stream_options', { stream_options: { include_usage: true } }],
  ])('is refused with %s for %s', (code, param, fields) => {
    expect(refusalOf(() => chatJob(fields))).toMatchObject({ status: 400, code, param })
  })

  test('means the same with nulls and neutral values as without', () => {
    const neutral = { frequency_penalty: 0, logit_bias: {}, store: false, modalities: ['text'], tools: [], n: 1 }
    expect(chatJob({ ...neutral, stop: null, seed: null, audio: null, max_tokens: null })).toEqual(chatJob({}))
  })

  test('has its parts joined, and its tool results put in the order of their calls', () => {
    const parts = ['One', 'Two'].map((text) => ({ type: 'text', text }))
    const asked = { role: 'assistant', content: null, refusal: null, tool_calls: [call('a'), call('b')] }
    const messages = [{ role: 'developer', content: parts }, hello, asked, result('b'), result('a'), hello]
    expect(chatJob({ messages }).prompt).toEqual({
      messages: [
        { role: 'system', content: 'One\nTwo' },
        hello,
        { role: 'assistant', content: '', tool_calls: asked.tool_calls },
        { role: 'tool', content: 'Result a' },
        { role: 'tool', content: 'Result b' },
        hello,
      ],
    })
  })

  test("gets the run's system prompt, unless it has its own", () => {
    const served = { ...runOf({}), system: 'Be brief.' }
    expect(chatJob({}, served).prompt).toEqual({ messages: [{ role: 'system', content: 'Be brief.' }, hello] })
    const messages = [{ role: 'system', content: 'Be long.' }, hello]
    expect(chatJob({ messages }, served).prompt).toEqual({ messages })
  })

  test('to a run on plain text has no chat template', () => {
    expect(chatJob({}, runOf({ method: 'text' })).prompt).toEqual({ text: 'Hello' })
  })

  test("is held to the run's task, and is greedy, unless it says otherwise", () => {
    const labels = runOf({}, { kind: 'labels', labels: [{ label: 'yes', rows: 1 }] })
    const schema = { type: 'object' }
    expect(chatJob({}, labels)).toMatchObject({ constraint: { type: 'labels', labels: ['yes'] }, temperature: 0 })
    const json = runOf({}, { kind: 'json', schema, max_tokens: 50 })
    expect(chatJob({}, json)).toMatchObject({ constraint: { schema }, max_tokens: 50, close_early: true })
    expect(chatJob({ max_tokens: 500 }, json)).toMatchObject({ constraint: { schema }, max_tokens: 500 })
    expect(chatJob({ response_format: { type: 'json_object' } }, labels).constraint).toEqual({ type: 'json' })
    const free = chatJob({ response_format: { type: 'text' }, temperature: 0.5 }, labels)
    expect(free).toMatchObject({ constraint: undefined, temperature: 0.5 })
    expect(chatJob({}, runOf({}, { kind: 'text' }))).toMatchObject({ constraint: undefined, temperature: 1 })
  })

  test('gives each of its choices a safe seed of its own', () => {
    const seeds = chatJobs({ n: 3, seed: 2 ** 63 }).map(({ seed }) => seed)
    expect(new Set(seeds.filter(Number.isSafeInteger)).size).toBe(3)
  })

  test('is accepted or refused by name, whatever its fields hold', () => {
    const names = ['messages', 'tools', 'tool_choice', 'response_format', 'stop', 'stream_options', 'seed', '__proto__']
    const property = fc.property(fc.constantFrom(...names), fc.jsonValue({ maxDepth: 3 }), (name, value) => {
      try {
        chatJob({ [name]: value })
      } catch (error) {
        expect(error).toMatchObject({ status: 400, param: expect.stringContaining(name) })
      }
    })
    fc.assert(property, { seed: 1, numRuns: 300 })
  })
})

describe('a text request', () => {
  test.each([
    ['prompt[0]', { prompt: [1, 2] }],
    ['suffix', { suffix: 'The end.' }],
    ['best_of', { best_of: 3 }],
    ['echo', { echo: true, logprobs: 0 }],
    ['n', { prompt: ['a', 'b'], n: 65 }],
  ])('is refused for %s', (param, fields) => {
    expect(refusalOf(() => textJobs(fields))).toMatchObject({ status: 400, param })
  })

  test('names the tokens that split a character by their bytes, and counts offsets in characters', () => {
    const entry = (...bytes: number[]) => ({
      token: Buffer.from(bytes).toString(),
      bytes,
      logprob: -1,
      top_logprobs: [],
    })
    const layOut = logprobsAfter('😀 ')
    expect(layOut([entry(0xe4, 0xb8), entry(0xad)])).toMatchObject({
      tokens: ['bytes:\\xe4\\xb8', 'bytes:\\xad'],
      text_offset: [2, 3],
    })
    expect(layOut([entry(0x61)])).toMatchObject({ top_logprobs: [{ a: -1 }], text_offset: [3] })
  })
})
