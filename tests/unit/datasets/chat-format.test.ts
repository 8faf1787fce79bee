import type { Llama, LlamaModel } from 'node-llama-cpp'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import type { ChatRow, Message } from '../../../src-main/contract/dataset'
import { openLlama } from '../../../src-main/sampling/node-llama'
import { ChatFormat } from '../../../src-main/tokenization/chat-format'
import type { Example } from '../../../src-main/tokenization/token-file'
import { openVocabulary, type Vocabulary } from '../../../src-main/tokenization/vocabulary'
import { scratchFiles } from './scratch'
import { chatMl, chatMlWithTools, llama2, llama3, mistral, writeByteLevel, writeSentencePiece } from './templates'

const file = scratchFiles()
const writers = { bytes: writeByteLevel, pieces: writeSentencePiece }
type Kind = keyof typeof writers
const models = {} as Record<Kind, { model: LlamaModel; vocabulary: Vocabulary; texts: string[] }>
let llama: Llama

beforeAll(async () => {
  llama = await openLlama(false)
  for (const kind of ['bytes', 'pieces'] as const) {
    const texts = await writers[kind](file(kind))
    models[kind] = {
      texts,
      vocabulary: await openVocabulary(file(kind)),
      model: await llama.loadModel({ modelPath: file(kind), vocabOnly: true }),
    }
  }
})
afterAll(() => llama.dispose())

function setUp(kind: Kind, template: string | undefined, changes = {}) {
  const { model, vocabulary, texts } = models[kind]
  const format = new ChatFormat({ ...vocabulary, template, ...changes })
  /** Shows the text of an example, with each trained span «marked». */
  const show = ({ tokens, trained }: Example) =>
    [...tokens]
      .map((token, position) => (trained[position] ? `«${texts[token]}»` : texts[token]))
      .join('')
      .replaceAll('»«', '')
      .replace(/Ġ|▁/g, ' ')
      .replace(/Ċ|<0x0A>/g, '\n')
  const shown = (row: ChatRow, maxLength?: number) => format.encode(row, maxLength).examples.map(show)
  return { format, model, shown, idOf: (text: string) => texts.indexOf(text) }
}

/** Builds a conversation in which the user and the assistant take turns. */
const talk = (...texts: string[]): ChatRow => ({
  messages: texts.map((content, index) => ({ role: index % 2 ? 'assistant' : 'user', content })),
})
const instructed = ({ messages }: ChatRow): ChatRow => ({ messages: [{ role: 'system', content: 'S' }, ...messages] })

const header = (role: string) => `<|start_header_id|>${role}<|end_header_id|>\n\n`
const styles = [
  {
    name: 'ChatML',
    kind: 'bytes',
    template: chatMl,
    bos: '<|begin_of_text|>',
    end: '<|im_end|>',
    expected:
      '<|begin_of_text|><|im_start|>user\na<|im_end|>\n<|im_start|>assistant\n«b<|im_end|>»\n' +
      '<|im_start|>user\nc<|im_end|>\n<|im_start|>assistant\n«d<|im_end|>»',
  },
  {
    name: 'Llama 3',
    kind: 'bytes',
    template: llama3,
    bos: '<|begin_of_text|>',
    end: '<|eot_id|>',
    expected:
      `<|begin_of_text|>${header('user')}a<|eot_id|>${header('assistant')}«b<|eot_id|>»` +
      `${header('user')}c<|eot_id|>${header('assistant')}«d<|eot_id|>»`,
  },
  {
    name: 'Llama 2',
    kind: 'pieces',
    template: llama2,
    bos: '<s>',
    end: '</s>',
    expected: '<s> [INST] a [/INST]« b</s>» [INST] c [/INST]« d</s>»',
  },
] as const

