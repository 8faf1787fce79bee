/** The chat templates that stand in for those which Ollama's files lack, beside the published ones. */
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import type { Message } from '../../src-main/contract/dataset'
import type { TemplateSettings } from '../../src-main/contract/template-settings'
import { templates as standIns } from '../../src-main/models/ollama/import/templates'
import { ChatFormat } from '../../src-main/tokenization/chat-format'
import { temporaryFolder } from '../support/app'
import { openFamily, type Published, publishedTemplates, SPECIAL_TOKENS } from '../support/published-templates'

type Thinking = TemplateSettings['thinking']
const folder = temporaryFolder()
const templates = await publishedTemplates(folder.path)
afterAll(() => folder[Symbol.dispose]())

const messages: Message[] = [
  { role: 'system', content: 'Be brief.' },
  { role: 'user', content: ' Hi, café? \n' },
  { role: 'assistant', content: 'Yes.\n\nTwo lines. ' },
  { role: 'user', content: 'And?' },
  { role: 'assistant', content: 'No more.' },
]

test.each<[Published, string, Thinking]>([
  ['google-gemma-4-31B-it', standIns.gemma4({ isSmall: false }), 'auto'],
  ['google-gemma-4-31B-it', standIns.gemma4({ isSmall: false }), 'on'],
  ['google-gemma-4-31B-it', standIns.gemma4({ isSmall: true }), 'on'],
  ['mistralai-Ministral-3-14B-Reasoning-2512', standIns.mistral3, 'auto'],
  ['LFM2.5-Instruct', standIns.lfm2, 'auto'],
  ['Qwen3.5-4B', standIns.qwen35, 'on'],
  ['Qwen3.5-4B', standIns.qwen35, 'off'],
  ['openai-gpt-oss-120b', standIns.gptOss, 'auto'],
])(
  "the template given to Ollama's file of %s trains the published one's tokens (%#)",
  async (name, standIn, thinking) => {
    async function examplesBy(template: string) {
      using family = await openFamily(join(folder.path, 'ollama'), template, SPECIAL_TOKENS[name])
      const { examples } = new ChatFormat(family.vocabulary({ thinking })).encode({ messages })
      return examples.map(({ tokens, trained }) => [family.tokenizer.detokenize([...tokens]), trained.join('')])
    }
    expect(await examplesBy(standIn)).toEqual(await examplesBy(templates[name]!))
  },
)

test.each([true, false])(
  "Ollama's Gemma 4 thinks in its own channel, without a system prompt (small: %s)",
  async (isSmall) => {
    const name = 'google-gemma-4-31B-it'
    const row = { messages: [messages[1]!, { ...messages[2]!, reasoning_content: 'So.' }] }
    using family = await openFamily(join(folder.path, 'ollama'), templates[name]!, SPECIAL_TOKENS[name])
    const published = family.vocabulary({ thinking: 'on' })
    const standIn = { ...published, template: standIns.gemma4({ isSmall }) }
    expect(new ChatFormat(standIn).encode(row)).toEqual(new ChatFormat(published).encode(row))
  },
)
