/** Checks that what a template writes for a call is what the grammars accept, and what the parsers read back. */
import fc from 'fast-check'
import { expect } from 'vitest'
import type { Tool, ToolCall } from '../../src-main/contract/agent'
import type { Message } from '../../src-main/contract/dataset'
import type { TemplateSettings } from '../../src-main/contract/template-settings'
import { CompletionRequest } from '../../src-main/contract/workers/completer'
import type { Json, JsonObject } from '../../src-main/formats/json'
import { schemaViolation } from '../../src-main/formats/json-schema'
import { Random } from '../../src-main/formats/random'
import { Prompter } from '../../src-main/sampling/completion/opening'
import { Spelling } from '../../src-main/sampling/completion/spelling'
import { Writer } from '../../src-main/sampling/completion/writer'
import { toolGrammar } from '../../src-main/sampling/gbnf'
import { Grammar } from '../../src-main/sampling/grammar'
import { parseAction } from '../../src-main/sampling/parse-action'
import { framingAfter, ShownReply } from '../../src-main/sampling/shown-reply'
import { llama } from '../../src-main/tensor/ggml/llama-functions'
import { quietenLog } from '../../src-main/tensor/ggml/llama-log'
import { ChatFormat } from '../../src-main/tokenization/chat-format'
import { plainCall } from '../../src-main/tokenization/plain-tools'
import type { Family } from './published-templates'

const PIECES = [...'aZ1 é語😀"\'\\\n{}[]()<>,:=', 'true', 'None', '12', '\\n']

/** Schemas, each with a value that fits it. */
function typedValues(pieces: string[]): fc.Arbitrary<[JsonObject, Json]> {
  const typed = (schema: JsonObject, values: fc.Arbitrary<Json>) =>
    values.map((value): [JsonObject, Json] => [schema, value])
  const text = fc.array(fc.constantFrom(...pieces), { maxLength: 6 }).map((parts) => parts.join(''))
  const number = fc.integer({ min: -9999, max: 9999 })
  const nested = { type: 'object', properties: { b: { type: 'string' }, c: { type: ['boolean', 'null'] } } }
  return fc.oneof(
    { weight: 4, arbitrary: typed({ type: 'string' }, text) },
    typed({ type: 'integer' }, number),
    typed(
      { type: 'number' },
      number.map((value) => value / 8),
    ),
    typed({ type: 'boolean' }, fc.boolean()),
    typed({ type: ['integer', 'null'] }, fc.option(number)),
    typed({ type: 'string', enum: ['7', "it's", 'é'] }, fc.constantFrom('7', "it's", 'é')),
    typed({ type: 'array', items: { type: 'string' } }, fc.array(text, { maxLength: 3 })),
    typed(
      nested,
      fc.tuple(text, fc.option(fc.boolean())).map(([b, c]) => ({ b, c })),
    ),
  )
}

/** A tool, and a call of it that leaves out some of the optional arguments. */
function calls(name: string, pieces: string[]): fc.Arbitrary<{ tool: Tool; call: ToolCall }> {
  const fields = fc.array(fc.tuple(typedValues(pieces), fc.constantFrom('required', 'given', 'absent')), {
    maxLength: 4,
  })
  return fields.map((all) => {
    const named = all.map(([[schema, value], use], at) => ({
      key: ['to', 'From', 'a_1', 'm'][at]!,
      schema,
      value,
      use,
    }))
    const parameters = {
      type: 'object',
      properties: Object.fromEntries(named.map(({ key, schema }) => [key, schema])),
      required: named.filter(({ use }) => use === 'required').map(({ key }) => key),
    }
    const given = named.filter(({ use }) => use !== 'absent').map(({ key, value }) => [key, value] as const)
    return {
      tool: { type: 'function', function: { name, description: 'Does.', parameters } },
      call: { name, arguments: Object.fromEntries(given) },
    }
  })
}

const messages: Message[] = [{ role: 'user', content: 'Go' }]

/** Stands for a model that wants to write given tokens, as an agent and through the API. */
export class ScriptedModel implements Disposable {
  readonly format: ChatFormat
  private readonly prompter: Prompter
  private readonly spelling: Spelling
  private readonly model

  constructor(
    private readonly family: Family,
    private readonly settings: TemplateSettings = {},
  ) {
    this.format = new ChatFormat(family.vocabulary(settings))
    this.prompter = new Prompter(family.vocabulary(), 8192)
    this.spelling = new Spelling(family.header, family.vocabulary())
    using _log = quietenLog()
    this.model = llama().loadModelSync(family.header.path, { ...llama().modelDefaults(), vocab_only: true })!
  }

  /** The tokens that a reply is trained as. */
  tokensOf(tools: Tool[], made: ToolCall[], more: Partial<Message> = {}): number[] {
    const tool_calls = made.map((call) => ({ type: 'function', function: call }))
    const reply: Message = { role: 'assistant', content: '', ...(made.length > 0 && { tool_calls }), ...more }
    const { tokens, trained } = this.format.encode({ messages: [...messages, reply], tools }).examples[0]!
    return [...tokens.subarray(trained.indexOf(1))]
  }

