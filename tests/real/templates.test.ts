/** Each family's published chat template: what it renders, which tokens are trained, and its tool calls. */
import { createHash } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, describe, expect, test } from 'vitest'
import type { ChatRow, Message } from '../../src-main/contract/dataset'
import type { TemplateSettings } from '../../src-main/contract/template-settings'
import { installedPath } from '../../src-main/formats/installation'
import { modelfileFor } from '../../src-main/models/ollama/modelfile'
import { comparePrompts } from '../../src-main/models/serving/prompt-check'
import { servedTemplate } from '../../src-main/models/serving/served-template'
import { ChatFormat } from '../../src-main/tokenization/chat-format'
import { ChatTemplate } from '../../src-main/tokenization/chat-template'
import { temporaryFolder } from '../support/app'
import { checkConstraints, checkRoundTrips, ScriptedModel } from '../support/call-round-trip'
import { openFamily, type Published, publishedTemplates, SPECIAL_TOKENS } from '../support/published-templates'

type Thinking = NonNullable<TemplateSettings['thinking']>
const recorded = JSON.parse(readFileSync(installedPath('tests/fixtures/templates/published.json'), 'utf8')) as {
  day: string
  chats: Record<string, ChatRow>
  hashes: Record<Published, Partial<Record<Thinking, Record<string, string>>>>
}
const trained_at = new Date(recorded.day).toISOString()
const folder = temporaryFolder()
const templates = await publishedTemplates(folder.path)
afterAll(() => folder[Symbol.dispose]())

const parameters = { type: 'object', properties: { id: { type: 'integer' }, of: { type: 'string' } } }
const tools = [{ type: 'function' as const, function: { name: 'get', description: 'Gets.', parameters } }]
const tool_calls = [{ type: 'function', function: { name: 'get', arguments: { id: 7, of: 'x' } } }]
const conversation: Message[] = [
  { role: 'system', content: 'Help.' },
  { role: 'user', content: 'Seven?' },
  { role: 'assistant', content: '', tool_calls, reasoning_content: 'Look.' },
  { role: 'tool', content: 'Found' },
  { role: 'assistant', content: 'Yes.', reasoning_content: 'So.' },
  { role: 'user', content: 'Sure?' },
  { role: 'assistant', content: 'Quite.' },
]
const withoutReasoning = conversation.map((message) => ({ ...message, reasoning_content: undefined }))

const JSON_CALL = '{"name": "get", "arguments": {"id": 7, "of": "x"}}'
const TAGGED = `<tool_call>\n${JSON_CALL}\n</tool_call>`
const PYTHON = '<|tool_call_start|>[get(id=7, of="x")]<|tool_call_end|>'
const XML =
  '<tool_call>\n<function=get>\n<parameter=id>\n7\n</parameter>\n<parameter=of>\nx\n</parameter>\n</function>\n</tool_call>'
const GEMMA = '<|tool_call>call:get{id:7,of:<|"|>x<|"|>}<tool_call|><|tool_response>'
const thought = (call: string, end: string) => [
  `<think>\nLook.\n</think>\n\n${call}${end}`,
  `<think>\nSo.\n</think>\n\nYes.${end}`,
  `Quite.${end}`,
]
const direct = (call: string, end: string) => [call + end, `Yes.${end}`, `Quite.${end}`]

