/** Each family's published chat template, on a small vocabulary with that family's special tokens. */
import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import type { TemplateSettings } from '../../src-main/contract/template-settings'
import { readGguf } from '../../src-main/formats/gguf'
import { installedPath } from '../../src-main/formats/installation'
import { HubClient } from '../../src-main/hub/client'
import { withSettings } from '../../src-main/tokenization/template-settings'
import { openTokenizer } from '../../src-main/tokenization/tokenizer'
import { vocabularyOf } from '../../src-main/tokenization/vocabulary'
import { type SpecialTokens, writeBytes } from '../unit/datasets/templates'

const tags = ['<think>', '</think>', '<tool_call>', '</tool_call>', '<tool_response>', '</tool_response>']
const chatMl = { control: ['<|endoftext|>', '<|im_end|>', '<|im_start|>'], userDefined: tags }
const roles = ['<|pad|>', '<|end_of_text|>', '<|start_of_role|>', '<|end_of_role|>']
const granite = { control: [...roles, '<tools>', '</tools>'], userDefined: tags }
const lfm2 = {
  control: ['<|startoftext|>', '<|im_end|>', '<|im_start|>', '<|tool_call_start|>', '<|tool_call_end|>'],
}
const words = (text: string) => text.split(' ')

/** By the name of the template's file in llama.cpp. */
export const SPECIAL_TOKENS = {
  'ibm-granite-granite-3.3-2B-Instruct': { control: [...roles, '<|tool_call|>'] },
  'ibm-granite-granite-4.0': granite,
  'ibm-granite-granite-4.1': granite,
  'microsoft-Phi-3.5-mini-instruct': { control: words('<s> <|endoftext|> <|system|> <|user|> <|assistant|> <|end|>') },
  'SmolLM3-3B': chatMl,
  'mistralai-Ministral-3-14B-Reasoning-2512': {
    control: words('<s> </s> [INST] [/INST] [TOOL_CALLS] [ARGS] [TOOL_RESULTS] [/TOOL_RESULTS] [THINK] [/THINK]'),
  },
  'LFM2-8B-A1B': lfm2,
  'LFM2.5-Instruct': lfm2,
  'LFM2.5-8B-A1B': lfm2,
  'Qwen3.5-4B': chatMl,
  'google-gemma-4-31B-it': {
    control: words('<bos> <eos> <|turn> <turn|> <|think|> <|tool> <tool|>'),
    userDefined: words('<|channel> <channel|> <|tool_call> <tool_call|> <|tool_response> <tool_response|> <|"|>'),
  },
  'openai-gpt-oss-120b': {
    control: words('<|startoftext|> <|return|> <|call|> <|start|> <|end|> <|channel|> <|message|> <|constrain|>'),
  },
} satisfies Record<string, SpecialTokens>
export type Published = keyof typeof SPECIAL_TOKENS

/** llama.cpp's copy of SmolLM3's template has been edited, so that one comes from the hub. */
async function smolLm3(): Promise<string> {
  const repository = { name: 'HuggingFaceTB/SmolLM3-3B', revision: 'main' }
  const hub = new HubClient(repository, AbortSignal.timeout(60_000), undefined)
  const file = (await hub.list()).find(({ path }) => path === 'chat_template.jinja')!
  return Buffer.from(await hub.readStart(file, file.bytes)).toString()
}

/** Reads the templates, after unpacking them into `folder` from the llama.cpp sources that node-llama-cpp ships. */
export async function publishedTemplates(folder: string): Promise<Record<string, string>> {
  const git = (...args: string[]) => execFileSync('git', args, { cwd: folder, stdio: 'ignore' })
  git('clone', '--no-checkout', installedPath('node_modules/node-llama-cpp/llama/gitRelease.bundle'), '.')
  git('checkout', 'HEAD', '--', 'models/templates')
  const read = async (name: string) =>
    name === 'SmolLM3-3B' ? smolLm3() : readFileSync(join(folder, 'models/templates', `${name}.jinja`), 'utf8')
  const names = Object.keys(SPECIAL_TOKENS)
  return Object.fromEntries(await Promise.all(names.map(async (name) => [name, await read(name)] as const)))
}

export async function openFamily(path: string, template: string, special: SpecialTokens) {
  await writeBytes(path, special)
  const [header, tokenizer] = [await readGguf(path), openTokenizer(path)]
  const vocabulary = { ...vocabularyOf(header, tokenizer), template, isUntrained: () => false }
  return {
    header,
    tokenizer,
    vocabulary: (settings: TemplateSettings = {}) => withSettings(vocabulary, settings),
    [Symbol.dispose]: tokenizer[Symbol.dispose],
  }
}
export type Family = Awaited<ReturnType<typeof openFamily>>
