/** The API server on the tiny model, used through OpenAI's own client. */
import { once } from 'node:events'
import { readFileSync, statSync, writeFileSync } from 'node:fs'
import { type IncomingMessage, request } from 'node:http'
import { join } from 'node:path'
import OpenAI from 'openai'
import { zodFunction, zodResponseFormat } from 'openai/helpers/zod'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { MAX_BODY_BYTES } from '../../../src-main/services/openai/exchange'
import { MAX_CHOICES } from '../../../src-main/services/openai/fields'
import { keyFile } from '../../../src-main/services/openai/key'
import { MAX_PLACES } from '../../../src-main/services/openai/server'
import { updateRun } from '../../../src-main/store/runs'
import { eventually, runCli, startCli } from '../../support/cli'
import { openRuns } from '../../support/runs'

const { app, recipe, train } = await openRuns()
const labels = ['even', 'odd']
const data = join(app.folder, 'parity.csv')
writeFileSync(data, ['text,label', ...Array.from({ length: 60 }, (_, n) => `Number ${n},${labels[n % 2]}`)].join('\n'))
const { run, model_id: model } = await train({ data, max_steps: 2, checkpoint_every: 1 })
const { url, key } = await app.call('api.start', { targets: [run, recipe.model], port: 0 })

const client = new OpenAI({ baseURL: url, apiKey: key, maxRetries: 0 })
const chats = client.chat.completions
const ask = (content: string) => [{ role: 'user' as const, content }]
const short = { model, messages: ask('Hello'), temperature: 0, max_tokens: 12 }
const textOf = async (changes = {}) => (await chats.create({ ...short, ...changes })).choices[0]!.message.content!
const workers = () => app.context.supervisor.pids('completer')

/** A schema that keeps a reply going until the context is full. */
const endless = {
  type: 'json_schema',
  json_schema: { name: 'long', schema: { type: 'array', items: { type: 'boolean' }, minItems: 200 } },
} as const
const startEndless = (changes = {}) =>
  chats.create({ model, messages: ask('Go'), response_format: endless, ...changes, stream: true })

async function collect<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const all: Item[] = []
  for await (const item of items) all.push(item)
  return all
}

test('a run and its base model are listed, and share one worker', async () => {
  expect((await collect(client.models.list())).map(({ id }) => id)).toEqual([run, model])
  expect(await client.models.retrieve(recipe.model)).toMatchObject({ id: model, object: 'model' })
  const free = { response_format: { type: 'text' } }
  expect(await textOf({ ...free, model: run, max_tokens: 40 })).not.toBe(await textOf({ ...free, max_tokens: 40 }))
  expect(workers()).toHaveLength(1)
})

test('a run follows the checkpoint that it uses, and RUN@STEP stays at its own', async () => {
  const logprobsOf = async (model: string) =>
    (await chats.create({ ...short, model, logprobs: true })).choices[0]!.logprobs
  await app.call('api.start', { targets: [`${run}@1`] })
  const first = await logprobsOf(`${run}@1`)
  expect(await logprobsOf(run)).not.toEqual(first)
  updateRun(app.context.db, run, { checkpoint: 1 })
  expect(await logprobsOf(run)).toEqual(first)
  updateRun(app.context.db, run, { checkpoint: 2 })
  await app.call('api.stop', { model: `${run}@1` })
})

