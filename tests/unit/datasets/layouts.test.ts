/**
 * Tests whole conversations in several styles of chat template, against the output of transformers that
 * `tests/fixtures/scripts/make_templates.py` recorded.
 */
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import type { ChatRow, Message } from '../../../src-main/contract/dataset'
import { GgmlType } from '../../../src-main/formats/ggml-types'
import { readGguf, writeGguf } from '../../../src-main/formats/gguf'
import { Random } from '../../../src-main/formats/random'
import { ChatFormat } from '../../../src-main/tokenization/chat-format'
import { isUntrained } from '../../../src-main/tokenization/untrained-tokens'
import { randomValues } from '../../support/engine'
import { letters } from './letters'
import { scratchFiles } from './scratch'
import { chatMl } from './templates'

const fixture = (name: string) => readFileSync(join(import.meta.dirname, '../../fixtures/templates', name), 'utf8')
const file = scratchFiles()
const asked: Message = { role: 'user', content: 'q' }

function layOut(template: string | undefined, messages: Message[], changes = {}) {
  const { vocabulary, show } = letters(template)
  const format = new ChatFormat({ ...vocabulary, ...changes })
  return { format, shown: format.encode({ messages }).examples.map(show) }
}

type Rendered = {
  style: string
  name: string
  bos: string
  eos: string
  chat: ChatRow
  turns: { prompt: string; whole: string }[]
}

test.each(JSON.parse(fixture('rendered.json')) as Rendered[])(
  '$style, $name: each reply is trained just as transformers renders it',
  ({ style, chat, turns, ...ends }) => {
    const { vocabulary, textOf } = letters(fixture(`${style}.jinja`), ends)
    const trained = new ChatFormat(vocabulary).encode(chat).examples.flatMap(({ tokens, trained }) =>
      [...trained.keys()]
        .filter((at) => trained[at] && !trained[at - 1])
        .map((start) => {
          const end = trained.includes(0, start) ? trained.indexOf(0, start) : trained.length
          return { prompt: textOf(tokens.subarray(0, start)), whole: textOf(tokens.subarray(0, end)) }
        }),
    )
    expect(trained).toEqual(turns.map(({ prompt, whole }) => ({ prompt, whole: whole.trimEnd() })))
  },
)

const stripping = chatMl.replace('message.content', "message.content.split('</think>')[-1]")
test.each([
  ['keeps it apart', fixture('qwen.jinja')],
  ['strips it', stripping],
  ['strips it, and opens it in the prompt', stripping.replace("assistant\\n'", "assistant\\n<think>\\n'")],
  [
    'strips it, and closes it in the prompt unless told to think',
    stripping.replace("assistant\\n'", "assistant\\n<think>\\n' + ('' if enable_thinking else '</think>')"),
  ],
  ['knows nothing of it', chatMl],
])('reasoning is trained as one balanced block by a template that %s', (_, template) => {
  const block = '<think>\nr\n</think>\n\na'
  const forms = [
    { content: 'a', reasoning_content: 'r' },
    { content: block },
    { content: block, reasoning_content: 'r' },
  ]
  for (const form of [...forms, ...(template === chatMl ? [] : [{ content: 'r</think>a' }])]) {
    const [text] = layOut(template, [asked, { role: 'assistant', ...form }]).shown
    expect(text).toMatch(/assistant\n(«<think>\n|<think>\n«)r\n<\/think>\n\na<\|im_end\|>»$/)
  }
  expect(() => layOut(template, [asked, { role: 'assistant', content: '<think>r' }])).toThrow('never closes')
})

test('a reply of weight 0 is context', () => {
  const { shown } = layOut(chatMl, [
    asked,
    { role: 'assistant', content: 'bad', weight: 0 },
    asked,
    { role: 'assistant', content: 'good' },
  ])
  expect(shown.map((text) => [text.includes('bad'), text.match(/«.*?»/g)])).toEqual([[true, ['«good<|im_end|>»']]])
})

test.each([
  [undefined, {}, 'has no chat template'],
  [chatMl, { isUntrained: () => true }, 'has never been trained to write <|im_end|>'],
])('a base model gets plain text that ends with its EOS, and says so: %#', (template, changes, reason) => {
  const reply: Message = { role: 'assistant', content: 'a' }
  const { format, shown } = layOut(template, [{ role: 'system', content: 's' }, asked, reply, asked, reply], changes)
  expect(shown).toEqual(['s\n\nUser: q\n\nAssistant:« a</s>»\n\nUser: q\n\nAssistant:« a</s>»'])
  expect([format.fallback, format.stopTokens.size]).toEqual([expect.stringContaining(reason), 1])
})

test('a token is untrained when its row of the output layer is zero, or that of another', async () => {
  const random = new Random(0, 'rows')
  const rows = Array.from({ length: 8 }, () => randomValues(random, 64))
  rows[0] = rows[0]!.map((value) => value * 1e-9)
  rows[1] = rows[2]!.map((value) => value + 1e-3 * random.next())
  const data = () => new Uint8Array(Float32Array.from(rows.flatMap((row) => [...row])).buffer)
  await writeGguf(file('rows.gguf'), {}, [{ name: 'token_embd.weight', type: GgmlType.F32, shape: [64, 8], data }])
  const [plain, quantized] = [
    await readGguf(file('rows.gguf')),
    await readGguf(join(import.meta.dirname, '../../fixtures/reference/q4_0.gguf')),
  ]
  expect([0, 1, 3].map((token) => isUntrained(plain, token, [2, 5]))).toEqual([true, true, false])
  expect([[1, 2], [3]].map((others) => isUntrained(quantized, 3, others))).toEqual([false, true])
})
