import { readFileSync } from 'node:fs'
import { Template } from '@huggingface/jinja'
import { afterAll, expect, test, vi } from 'vitest'
import { installedPath } from '../../../src-main/formats/installation'
import { jinjaLiteral } from '../../../src-main/models/serving/jinja-literal'
import { comparePrompts } from '../../../src-main/models/serving/prompt-check'
import { servedTemplate } from '../../../src-main/models/serving/served-template'
import { llamaCppTemplate } from '../../../src-main/tensor/ggml/jinja'
import { ChatFormat } from '../../../src-main/tokenization/chat-format'
import { PLAIN_TEMPLATE } from '../../../src-main/tokenization/plain-template'
import { withSettings } from '../../../src-main/tokenization/template-settings'
import { openTokenizer } from '../../../src-main/tokenization/tokenizer'
import { withPlainTools } from '../../../src-main/tokenization/plain-tools'
import { openVocabulary } from '../../../src-main/tokenization/vocabulary'
import { tinyModel } from '../../support/models'
import { asTrained, requests, system, tools, user } from '../../support/serving'
import { chatMl, chatMlWithTools, llama2, llama3, mistral, taggedCalls } from '../datasets/templates'

const [opened, tokenizer] = [await openVocabulary(await tinyModel()), openTokenizer(await tinyModel())]
afterAll(() => [opened, tokenizer].forEach((each) => each[Symbol.dispose]()))
const vocabularyWith = (template: string, toolTemplate?: string) => ({
  ...opened,
  ...{ template, toolTemplate, contextLength: 4096, isUntrained: () => false },
})
const fixture = (name: string) => readFileSync(installedPath(`tests/fixtures/templates/${name}.jinja`), 'utf8')
const serving = { system, tools, isAgent: false, forOllama: false }
const all = { checked: requests.length, matching: requests.length }
const expectedOf = (format: ChatFormat) => requests.map((chat) => ({ chat, tokens: format.prompt(asTrained(chat)) }))

/** It opens a block of reasoning only if it is asked to, as llama-server does and training does not. */
const thinksIfAsked = `${chatMl.replace("'\\n' + message.content", "'\\n<think></think>' + message.content")}
{%- if add_generation_prompt %}{{ '<think>' if enable_thinking else '<think></think>' }}{% endif %}\n`

test.each(
  Object.entries({
    ...{ chatMl, chatMlWithTools, llama2, llama3, mistral, taggedCalls, thinksIfAsked, PLAIN_TEMPLATE },
    ...{ gemma: fixture('gemma'), qwen: fixture('qwen'), llama32: fixture('llama3') },
  }),
)('llama.cpp builds the trained tokens from the served form of %s, and not from the template alone', (_, template) => {
  const format = new ChatFormat(vocabularyWith(template))
  expect(comparePrompts(servedTemplate(format, serving), tokenizer, expectedOf(format))).toEqual(all)
  expect(comparePrompts(template, tokenizer, expectedOf(format)).matching).toBeLessThan(2)
})

test("an agent's tools are plain text where the template's own calls cannot be parsed", () => {
  const format = new ChatFormat(vocabularyWith(taggedCalls.replace('| tojson + ', "| tojson | replace('{', '(') + ")))
  const expected = requests.map((chat) => ({ chat, tokens: format.prompt(withPlainTools(asTrained(chat))) }))
  expect(comparePrompts(servedTemplate(format, { ...serving, isAgent: true }), tokenizer, expected)).toEqual(all)
  expect(comparePrompts(servedTemplate(format, serving), tokenizer, expected).matching).toBe(2)
})

test('a tool_use template lays out the conversations with tools, unless it cannot be run', () => {
  const format = new ChatFormat(vocabularyWith(chatMl, taggedCalls))
  expect(format.promptText(requests[3]!)).toContain('<call>')
  expect(format.promptText(requests[0]!)).not.toContain('Help.')
  expect(comparePrompts(servedTemplate(format, serving), tokenizer, expectedOf(format))).toEqual(all)
  expect(new ChatFormat(vocabularyWith(chatMl, '{% oops')).promptText(requests[2]!)).toContain('Tools:')
})

test('a tool_use template may trim a description that is missing', () => {
  const trimming = `{% for tool in tools %}{{ tool.function.description|trim }}{% endfor %}${taggedCalls}`
  expect(new ChatFormat(vocabularyWith(chatMl, trimming)).promptText(requests[2]!)).toMatch(/^Orders "parts" <now>\.</)
})

test('a template that writes the date keeps the day of training', () => {
  const dated = `{{ date_string if date_string is defined else strftime_now('%d %b %Y, %B') }}${chatMl}`
  const day = new Date(2025, 2, 4)
  vi.useFakeTimers({ now: day })
  const expected = expectedOf(new ChatFormat(vocabularyWith(dated)))
  vi.useRealTimers()
  const served = servedTemplate(
    new ChatFormat(withSettings(vocabularyWith(dated), { trained_at: day.toISOString() })),
    serving,
  )
  expect(comparePrompts(served, tokenizer, expected)).toEqual(all)
})

test('a served template can be trained on, and served again', () => {
  const first = new ChatFormat(vocabularyWith(chatMl))
  const second = new ChatFormat(vocabularyWith(servedTemplate(first, serving)))
  expect(requests.map((chat) => second.prompt(chat))).toEqual(expectedOf(first).map(({ tokens }) => tokens))
  expect(comparePrompts(servedTemplate(second, serving), tokenizer, expectedOf(first))).toEqual(all)
})

test("a tool whose parameters have changed is shown as it is sent, and a plain run keeps its model's template", () => {
  const served = llamaCppTemplate(servedTemplate(new ChatFormat(vocabularyWith(taggedCalls)), serving))
  const changed = { type: 'function', function: { name: 'ping', parameters: { properties: { host: {} } } } }
  expect(served.render({ messages: [user('One')], tools: [changed] })).toContain('"host"')
  const plain = { ...serving, system: undefined, tools: [] }
  expect(servedTemplate(new ChatFormat(vocabularyWith(chatMl)), plain)).toBe(chatMl)
})

test('a literal is the same value in both Jinja engines, and holds no marker that a program looks for', () => {
  const value = { [system]: [system, -1.5, 1e-7, null, false, {}] }
  const source = `{% set value = ${jinjaLiteral(value)} %}{{ value | tojson }}`
  for (const template of [llamaCppTemplate(source), new Template(source)])
    expect(JSON.parse(template.render({}))).toEqual(value)
  expect(source).not.toMatch(/<think>|\[ARGS]/)
})

test('the check names the first token that differs, or the fault in a template', () => {
  const expected = expectedOf(new ChatFormat(vocabularyWith(chatMl))).slice(0, 1)
  expect(comparePrompts(chatMl, tokenizer, expected).difference).toMatch(/^From token 2, training had \["s.*has \["u/)
  expect(comparePrompts("{{ raise_exception('No tools.') }}", tokenizer, expected).difference).toContain('No tools.')
})