describe('chat', () => {
  test('a stream adds up to the whole reply, with its log-probabilities and usage', async () => {
    const asked = { ...short, n: 2, temperature: 1, seed: 7, logprobs: true, top_logprobs: 3 }
    const whole = await chats.create(asked)
    const stream = chats.stream({ ...asked, stream_options: { include_usage: true } })
    const chunks = await collect(stream)
    expect(await stream.finalChatCompletion()).toMatchObject({ choices: whole.choices, usage: whole.usage })
    expect(chunks.at(-1)).toMatchObject({ object: 'chat.completion.chunk', choices: [], usage: whole.usage })
    expect(chunks.slice(0, -1).every(({ usage }) => usage === null)).toBe(true)

    const [first, second] = whole.choices
    expect(first).toMatchObject({ index: 0, finish_reason: 'length', message: { role: 'assistant' } })
    expect(first!.message.content).not.toBe(second!.message.content)
    expect(first!.logprobs!.content!.map(({ top_logprobs }) => top_logprobs.length)).toEqual(Array(12).fill(3))
    const { prompt_tokens } = (await chats.create(short)).usage!
    expect(whole.usage).toEqual({ prompt_tokens, completion_tokens: 24, total_tokens: prompt_tokens + 24 })
  })

  test('a stop string ends the reply before it', async () => {
    const text = await textOf({ max_tokens: 30 })
    const stop = /(?<=...)[a-z]/s.exec(text)![0]
    const [choice] = (await chats.create({ ...short, max_tokens: 30, stop })).choices
    expect(choice).toMatchObject({ finish_reason: 'stop', message: { content: text.slice(0, text.indexOf(stop)) } })
  })

  test('a run on labels replies with one of them', async () => {
    const { choices } = await chats.create({ model: run, messages: ask('Number 7'), n: 8, temperature: 2, seed: 1 })
    expect([...new Set(choices.map(({ message }) => message.content))].sort()).toEqual(labels)
  })

  test('a label comes with its confidence on request, whole or streamed', async () => {
    const asked = { model: run, messages: ask('Number 7'), confidence: true }
    const [choice] = (await chats.create(asked)).choices
    const { confidence } = choice as { confidence?: number }
    expect(confidence).toBeGreaterThanOrEqual(0.5)
    expect(confidence).toBeLessThanOrEqual(1)
    expect(labels).toContain(choice!.message.content)
    expect((await chats.stream(asked).finalChatCompletion()).choices).toMatchObject([choice!])
  })

  test('JSON follows its schema', async () => {
    const Order = z.object({ size: z.enum(['small', 'large']), paid: z.boolean().nullable() })
    const response_format = zodResponseFormat(Order, 'order')
    const { choices } = await chats.parse({ ...short, max_tokens: 200, response_format })
    expect(Order.safeParse(choices[0]!.message.parsed).success).toBe(true)
    expect(await textOf({ response_format: { type: 'json_object' } })).toMatch(/^\s*\{/)
  })

  test('a tool is called, whole or streamed, and its result is read', async () => {
    const tools = [zodFunction({ name: 'lamp', parameters: z.object({ on: z.boolean() }) })]
    const tool_choice = { type: 'function', function: { name: 'lamp' } } as const
    const asked = { ...short, max_tokens: 100, tools, tool_choice, parallel_tool_calls: false }
    const whole = (await chats.parse(asked)).choices[0]!
    const streamed = (await chats.stream(asked).finalChatCompletion()).choices[0]!
    const call = { type: 'function', function: { name: 'lamp', parsed_arguments: { on: expect.any(Boolean) } } }
    for (const choice of [whole, streamed])
      expect(choice).toMatchObject({ finish_reason: 'tool_calls', message: { content: null, tool_calls: [call] } })
    expect(streamed.message.tool_calls![0]!.function).toEqual(whole.message.tool_calls![0]!.function)

    const several = await chats.create({ ...asked, tool_choice: 'required', parallel_tool_calls: true })
    expect(several.choices[0]!.message.tool_calls![0]).toMatchObject({ function: { name: 'lamp' } })

    async function promptTokensWith(content: string) {
      const result = { role: 'tool' as const, tool_call_id: streamed.message.tool_calls![0]!.id, content }
      const messages = [...short.messages, streamed.message, result]
      return (await chats.create({ ...short, tools, tool_choice: 'none', messages })).usage!.prompt_tokens
    }
    expect(await promptTokensWith('The lamp is lit.')).toBeGreaterThan(await promptTokensWith('Lit'))
  })

  test('what has no effect is named in a header, or refused if the schema is strict', async () => {
    const schema = { type: 'object', properties: { 名: { type: 'string', pattern: '^a' } } }
    const asked = (strict: boolean) => ({
      ...short,
      response_format: { type: 'json_schema', json_schema: { name: 'id', schema, strict } } as const,
    })
    const { response } = await chats.create({ ...asked(false), user: 'someone' }).withResponse()
    const param = 'response_format.json_schema.schema'
    expect(response.headers.get('whetstone-unused')).toBe(`user, ${param}: pattern at #/properties/?`)
    await expect(chats.create(asked(true))).rejects.toMatchObject({ code: 'unsupported_parameter', param })
  })
})

test('text is continued for several prompts, whole or streamed', async () => {
  const asked = { model, prompt: ['Once upon', 'In the'], temperature: 0, max_tokens: 6, logprobs: 2 }
  const { choices, usage } = await client.completions.create(asked)
  const pieces = (await collect(await client.completions.create({ ...asked, stream: true }))).flatMap((c) => c.choices)
  expect(usage!.completion_tokens).toBe(12)
  for (const { index, text, logprobs, finish_reason } of choices) {
    const own = pieces.filter((piece) => piece.index === index)
    expect(own.map((piece) => piece.text).join('')).toBe(text)
    expect(own.flatMap((piece) => piece.logprobs?.text_offset ?? [])).toEqual(logprobs!.text_offset)
    expect([own.at(-1)!.finish_reason, finish_reason]).toEqual(['length', 'length'])
    expect(logprobs!.text_offset![0]).toBe(asked.prompt[index]!.length)
    expect(logprobs!.token_logprobs).toEqual(logprobs!.top_logprobs!.map((top) => Math.max(...Object.values(top))))
  }
  const echoed = await client.completions.create({ ...asked, logprobs: null, echo: true })
  expect(echoed.choices[1]!.text).toBe(`In the${choices[1]!.text}`)
})

test('sixteen clients at once get the replies that they get alone', async () => {
  const reply = async (index: number) => {
    const own = { model: index % 2 ? run : model, messages: ask('Count. '.repeat(index + 1)), seed: index }
    const asked = { ...short, ...own, temperature: index % 3 ? 1 : 0, logprobs: true }
    return (await chats.create({ ...asked, response_format: { type: 'text' } })).choices
  }
  const together = await Promise.all(Array.from({ length: 16 }, (_, index) => reply(index)))
  for (const [index, choices] of together.entries()) expect(await reply(index)).toEqual(choices)
  expect(new Set(together.map(([choice]) => choice!.message.content)).size).toBe(16)
})

test.skipIf(process.platform === 'win32')('a full queue refuses more, until its clients hang up', async () => {
  // While the worker is suspended no reply can end, so only hanging up frees a place.
  process.kill(workers()[0]!, 'SIGSTOP')
  const hangUp = new AbortController()
  const probe = () => chats.create({ ...short, model: 'absent' }).catch((error: unknown) => error)
  try {
    for (let taken = 0; taken < MAX_PLACES; taken += MAX_CHOICES) {
      const asked = { model, messages: ask('Go'), response_format: endless, n: MAX_CHOICES }
      chats.create(asked, { signal: hangUp.signal, maxRetries: 5 }).catch(() => {})
    }
    await eventually(async () => expect(await probe()).toBeInstanceOf(OpenAI.RateLimitError), 100)
    expect(((await probe()) as InstanceType<typeof OpenAI.RateLimitError>).headers.get('retry-after')).toBe('1')
    hangUp.abort()
    await eventually(async () => expect(await probe()).toBeInstanceOf(OpenAI.NotFoundError))
  } finally {
    process.kill(workers()[0]!, 'SIGCONT')
  }
  expect(await textOf()).not.toBe('')
})

describe('an error', () => {
  const shaped = (status: number | undefined, code: string, param: string | null = null) => ({
    status,
    error: { code, param, message: expect.any(String), type: expect.stringMatching(/_error$/) },
  })

  /** Sends what the client would not. The body goes in chunks, with no length ahead of it. */
  async function post(body: string, headers = {}) {
    const sent = request(`${url}/completions`, {
      method: 'POST',
      headers: { authorization: `Bearer ${key}`, ...headers },
    })
    sent.write(body)
    const [response] = (await once(sent.end(), 'response')) as [IncomingMessage]
    return { status: response.statusCode, ...JSON.parse((await collect(response)).join('')) }
  }

  test("has OpenAI's shape and status", async () => {
    await expect(client.withOptions({ apiKey: 'wrong' }).models.list()).rejects.toMatchObject(
      shaped(401, 'invalid_api_key'),
    )
    await expect(textOf({ model: 'absent' })).rejects.toMatchObject(shaped(404, 'model_not_found', 'model'))
    await expect(client.embeddings.create({ model, input: 'a' })).rejects.toMatchObject(shaped(404, 'unknown_url'))
    await expect(textOf({ store: true })).rejects.toMatchObject(shaped(400, 'unsupported_parameter', 'store'))
    for (const stream of [false, true]) {
      const long = chats.create({ ...short, messages: ask('word '.repeat(600)), stream })
      await expect(long).rejects.toMatchObject(shaped(400, 'context_length_exceeded', 'messages'))
    }
    const huge = 'a'.repeat(MAX_BODY_BYTES + 1)
    await expect(textOf({ messages: ask(huge) })).rejects.toMatchObject(shaped(413, 'request_too_large'))
    const copied = textOf({ messages: ask(huge.slice(0, 1e6)), n: 20 })
    await expect(copied).rejects.toMatchObject(shaped(413, 'request_too_large', 'n'))
    expect(await post(huge)).toEqual(shaped(413, 'request_too_large'))
    expect(await post('{"model":')).toEqual(shaped(400, 'invalid_json'))
    expect(await post('['.repeat(100_000) + ']'.repeat(100_000))).toEqual(shaped(400, 'invalid_json'))
    expect(await post('{}', { host: 'rebound.test' })).toEqual(shaped(403, 'access_denied'))
    expect(await post('{}', { origin: 'http://page.test' })).toEqual(shaped(403, 'access_denied'))
  })

  test('ends a stream whose worker dies, and the next request is answered', async () => {
    const before = await textOf()
    const stream = await startEndless({ n: 32 })
    process.kill(workers()[0]!, 'SIGKILL')
    await expect(collect(stream)).rejects.toMatchObject(shaped(undefined, 'worker_died'))
    expect(await textOf()).toBe(before)
  })
})

test("the command serves with the home's key, refuses a busy port, and ends on Ctrl-C", async () => {
  const busy = await runCli(app.home.root, ['api', run, '--port', new URL(url).port, '--new-key', '--json'])
  expect(busy).toMatchObject({ status: 2, last: { error: { code: 'in_use' } } })

  using command = startCli(app.home.root, ['api', run, '--json'])
  const printed = await command.line((line) => line.url)
  expect(printed).toEqual({ url: expect.stringMatching(/^http:\/\/127\.0\.0\.1:\d+\/v1$/), key, models: [run] })
  const reply = await client.withOptions({ baseURL: printed.url }).chat.completions.create({ ...short, model: run })
  expect(labels).toContain(reply.choices[0]!.message.content)
  command.child.kill('SIGINT')
  if (process.platform !== 'win32') expect(await command.finished).toMatchObject({ status: 0, stderr: '' })
})

test('a removed run ends its requests, a new key replaces the old, and the last model closes the server', async () => {
  const stream = await startEndless({ model: run, n: 32 })
  const ended = expect(collect(stream)).rejects.toMatchObject({ code: 'model_not_found' })
  await app.call('runs.remove', { run })
  await ended

  const { server } = await app.call('api.replaceKey', {})
  expect(server).toEqual({ url, models: [model], key: readFileSync(keyFile(app.home), 'utf8').trim() })
  if (process.platform !== 'win32') expect(statSync(keyFile(app.home)).mode & 0o077).toBe(0)
  await expect(client.models.list()).rejects.toBeInstanceOf(OpenAI.AuthenticationError)

  expect(await app.call('api.stop', { model })).toEqual({ server: null })
  await expect(client.models.list()).rejects.toBeInstanceOf(OpenAI.APIConnectionError)
  expect([...workers(), ...app.context.supervisor.pids('classifier')]).toEqual([])
})

test('a target that cannot be served leaves no server and no worker', async () => {
  await expect(app.call('api.start', { targets: [model, 'run-0000000000'] })).rejects.toMatchObject({
    code: 'not_found',
  })
  expect([await app.call('api.show', {}), workers()]).toEqual([{ server: null }, []])
})