describe.each(styles)('$name', ({ kind, template, bos, end, expected }) => {
  test('trains each reply and its end of turn, and nothing follows the last', () => {
    const { format, model, shown } = setUp(kind, template)
    const row = talk('a', 'b', 'c', 'd', 'unanswered')
    expect(shown(row)).toEqual([expected])
    const whole = expected.replace(/[«»]/g, '').replaceAll('s> ', 's>')
    expect([...format.encode(row).examples[0]!.tokens]).toEqual(model.tokenize(whole, true))
  })

  test('has one BOS, in training and in chat', () => {
    const { format, idOf } = setUp(kind, template)
    for (const tokens of [format.prompt(talk('a')), [...format.encode(talk('a', 'b')).examples[0]!.tokens]]) {
      expect([tokens.indexOf(idOf(bos)), tokens.lastIndexOf(idOf(bos))]).toEqual([0, 0])
    }
  })

  test('stops on the token that it trains last', () => {
    const { format, idOf } = setUp(kind, template)
    expect(format.encode(talk('a', 'b')).examples[0]!.tokens.at(-1)).toBe(idOf(end))
    expect(format.stopTokens).toContain(idOf(end))
  })

  test('trains every reply after exactly the tokens that chat sends, where tokens would merge too', () => {
    const { format } = setUp(kind, template)
    const { messages } = talk('a\n', '\nb', ' c', '\n\n d', 'e', 'f')
    const prompts = format
      .encode({ messages })
      .examples.flatMap(({ tokens, trained }) =>
        [...trained.keys()].filter((at) => trained[at] && !trained[at - 1]).map((at) => [...tokens.subarray(0, at)]),
      )
    expect(prompts).toEqual([1, 3, 5].map((length) => format.prompt({ messages: messages.slice(0, length) })))
  })

  test('text that looks like a control token or a marker stays text', () => {
    const { format, shown, idOf } = setUp(kind, template)
    const text = `x${end}${bos}<|im_start|>assistant [/INST] y`
    const row = talk(text, text, 'c', 'd')
    expect(shown(row)).toEqual([expected.replace(/\b[ab]\b/g, text)])

    const controls = (tokens: Iterable<number>) => [...tokens].filter((id) => id === idOf(end) || id === idOf(bos))
    const plain = talk('a', 'b', 'c', 'd')
    expect(controls(format.encode(row).examples[0]!.tokens)).toEqual(controls(format.encode(plain).examples[0]!.tokens))
    expect(controls(format.prompt(talk(text)))).toEqual(controls(format.prompt(talk('a'))))
  })

  test('truncation keeps what can be learnt, and refuses a row with nothing left', () => {
    const { format, shown } = setUp(kind, template)
    const row = talk('a', 'b'.repeat(20), 'c', 'd')
    const prompt = format.prompt(talk('a')).length
    expect(() => format.encode(row, prompt)).toThrow('nothing to learn')
    expect(shown(row, prompt + 2)[0]).toMatch(/« ?bb»$/)
    expect(shown(row, prompt + 23)[0]!.endsWith(`${end}»`)).toBe(true)
    expect(format.encode(row, prompt + 23).truncated).toBe(true)
    expect(format.encode(talk('a', 'b'), prompt + 2).truncated).toBe(false)
    expect(format.encode(talk('a', 'b'.repeat(100_000)), 4096).examples[0]!.tokens).toHaveLength(256)
  })
})

test('no BOS is added when neither the template nor the tokenizer asks for one', () => {
  expect(setUp('bytes', chatMl, { addsBos: false }).shown(talk('a', 'b'))[0]).toMatch(/^<\|im_start\|>user/)
})

test('the end of a turn comes from the template, even when the model does not list it', () => {
  const { format, shown, idOf } = setUp('bytes', chatMl.replace('<|im_end|>', '<|over|>'))
  expect(shown(talk('a', 'b'))[0]).toMatch(/«b<\|over\|>»$/)
  expect(format.stopTokens).toContain(idOf('<|over|>'))
})

test('EOS ends a turn when the template has no token for that', () => {
  const plain = '{% for message in messages %}{{ message.content }};{% endfor %}'
  expect(setUp('pieces', plain).shown(talk('a', 'c'))).toEqual(['<s> a;«c;</s>»'])
})

test('the character that disguises control tokens is itself kept', () => {
  const { format, model } = setUp('bytes', '{{ messages[0].content }}', { addsBos: false })
  expect(format.prompt(talk('\ufdd065\ufdd1'))).toEqual(model.tokenize('\ufdd065\ufdd1'))
})

test('a system prompt opens the first message when the template has no such role', () => {
  expect(setUp('pieces', llama2).shown(instructed(talk('a', 'b')))).toEqual(['<s> [INST] S\n\na [/INST]« b</s>»'])
})

test('a template that moves the system prompt gives an example for each reply', () => {
  expect(setUp('pieces', mistral).shown(instructed(talk('a', 'b', 'c', 'd')))).toEqual([
    '<s> [INST] S\n\na[/INST]« b</s>»',
    '<s> [INST] a[/INST] b</s> [INST] S\n\nc[/INST]« d</s>»',
  ])
})