/** The trained text of each reply of `conversation`. If the model has a switch, `off` is that with no reasoning. */
const TRAINED: Record<Published, { on: string[]; off?: string[] }> = {
  'ibm-granite-granite-3.3-2B-Instruct': { on: thought(`<|tool_call|>[${JSON_CALL}]`, '<|end_of_text|>') },
  'ibm-granite-granite-4.0': { on: thought(TAGGED, '<|end_of_text|>') },
  'ibm-granite-granite-4.1': { on: thought(TAGGED, '<|end_of_text|>') },
  'microsoft-Phi-3.5-mini-instruct': { on: thought(JSON_CALL, '<|end|>') },
  'SmolLM3-3B': { on: thought(TAGGED, '<|im_end|>'), off: direct(TAGGED, '<|im_end|>') },
  'mistralai-Ministral-3-14B-Reasoning-2512': {
    on: [
      '[THINK]Look.[/THINK][TOOL_CALLS]get[ARGS]{"id": 7, "of": "x"}</s>',
      '[THINK]So.[/THINK]Yes.</s>',
      'Quite.</s>',
    ],
  },
  'LFM2-8B-A1B': { on: thought(PYTHON, '<|im_end|>') },
  'LFM2.5-Instruct': { on: thought(PYTHON, '<|im_end|>') },
  'LFM2.5-8B-A1B': {
    on: [`<think>Look.</think>${PYTHON.replaceAll('"', "'")}`, '<think>So.</think>Yes.', 'Quite.'].map(
      (text) => `${text}<|im_end|>`,
    ),
  },
  'Qwen3.5-4B': {
    // The prompt opens the block.
    on: [`Look.\n</think>\n\n${XML}<|im_end|>`, 'So.\n</think>\n\nYes.<|im_end|>', '\n</think>\n\nQuite.<|im_end|>'],
    off: direct(XML, '<|im_end|>'),
  },
  'google-gemma-4-31B-it': {
    on: [
      `<|channel>thought\nLook.\n<channel|>${GEMMA}`,
      '<|channel>thought\nSo.\n<channel|>Yes.<turn|>',
      'Quite.<turn|>',
    ],
    off: [GEMMA, 'Yes.<turn|>', 'Quite.<turn|>'],
  },
  'openai-gpt-oss-120b': {
    on: [
      '<|channel|>analysis<|message|>Look.<|end|><|start|>assistant to=functions.get<|channel|>commentary json<|message|>{"id": 7, "of": "x"}<|call|>',
      '<|channel|>analysis<|message|>So.<|end|><|start|>assistant<|channel|>final<|message|>Yes.<|return|>',
      '<|channel|>final<|message|>Quite.<|return|>',
    ],
  },
}

const familyOf = (name: Published) => openFamily(join(folder.path, name), templates[name]!, SPECIAL_TOKENS[name])
const repliesOf = (messages: Message[]) => [...messages.keys()].filter((at) => messages[at]!.role === 'assistant')

