import { join } from 'node:path'
import { afterAll, afterEach, expect, test, vi } from 'vitest'
import { type Completion, CompletionRequest } from '../../../src-main/contract/workers/completer'
import { bytesOf } from '../../../src-main/formats/grammar/state'
import { writeAdapter } from '../../../src-main/models/adapters/adapter-file'
import { Lora } from '../../../src-main/models/adapters/lora'
import { LanguageModel } from '../../../src-main/models/language-model'
import { Completer } from '../../../src-main/sampling/completion/completer'
import type { Limits } from '../../../src-main/sampling/completion/scheduler'
import { Spelling } from '../../../src-main/sampling/completion/spelling'
import type { DeviceOptions } from '../../../src-main/tensor/device'
import { Graph } from '../../../src-main/tensor/graph'
import { KeyValueCache } from '../../../src-main/tensor/key-value-cache'
import { Operations } from '../../../src-main/tensor/operations'
import { ChatFormat } from '../../../src-main/tokenization/chat-format'
import { openVocabulary } from '../../../src-main/tokenization/vocabulary'
import { temporaryFolder } from '../../support/app'
import { portablePath, randomAdapter, relativeError, tunedPaths } from '../../support/engine'
import { tinyModel } from '../../support/models'

const folder = temporaryFolder()
const model = await LanguageModel.load(await tinyModel(), portablePath.options)
const adapters = [1, 2, 3, 4, 5, 6].map((seed) => join(folder.path, `${seed}.gguf`))
for (const [index, path] of adapters.entries()) await writeAdapter(path, model, randomAdapter(model, index))
const broken = randomAdapter(model)
for (const { a, b } of broken.layers.values()) for (const factor of [a, b]) factor.fill(1e30)
await writeAdapter(join(folder.path, 'broken.gguf'), model, broken)
afterEach(() => vi.restoreAllMocks())
afterAll(() => [model, folder].forEach((each) => each[Symbol.dispose]()))

const fastest = (tunedPaths[0] ?? portablePath).options
const open = (limits: Partial<Limits> = {}, options: DeviceOptions = fastest, path = model.gguf.path) =>
  Completer.open(path, options, limits)
const chat = (content: string) => ({ messages: [{ role: 'user' as const, content }] })

function ask(
  completer: Completer,
  content: string,
  fields: object = {},
  signal = new AbortController().signal,
  report?: () => void,
) {
  const base = { model: '', adapter: null, threads: 1, prompt: chat(content), max_tokens: 8, logprobs: 2 }
  return completer.complete(CompletionRequest.parse({ ...base, ...fields }), signal, report)
}

/** The number of tokens in each forward pass from now on. */
function watchPasses() {
  const spy = vi.spyOn(LanguageModel.prototype, 'nextLogits')
  return () => spy.mock.calls.map(([, { tree }]) => tree.tokens.length)
}

/** How much of a prompt was cached does depend on the other requests. */
const exactPart = (reply: Completion) => ({ ...reply, cached_tokens: 0 })

test.each([portablePath, ...tunedPaths.slice(0, 1)])(
  'a reply has the log-probabilities that training computes: $name',
  async ({ options, precision }) => {
    await using completer = await open({ promptTokens: 7 }, options)
    using vocabulary = await openVocabulary(model.gguf.path)
    const constraint = { type: 'labels', labels: ['one long label', 'another label'] }
    const fields = { adapter: adapters[0], constraint, max_tokens: 30 }
    const [reply] = await Promise.all([ask(completer, 'Say a word', fields), ask(completer, 'Say more', fields)])

    const format = new ChatFormat(vocabulary)
    const spelling = new Spelling(model.gguf, vocabulary)
    const written = reply.logprobs!.flatMap(({ token }) => spelling.spell(bytesOf(token))!)
    const tokens = Int32Array.from([...format.prompt(chat('Say a word')), ...written])
    const tree = { tokens, positions: tokens.map((_, place) => place), ends: tokens.map(() => tokens.length) }
    const targets = Int32Array.from(written)
    const places = targets.map((_, index) => reply.prompt_tokens - 1 + index)
    using tuning = new Lora(model, randomAdapter(model, 0))
    using graph = new Graph(model.device)
    const expected = await model.logProbabilities(new Operations(graph), { tree, places, targets }, { tuning })
    const actual = reply.logprobs!.map(({ logprob }) => logprob)
    expect(relativeError(actual, await graph.evaluate(expected))).toBeLessThan(precision)
  },
)

const cases = [
  ...tunedPaths.map(({ name, options }) => ({ name, options, architecture: 'llama' })),
  ...tunedPaths
    .slice(0, 1)
    .flatMap((path) => ['gemma2', 'qwen3moe'].map((architecture) => ({ ...path, architecture }))),
]

test.each(cases)(
  'a reply is the same to the last bit alone and in a crowd: $architecture, $name',
  async ({ options, architecture }) => {
    const path = await tinyModel('q4_0', architecture)
    const requests = Array.from({ length: 8 }, (_, index) => ({
      content: `Tell me of ${'this and '.repeat(index % 5)}that`,
      fields: {
        adapter: architecture === 'llama' ? [null, ...adapters][index % 3] : null,
        temperature: index % 2,
        seed: index,
      },
    }))
    await using alone = await open({ replies: 1, draftedPass: 0 }, options, path)
    await using crowded = await open({ promptTokens: 20 }, options, path)
    const expected = await Promise.all(requests.map(({ content, fields }) => ask(alone, content, fields)))
    const replies = await Promise.all(requests.map(({ content, fields }) => ask(crowded, content, fields)))
    expect(replies.map(exactPart)).toEqual(expected.map(exactPart))
  },
)