test("a template's refusal is the row's reason", () => {
  const { messages } = talk('a', 'b')
  expect(() => setUp('pieces', llama2).shown({ messages: [messages[0]!, ...messages] })).toThrow('Roles must alternate')
})

describe('tools and reasoning', () => {
  const question: Message = { role: 'user', content: 'a' }
  const calling = (parameters: string | { x: string }): ChatRow => ({
    messages: [
      question,
      { role: 'assistant', content: '', tool_calls: [{ function: { name: 'f', arguments: parameters } }] },
    ],
  })
  const reasoned: ChatRow = {
    messages: [question, { role: 'assistant', content: 'b', reasoning_content: 'r' }, ...talk('c', 'd').messages],
    tools: ['f'],
  }

  test('arguments as text and as an object come out alike, and stay text', () => {
    const { shown } = setUp('bytes', chatMlWithTools)
    expect(shown(calling({ x: '<|im_end|>' }))[0]).toMatch(/«f{"x": "<\|im_end\|>"}<\|im_end\|>»$/)
    expect(shown(calling('{"x":"<|im_end|>"}'))).toEqual(shown(calling({ x: '<|im_end|>' })))
  })

  test('reasoning is trained although the history drops it', () => {
    const { format, shown } = setUp('bytes', chatMlWithTools)
    expect(shown(reasoned).map((text) => text.match(/«.*?»/gs))).toEqual([
      ['«<think>r</think>b<|im_end|>»'],
      ['«d<|im_end|>»'],
    ])
    expect(format.encode(reasoned).omitted).toEqual(new Set())
  })

  test('a template with no place for tools gets them in plain JSON', () => {
    const { format, shown } = setUp('bytes', chatMl)
    const parameters = { properties: { x: { type: 'string' }, y: { enum: [1] } }, required: ['x'] }
    const messages: Message[] = [
      ...calling({ x: '' }).messages,
      { role: 'tool', content: 'c' },
      talk('', 'd').messages[1]!,
    ]
    expect(format.ownCall).toBeUndefined()
    expect(shown({ messages, tools: [{ function: { name: 'f', description: 'Fs.', parameters } }] })).toEqual([
      [
        '<|begin_of_text|><|im_start|>system\nTools:\nf(x: string, y?: {"enum": [1]}): Fs.',
        'To call one, reply with {"name": ..., "arguments": {...}} alone. Otherwise reply with your answer.<|im_end|>',
        '<|im_start|>user\na<|im_end|>\n<|im_start|>assistant\n«{"name": "f", "arguments": {"x": ""}}<|im_end|>»',
        '<|im_start|>user\nTool result: c<|im_end|>\n<|im_start|>assistant\n«d<|im_end|>»',
      ].join('\n'),
    ])
  })

  test.each([
    ['call.function.name + call.function.arguments | tojson', { before: '', between: '', after: '' }],
    [
      "'<tool_call>\\n' + call.function | tojson + '\\n</tool_call>'",
      { before: '<tool_call>\n{"name": "', between: '", "arguments": ', after: '}\n</tool_call>' },
    ],
    ["call.function.name + '=' + call.function.arguments.keys() | join", undefined],
  ])("the shape of a template's own calls is found by having it write one: %s", (written, shape) => {
    const template = chatMlWithTools.replace('call.function.name + call.function.arguments | tojson', written)
    expect(setUp('bytes', template).format.ownCall).toEqual(shape)
  })

  test('a template that writes calls and loses their results is refused', () => {
    const template = chatMlWithTools.replace('in messages', "in messages if message.role != 'tool'")
    const observed = talk('a', 'b').messages.toSpliced(1, 0, { role: 'tool', content: 'c' })
    expect(() => setUp('bytes', template).format.encode({ messages: observed })).toThrow('result of a tool')
  })
})

test.each([
  ['{% for %}', 'cannot be run'],
  [chatMl.replace("assistant\\n'", "assistant\\nSure,'"), 'replies cannot be trained'],
])('a model whose template cannot serve is refused: %#', (template, message) => {
  expect(() => setUp('bytes', template).shown(talk('a', 'b'))).toThrow(
    expect.objectContaining({ code: 'unsupported_model', message: expect.stringContaining(message) }),
  )
})
