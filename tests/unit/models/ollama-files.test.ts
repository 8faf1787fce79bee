/**
 * GGUF files in the forms that Ollama has published, which its `llama/compat` folder corrects as it loads them.
 * learning/ollama-files.test.ts uses files that a real Ollama converts.
 */
import { join } from 'node:path'
import { beforeEach, expect, test } from 'vitest'
import { type Gguf, type GgufValue, readGguf } from '../../../src-main/formats/gguf'
import { sha256OfFile } from '../../../src-main/formats/sha256'
import { bool, f32, text, u32 } from '../../../src-main/models/convert/plan'
import { isStandard, standardForm } from '../../../src-main/models/ollama/import/standard-form'
import { readModelSpec } from '../../../src-main/models/supported'
import { Context } from '../../../src-main/sampling/context'
import { quietenLog } from '../../../src-main/tensor/ggml/llama-log'
import { ChatFormat } from '../../../src-main/tokenization/chat-format'
import { openVocabulary } from '../../../src-main/tokenization/vocabulary'
import { openTestApp, type TestApp } from '../../support/app'
import { alterGguf, failureOf, type TensorChanges } from '../../support/model-files'
import { tinyModel } from '../../support/models'
import { openRuns } from '../../support/runs'

type Keys = Record<string, GgufValue | undefined>
interface Form extends TensorChanges {
  keys(own: Gguf): Keys
  /** The prompt for the message "Hi", after any BOS token. */
  prompt: RegExp
}

const TOWER = { 'v.blk.0.ln1.weight': 8, 'mm.soft_emb_norm.weight': 8 }
const moved = (own: Gguf, from: string, to: string): Keys => ({ [to]: own.value(from), [from]: undefined })

const forms: Record<string, Form> = {
  gemma3: {
    added: TOWER,
    keys: (own) => ({
      ...moved(own, 'gemma3.rope.freq_base_swa', 'gemma3.rope.local.freq_base'),
      'gemma3.rope.freq_base': undefined,
      'gemma3.rope.scaling.type': undefined,
      'gemma3.rope.scaling.factor': undefined,
      'gemma3.attention.layer_norm_rms_epsilon': undefined,
      'gemma3.context_length': u32(131_072),
      'gemma3.attention.sliding_window_pattern': { type: 'bool', value: [true, false] },
      'gemma3.vision.block_count': u32(1),
      'tokenizer.ggml.tokens': text([...own.strings('tokenizer.ggml.tokens')!, '<image_soft_token>']),
    }),
    prompt: /<start_of_turn>user\nHi<end_of_turn>\n<start_of_turn>model\n$/,
  },
  mistral3: {
    added: TOWER,
    keys: (own) => ({
      ...moved(own, 'mistral3.rope.scaling.yarn_beta_fast', 'mistral3.rope.scaling.beta_fast'),
      ...moved(own, 'mistral3.rope.scaling.yarn_beta_slow', 'mistral3.rope.scaling.beta_slow'),
      ...moved(own, 'mistral3.rope.scaling.yarn_log_multiplier', 'mistral3.rope.scaling.mscale_all_dim'),
      ...moved(own, 'mistral3.attention.temperature_scale', 'mistral3.rope.scaling_beta'),
    }),
    prompt: /\[INST\]Hi\[\/INST\]$/,
  },
  gemma4: {
    added: { ...TOWER, 'a.blk.0.ln1.weight': 8 },
    keys: () => ({ 'tokenizer.ggml.model': text('llama'), 'tokenizer.ggml.pre': text('gemma4') }),
    prompt: /<\|turn>user\nHi<turn\|>\n<\|turn>model\n$/,
  },
  'gemma4-experts': {
    renamed: [[/ffn_down_exps\.scale/, 'ffn_gate_inp.per_expert_scale']],
    keys: (own) => forms.gemma4!.keys(own),
    prompt: /<\|turn>model\n$/,
  },
  'gemma4-unified': {
    keys: (own) => forms.gemma4!.keys(own),
    prompt: /<\|turn>model\n<\|channel>thought\n<channel\|>$/,
  },
  'gpt-oss': {
    renamed: [
      [/attn_output/, 'attn_out'],
      [/attn_sinks\.weight/, 'attn_sinks'],
      [/post_attention_norm/, 'ffn_norm'],
    ],
    keys: (own) => ({
      ...Object.assign(
        {},
        ...own
          .keys()
          .filter((key) => key.startsWith('gpt-oss.'))
          .map((key) => moved(own, key, key.replace('-', ''))),
      ),
      'general.architecture': text('gptoss'),
      'gptoss.expert_feed_forward_length': undefined,
      'gptoss.rope.scaling.type': undefined,
    }),
    prompt: /<\|start\|>user<\|message\|>Hi<\|end\|><\|start\|>assistant/,
  },
  qwen35: {
    added: { ...TOWER, 'mtp.norm.weight': 8 },
    renamed: [[/ssm_dt\.bias/, 'ssm_dt']],
    keys: (own) => ({
      'qwen35.attention.head_count_kv': {
        type: 'u32',
        value: readModelSpec(own).layers.map((_, index) =>
          own.tensors.has(`blk.${index}.attn_k.weight`) ? own.number('qwen35.attention.head_count_kv')! : 0,
        ),
      },
      'qwen35.full_attention_interval': undefined,
      'qwen35.rope.dimension_sections': {
        type: 'i32',
        value: own.numbers('qwen35.rope.dimension_sections')!.slice(0, 3),
      },
      'qwen35.ssm.v_head_reordered': bool(true),
    }),
    prompt: /<\|im_start\|>assistant\n<think>\n\n<\/think>\n\n$/,
  },
  qwen3vl: {
    added: TOWER,
    keys: () => ({
      'qwen3vl.rope.dimension_sections': undefined,
      'qwen3vl.rope.mrope_section': { type: 'i32', value: [3, 3, 2] },
      'qwen3vl.n_deepstack_layers': undefined,
      'qwen3vl.vision.deepstack_visual_indexes': { type: 'i32', value: [0] },
    }),
    prompt: /<\|im_start\|>user\nHi<\|im_end\|>\n<\|im_start\|>assistant\n$/,
  },
  lfm2: {
    renamed: [[/^token_embd_norm/, 'output_norm']],
    keys: () => ({ 'lfm2.feed_forward_length': u32(96) }),
    prompt: /<\|im_start\|>user\nHi<\|im_end\|>\n<\|im_start\|>assistant\n$/,
  },
}