describe.each(Object.keys(TRAINED) as Published[])('%s', async (name) => {
  const family = await familyOf(name)
  afterAll(() => family[Symbol.dispose]())
  const { on, off } = TRAINED[name]
  const switches = Object.keys(recorded.hashes[name]) as Thinking[]

  test.each(switches)('renders as in transformers, with thinking %s', (thinking) => {
    const vocabulary = family.vocabulary({ thinking, trained_at })
    const [bos, eos] = ['<BOS>', '<EOS>'].map((text) => ({ ...vocabulary.eos!, text }))
    const template = new ChatTemplate({ ...vocabulary, bos, eos }, vocabulary.template)
    const hashes = Object.entries(recorded.chats).map(([title, { messages, tools }]) => {
      const texts = repliesOf(messages).flatMap((at) => [
        template.prompt({ messages: messages.slice(0, at), tools }),
        template.whole({ messages: messages.slice(0, at + 1), tools }),
      ])
      return [title, createHash('sha256').update(texts.join('\0')).digest('hex').slice(0, 12)]
    })
    expect(Object.fromEntries(hashes)).toEqual(recorded.hashes[name][thinking])
  })

  const cases: [Thinking, Message[], string[]][] = off
    ? [
        ['on', conversation, on],
        ['off', withoutReasoning, off],
      ]
    : [['auto', conversation, on]]

  test.each(cases)(
    'trains each reply alone, after its own prompt, with thinking %s',
    (thinking, messages, expected) => {
      const format = new ChatFormat(family.vocabulary({ thinking }))
      const spans = format.encode({ messages, tools }).examples.flatMap(({ tokens, trained }) =>
        Array.from(trained.join('').matchAll(/1+/g), ({ 0: { length }, index }) => ({
          prompt: [...tokens.subarray(0, index)],
          reply: family.tokenizer.detokenize([...tokens.subarray(index, index + length)]),
        })),
      )
      expect(spans.map(({ reply }) => reply)).toEqual(expected)
      const prompts = repliesOf(messages).map((at) => format.prompt({ messages: messages.slice(0, at), tools }))
      expect(spans.map(({ prompt }) => prompt)).toEqual(prompts)
    },
  )

  test('thinking is never asked for in vain', () => {
    const encode = () =>
      new ChatFormat(family.vocabulary({ thinking: 'off' })).encode({ messages: conversation, tools })
    expect(encode).toThrow(off ? 'turns thinking off' : 'cannot turn thinking on or off')
  })

  test.each(switches)(
    "llama.cpp builds the trained prompts from an export's template, with thinking %s",
    (thinking) => {
      const format = new ChatFormat(family.vocabulary({ thinking, trained_at }))
      // Gemma's template writes a null as it is, which is `None` in Python and nothing in llama.cpp.
      const chats = JSON.stringify(Object.values(recorded.chats))
      const expected = (
        JSON.parse(name.includes('gemma') ? chats.replaceAll('null', '0') : chats) as ChatRow[]
      ).flatMap(({ messages, tools }) =>
        repliesOf(messages)
          .map((at) => ({ messages: messages.slice(0, at), tools }))
          .map((chat) => ({ chat, tokens: format.prompt(chat) })),
      )
      const served = servedTemplate(format, { isAgent: false, forOllama: false })
      expect(comparePrompts(served, family.tokenizer, expected)).toEqual({
        checked: expected.length,
        matching: expected.length,
      })
    },
  )

  test("Ollama's Go template is exact, or else the export warns of tools", () => {
    const warningFor = (offered: typeof tools) =>
      modelfileFor(family.vocabulary(), 'model.gguf', { tools: offered, raw: false, isAgent: false, length: 64 })
        .warning
    expect(warningFor([])).toBeUndefined()
    if (/granite-4|Phi|Ministral/.test(name)) expect(warningFor(tools)).toBeUndefined()
    else expect(warningFor(tools)).toContain('lay out tools')
  })

  test.each(cases.map(([thinking]) => thinking))('calls are read back as written, with thinking %s', (thinking) => {
    using model = new ScriptedModel(family, { thinking })
    // This template puts a string between quotes as it is, so a quote in it could end it.
    checkRoundTrips(model, name === 'LFM2.5-8B-A1B' ? "'" : '')
    checkConstraints(model)
  })
})

test('gpt-oss may name the tool after the channel, as the model does and its template does not', async () => {
  using family = await familyOf('openai-gpt-oss-120b')
  using model = new ScriptedModel(family)
  const tokens = family.tokenizer.tokenizePrompt(
    '<|channel|>analysis<|message|>Look.<|end|><|start|>assistant' +
      '<|channel|>commentary to=functions.get <|constrain|>json<|message|>{"id":7}<|call|>',
  )
  const call = { name: 'get', arguments: { id: 7 } }
  expect(model.act(tools, tokens)).toMatchObject({ isAccepted: true, call })
  expect(model.complete(tools, tokens)).toMatchObject({ text: '', reasoning: 'Look.', tool_calls: [call] })
})

test("Ollama finds Harmony in gpt-oss's Go template only if that can write the run's prompts", async () => {
  using family = await familyOf('openai-gpt-oss-120b')
  const settings = { raw: false, isAgent: false, length: 64 }
  const texts = [[], tools].map((tools) => modelfileFor(family.vocabulary(), 'model.gguf', { ...settings, tools }).text)
  expect(texts.map((text) => text.includes('<|start|>'))).toEqual([true, false])
})