test('a seed decides what is drawn, and without one each call draws anew', async () => {
  await using completer = await open()
  const seeds = [1, 2, 2 ** 32 + 1, undefined, undefined]
  const replies = await Promise.all(seeds.map((seed) => ask(completer, 'Go', { temperature: 2, seed })))
  expect(new Set(replies.map(({ log_probability }) => log_probability)).size).toBe(seeds.length)
})

test('a prefix is computed once, whether its prompts come together or later', async () => {
  await using completer = await open({ draftedPass: 0 })
  const passes = watchPasses()
  const shots = 'A question and its answer. '.repeat(8)
  const together = await Promise.all(['a', 'b', 'c'].map((row) => ask(completer, shots + row, { max_tokens: 1 })))
  const replies = [...together, await ask(completer, `${shots}d`, { max_tokens: 1 })]
  const computed = passes().reduce((sum, tokens) => sum + tokens)
  expect(computed).toBeLessThan(1.5 * replies[0]!.prompt_tokens)
  expect(replies.reduce((sum, reply) => sum + reply.prompt_tokens - reply.cached_tokens, 0)).toBe(computed)
  expect((await ask(completer, `${shots}d`, { adapter: adapters[0] })).cached_tokens).toBe(0)
})

test('a short request is answered while a long prompt is still being read', async () => {
  await using completer = await open({ promptTokens: 16, draftedPass: 0 })
  const passes = watchPasses()
  const finished: string[] = []
  const prompts = { long: 'word '.repeat(80), short: 'Hi' }
  await Promise.all(
    Object.entries(prompts).map(([name, content]) =>
      ask(completer, content, { max_tokens: name === 'long' ? 1 : 4 }).then(() => finished.push(name)),
    ),
  )
  expect(finished).toEqual(['short', 'long'])
  expect(Math.max(...passes())).toBeLessThanOrEqual(18)
})

test.skipIf(tunedPaths.length === 0)('replies that outgrow the cache take turns in it, and do not change', async () => {
  const fields = { constraint: { type: 'schema', schema: { type: 'string', minLength: 200 } }, max_tokens: 40 }
  const all = (completer: Completer) => Promise.all([...'abcd'].map((content) => ask(completer, content, fields)))
  await using roomy = await open()
  await using tight = await open({ cells: 100 })
  const expected = await all(roomy)
  const reserve = vi.spyOn(KeyValueCache.prototype, 'reserve')
  expect((await all(tight)).map(exactPart)).toEqual(expected.map(exactPart))
  expect(Math.max(...reserve.mock.calls.map(([cells]) => cells))).toBe(100)
})

test.skipIf(tunedPaths.length === 0)(
  'a reply like an earlier one takes fewer passes, and is the same on more threads',
  async () => {
    await using completer = await open()
    const first = await ask(completer, 'Go', { max_tokens: 20 })
    const passes = watchPasses()
    expect(exactPart(await ask(completer, 'Go', { max_tokens: 20, threads: 2 }))).toEqual(exactPart(first))
    expect(passes().length).toBeLessThan(first.completion_tokens / 3)
  },
)

test('a cancelled request gives its place to the next at once', async () => {
  await using completer = await open({ replies: 1, draftedPass: 0 })
  const passes = watchPasses()
  const [running, waiting] = [new AbortController(), new AbortController()]
  const endless = {
    max_tokens: 400,
    stream: true,
    constraint: { type: 'schema', schema: { type: 'string', minLength: 900 } },
  }
  let passesBefore = NaN
  function hangUp() {
    passesBefore = passes().length
    for (const each of [waiting, running]) each.abort()
  }
  const outcomes = await Promise.allSettled([
    ask(completer, 'a', endless, running.signal, hangUp),
    ask(completer, 'b', endless, waiting.signal),
    ask(completer, 'c', { max_tokens: 1 }),
  ])
  expect(outcomes).toMatchObject([
    { reason: { name: 'AbortError' } },
    { reason: { name: 'AbortError' } },
    { status: 'fulfilled' },
  ])
  expect(passes()).toHaveLength(passesBefore + 1)
})

test('bad requests fail alone', async () => {
  await using completer = await open()
  const outcomes = await Promise.allSettled([
    ask(completer, 'word '.repeat(600)),
    ask(completer, '', { prompt: { text: '' } }),
    ask(completer, 'Go', { constraint: { type: 'schema', schema: { enum: [] } } }),
    ask(completer, 'Go', { adapter: model.gguf.path }),
    ask(completer, 'Go', { adapter: join(folder.path, 'broken.gguf') }),
    ask(completer, 'Go'),
  ])
  expect(outcomes.map((each) => (each.status === 'rejected' ? each.reason.code : 'answered'))).toEqual([
    ...['limit_exceeded', 'bad_request', 'bad_request', 'bad_adapter', 'diverged', 'answered'],
  ])
})

test('a pass that fails ends only the replies in it', async () => {
  await using completer = await open()
  const expected = await ask(completer, 'Go', { adapter: adapters[0] })
  vi.spyOn(LanguageModel.prototype, 'nextLogits').mockRejectedValueOnce(new Error('No memory.'))
  const outcomes = await Promise.allSettled([ask(completer, 'Go'), ask(completer, 'Go', { adapter: adapters[0] })])
  expect(outcomes).toMatchObject([{ reason: { message: 'No memory.' } }, { value: { text: expected.text } }])
})

test('only a few adapters stay loaded once their replies are done', async () => {
  await using completer = await open()
  const dispose = vi.spyOn(Lora.prototype, Symbol.dispose)
  await Promise.all(adapters.map((adapter) => ask(completer, 'Go', { adapter, max_tokens: 2 })))
  await ask(completer, 'Go', { max_tokens: 1 })
  expect(dispose).toHaveBeenCalledTimes(adapters.length - 4)
})