let app: TestApp
beforeEach(() => {
  app = openTestApp()
  return app.close
})

/** Rewrites a tiny model in Ollama's form, which has no chat template. */
async function ollamasFile(name: string, more: Keys = {}, tensors: TensorChanges = {}): Promise<string> {
  const [own, form] = [await tinyModel('f32', name), forms[name]!]
  const common = { 'tokenizer.chat_template': undefined, 'whetstone.has_vision': undefined }
  const keys = { ...common, ...form.keys(await readGguf(own)), ...more }
  return alterGguf(own, join(app.folder, 'blob'), keys, { ...form, ...tensors })
}

/** llama.cpp's logits after a text that is longer than any tiny model's window. */
async function logitsOf(path: string): Promise<number[]> {
  using _log = quietenLog()
  using context = await Context.open(path, 'cpu', { cells: 256, sequences: 1 })
  return [
    ...(await context.read(
      context.fork(),
      Array.from({ length: 20 }, (_, place) => 3 + 7 * place),
    )),
  ]
}

test.each(Object.keys(forms))("%s in Ollama's form is the same model, and can be prompted", async (name) => {
  const source = await ollamasFile(name)
  const sha256 = await sha256OfFile(source)
  const { path } = await app.call('models.add', { source })
  expect(await logitsOf(path)).toEqual(await logitsOf(await tinyModel('f32', name)))
  expect(await sha256OfFile(source)).toBe(sha256)

  const copy = await readGguf(path)
  expect([isStandard(copy), isStandard(await readGguf(await tinyModel('f32', name)))]).toEqual([true, true])
  if (forms[name]!.added) expect(readModelSpec(copy).hasVision).toBe(true)
  using vocabulary = await openVocabulary(path)
  expect(new ChatFormat(vocabulary).promptText({ messages: [{ role: 'user', content: 'Hi' }] })).toMatch(
    forms[name]!.prompt,
  )
})

test('Gemma 3 refuses a system message that it has no place for', async () => {
  const { path } = await app.call('models.add', { source: await ollamasFile('gemma3') })
  using vocabulary = await openVocabulary(path)
  const messages = (['user', 'assistant', 'system', 'user'] as const).map((role) => ({ role, content: 'Hi' }))
  expect(() => new ChatFormat(vocabulary).promptText({ messages })).toThrow('A system message must come first')
})

test.each([
  ['mistral3', 'tekken'],
  ['lfm2', 'lfm2'],
  ['gpt-oss', 'gpt-4o'],
])('%s gets the name of its pre-tokenizer', async (name, pre) => {
  const stored = await readGguf(await ollamasFile(name, { 'tokenizer.ggml.pre': text('default') }))
  expect(standardForm(stored).string('tokenizer.ggml.pre')).toBe(pre)
})

test.each<[string, string, Keys, TensorChanges?]>([
  [
    'gemma3',
    'no regular pattern',
    { 'gemma3.attention.sliding_window_pattern': { type: 'bool', value: [false, true] } },
  ],
  ['gemma3', 'YaRN settings', { 'gemma3.rope.scaling.beta_fast': f32(64) }],
  ['gemma3', 'a tensor s.norm.weight', {}, { added: { 's.norm.weight': 8 } }],
  ['mistral3', 'YaRN settings', { 'mistral3.rope.scaling.mscale': f32(2) }],
  ['qwen35', "value heads in transformers' order", { 'qwen35.ssm.v_head_reordered': bool(false) }],
  ['gpt-oss', 'joined as attn_qkv', {}, { renamed: [[/attn_q\./, 'attn_qkv.']] }],
  ['gpt-oss', 'no original context', { 'gptoss.rope.scaling.original_context_length': u32(0) }],
])('%s is refused if it has %s', async (name, words, keys, tensors) => {
  const failure = await failureOf(app.call('models.add', { source: await ollamasFile(name, keys, tensors) }))
  expect(failure).toMatchObject({ code: 'unsupported_model', message: expect.stringContaining(words), nearest: {} })
})

const runs = await openRuns()

test('a run on such a file exports commands that name a file which the program can load', async () => {
  const template = (await readGguf(await tinyModel())).value('tokenizer.chat_template')
  const source = await ollamasFile('gemma3', {
    'tokenizer.chat_template': template,
    'tokenizer.ggml.add_unknown_token': bool(false),
  })
  const { run, status } = await runs.train({ model: source, max_steps: 1 })
  expect(status).toBe('finished')
  const [copy] = (await runs.app.call('models.list', {})).models
  expect((await runs.app.call('exports.create', { run, format: 'gguf-lora' })).command).toContain(`-m ${copy!.path} `)
  expect((await runs.app.call('exports.create', { run, format: 'peft' })).command).toContain(
    'AutoModelForImageTextToText',
  )
})