  /** The reply of the API's writer. Past the end of `script`, the model's choices are random. */
  complete(tools: Tool[], script: number[], fields: object = {}, seed = 0) {
    const base = { model: '', adapter: null, threads: 1, temperature: 0, max_tokens: 1000, ...this.settings }
    const request = CompletionRequest.parse({ ...base, prompt: { messages, tools }, ...fields })
    const writer = new Writer(request, this.prompter.open(request), this.spelling, () => {})
    const random = new Random(seed, 'logits')
    const values = new Float32Array(this.family.header.length('tokenizer.ggml.tokens')!)
    for (let place = 0; ; place++) {
      for (let token = 0; token < values.length; token++) values[token] = place < script.length ? 0 : random.next()
      if (place < script.length) values[script[place]!] = 8
      if (writer.next({ values, logSum: 9 }) === undefined) return writer.finish(0)
    }
  }

  /** Whether an agent's grammar accepts `tokens`, and the action that they are read as. */
  act(tools: Tool[], tokens: number[]) {
    const { format } = this
    const shape = format.ownCall ?? plainCall
    const framing = framingAfter(format, format.prompt({ messages, tools }))
    using grammar = Grammar.parse(llama().vocabulary(this.model), toolGrammar(tools, shape, framing))
    const isAccepted = tokens.every((token) => grammar.allows(token) && (grammar.accept(token), true))
    const reply = new ShownReply(framing)
    reply.add(this.family.tokenizer.detokenize(tokens.slice(0, -1)), true)
    return { isAccepted, text: reply.text, ...parseAction(reply.answer.trim(), true, { tools }, shape) }
  }

  [Symbol.dispose](): void {
    llama().freeModel(this.model)
  }
}

/** `unwritable` lists the characters that the template cannot write in a string without ambiguity. */
export function checkRoundTrips(model: ScriptedModel, unwritable = '', numRuns = 20): void {
  const pieces = PIECES.filter((piece) => !unwritable.includes(piece))
  const { format } = model
  const reasons = format.supportsReasoning && format.reasoningAfter(format.prompt({ messages })) !== 'closed'
  const thoughts = fc.constantFrom('', ...(reasons ? ['So, {x}.\nGo.'] : []))
  const property = fc.property(calls('get', pieces), calls('get_all', pieces), thoughts, (one, other, reasoning) => {
    const tools = [one.tool, other.tool]
    const more = reasoning ? { reasoning_content: reasoning } : {}
    const tokens = model.tokensOf(tools, [other.call], more)
    expect(model.act(tools, tokens)).toMatchObject({ isAccepted: true, fault: null })
    expect(model.act(tools, tokens).call).toEqual(other.call)

    const made = format.ownCall?.isSingle ? [one.call] : [one.call, other.call]
    for (const tool_choice of ['auto', 'required']) {
      const { text, tool_calls, ...reply } = model.complete(tools, model.tokensOf(tools, made, more), { tool_choice })
      expect([text, tool_calls, reply.reasoning, reply.finish_reason]).toEqual(['', made, reasoning, 'tool_calls'])
    }
  })
  fc.assert(property, { seed: 1, numRuns })
}

/** A model that writes noise is still held to valid calls, and one that wants the wrong type does not get it. */
export function checkConstraints(model: ScriptedModel, numRuns = 10): void {
  const property = fc.property(calls('get', PIECES), fc.nat(), ({ tool }, seed) => {
    const fields = { tool_choice: 'required', close_early: true, max_tokens: 300 }
    const { tool_calls } = model.complete([tool], [], fields, seed)
    expect(tool_calls.length).toBeGreaterThan(0)
    for (const call of tool_calls) expect(schemaViolation(call.arguments, tool.function.parameters!, 'it')).toBeNull()
  })
  fc.assert(property, { seed: 1, numRuns })

  const parameters = { type: 'object', properties: { id: { type: 'integer' } }, required: ['id'] }
  const tools: Tool[] = [{ type: 'function', function: { name: 'get', description: 'Gets.', parameters } }]
  for (const given of [{ id: 'seven' }, {}] as JsonObject[]) {
    const tokens = model.tokensOf(tools, [{ name: 'get', arguments: given }])
    expect(model.act(tools, tokens)).toMatchObject({
      isAccepted: false,
      call: null,
      fault: expect.stringContaining('id'),
    })
    const { tool_calls } = model.complete(tools, tokens, { close_early: true, max_tokens: 200 })
    expect(tool_calls[0]).toMatchObject({ name: 'get', arguments: { id: expect.any(Number) } })
  }
  const answer = model.tokensOf(tools, [], { content: 'It is 7.' })
  expect(model.act(tools, answer)).toEqual({ isAccepted: true, text: 'It is 7.', call: null, fault: null })
  expect(model.complete(tools, answer)).toMatchObject({ text: 'It is 7.', tool_calls: [], finish_reason: 'stop' })
}
