import { readFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { beforeEach, describe, expect, test } from 'vitest'
import { convert } from '../../../src-main/models/convert/convert'
import { tokenizerMetadata } from '../../../src-main/models/convert/tokenizer'
import { TokenType } from '../../../src-main/models/convert/vocabulary'
import { openVocabulary } from '../../../src-main/tokenization/vocabulary'
import { temporaryFolder } from '../../support/app'
import { failureOf, type Json, ModelFolder } from '../../support/model-files'

const fixture = (name: string) => readFileSync(resolve(import.meta.dirname, '../../fixtures/tokenizers', name))
const expected = JSON.parse(fixture('expected.json').toString()) as {
  texts: string[]
  byte_level: Record<string, { pre_tokenizer: Json; ignore_merges: boolean; tokens: number[][] }>
  sentencepiece: number[][]
}
const byteLevel = JSON.parse(fixture('byte-level.json').toString()) as { model: Json; added_tokens: Json[] }

let model: ModelFolder
beforeEach(() => {
  const folder = temporaryFolder()
  model = new ModelFolder(join(folder.path, 'model'))
  return () => folder[Symbol.dispose]()
})

/** Converts the folder, and has llama.cpp tokenize with the result. */
async function tokenizeConverted() {
  const out = join(model.path, 'converted.gguf')
  await convert({ source: model.path, quant: 'f32', out, threads: 1 })
  using vocabulary = await openVocabulary(out)
  const { addsBos, bos, eos } = vocabulary
  return { tokens: expected.texts.map((text) => vocabulary.tokenize(text, false)), addsBos, ends: [bos?.id, eos?.id] }
}

/** The tokenizer's GGUF metadata, with `tokenizer.` and `ggml.` removed from the keys. */
async function values(size = 352): Promise<Json> {
  const entries = Object.entries(await tokenizerMetadata(model.path, size))
  return Object.fromEntries(entries.map(([key, { value }]) => [key.replace(/^tokenizer\.(ggml\.)?/, ''), value]))
}

describe('llama.cpp gives the tokens that the original gives', () => {
  test.each(Object.entries(expected.byte_level))('byte-level BPE, split as %s', async (name, kind) => {
    const { pre_tokenizer, ignore_merges, tokens } = kind
    model.set('tokenizer.json', { ...byteLevel, pre_tokenizer, model: { ...byteLevel.model, ignore_merges } })
    expect((await values()).pre).toBe(name)
    // For these two, llama.cpp ends a word at a combining mark, which only the last text has. docs/models.md says so.
    const last = ['tekken', 'gpt-4o'].includes(name) ? expect.not.arrayContaining(tokens.at(-1)!) : tokens.at(-1)
    expect(await tokenizeConverted()).toEqual({ tokens: tokens.with(-1, last), addsBos: false, ends: [0, 2] })
  })

  test.each(['llama-bpe', 'smaug-bpe'])("%s, in the spelling of LFM2.5's larger vocabulary", async (name) => {
    const { ignore_merges, tokens } = expected.byte_level[name]!
    const Regex = String.raw`'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s`
    const pretokenizers = [
      { type: 'Split', pattern: { Regex }, behavior: 'Isolated', invert: false },
      { type: 'ByteLevel', add_prefix_space: false, use_regex: false },
    ]
    const pre_tokenizer = { type: 'Sequence', pretokenizers }
    model.set('tokenizer.json', { ...byteLevel, pre_tokenizer, model: { ...byteLevel.model, ignore_merges } })
    expect([(await values()).pre, (await tokenizeConverted()).tokens]).toEqual([name, tokens])
  })

  test.each(['model', 'json', 'model and json'])('SentencePiece, from tokenizer.%s', async (kinds) => {
    model.remove('tokenizer.json').write('tokenizer_config.json', '{"bos_token": "<s>", "eos_token": "</s>"}')
    for (const kind of kinds.split(' and ')) model.write(`tokenizer.${kind}`, fixture(`sentencepiece.${kind}`))
    expect(await tokenizeConverted()).toEqual({ tokens: expected.sentencepiece, addsBos: true, ends: [1, 2] })
  })
})

test("a tokenizer in Gemma's form adds no space, and its runs of spaces come back as spaces", async () => {
  const original = JSON.parse(fixture('sentencepiece.json').toString())
  const pieces = Object.entries(original.model.vocab)
  const [, id] = pieces.pop()!
  const vocab = Object.fromEntries(pieces)
  const spaces = { pattern: { String: ' ' } }
  model.write('tokenizer_config.json', '{"bos_token": "<s>", "eos_token": "</s>"}').set('tokenizer.json', {
    ...original,
    model: { ...original.model, vocab },
    added_tokens: [...original.added_tokens, { id, content: '▁▁▁', special: false }],
    normalizer: { type: 'Replace', ...spaces, content: '▁' },
    pre_tokenizer: { type: 'Split', ...spaces, behavior: 'MergedWithPrevious', invert: false },
  })
  await tokenizeConverted()
  using vocabulary = await openVocabulary(join(model.path, 'converted.gguf'))
  const tokens = vocabulary.tokenize('a   b', false)
  expect(tokens).toContain(id)
  expect(vocabulary.detokenize(tokens, [])).toBe('a   b')
})

describe('a token that swallows the spaces after it', () => {
  async function swallowers(name: string): Promise<string[]> {
    const out = join(model.path, 'converted.gguf')
    await convert({ source: model.path, quant: 'f32', out, threads: 1, name })
    using vocabulary = await openVocabulary(out)
    return vocabulary.controls.filter(({ absorbsSpace }) => absorbsSpace).map(({ text }) => text)
  }

  test('does so in llama.cpp if the tokenizer is like that of Phi-3, whatever the name', async () => {
    const names = ['<unk>', '<s>', '</s>', '<|endoftext|>', '<|im_end|>']
    const added_tokens = names.map((content, id) => ({ id, content, special: true, rstrip: id === 2 || id === 4 }))
    model.set('tokenizer.json', { added_tokens }).write('tokenizer_config.json', '{"eos_token": "</s>"}')
    expect(await swallowers('mine')).toEqual(['</s>', '<|im_end|>'])
  })

  test('is not imagined by llama.cpp for another model that has Phi-3 in its name', async () => {
    expect(await swallowers('like-phi-3')).toEqual([])
  })
})

describe('chat templates', () => {
  test('a file of its own wins over the settings', async () => {
    model.set('tokenizer_config.json', { chat_template: 'older' }).write('chat_template.jinja', 'newer')
    expect((await values()).chat_template).toBe('newer')
    model.remove('chat_template.jinja')
    expect((await values()).chat_template).toBe('older')
  })

  test('each of a named list is kept', async () => {
    const chat_template = ['tool_use', 'default'].map((name) => ({ name, template: `for ${name}` }))
    model.remove('chat_template.jinja').set('tokenizer_config.json', { chat_template })
    expect(await values()).toMatchObject({ chat_template: 'for default', 'chat_template.tool_use': 'for tool_use' })
  })

  test('a base model is given none', async () => {
    model.remove('chat_template.jinja')
    expect(await values()).not.toHaveProperty('chat_template')
  })
})

describe('special tokens', () => {
  test('the token that ends a turn is kept beside another EOS', async () => {
    model.set('tokenizer_config.json', { eos_token: { content: '<|endoftext|>' } })
    model.set('generation_config.json', { eos_token_id: [0, 2] })
    expect(await values()).toMatchObject({ eos_token_id: 0, eot_token_id: 2 })
  })

  test("a BOS that only the post-processor adds, as Llama 3's does, is added", async () => {
    const single = [{ SpecialToken: { id: '<|im_start|>' } }, { Sequence: { id: 'A' } }]
    const processors = [{ type: 'ByteLevel' }, { type: 'TemplateProcessing', single }]
    model.set('tokenizer.json', { post_processor: { type: 'Sequence', processors } })
    expect(await values()).toMatchObject({ add_bos_token: true, bos_token_id: 1, add_eos_token: false })
  })

  test('added tokens get their kind, and spare rows of the embedding are filled', async () => {
    const added_tokens_decoder = { 352: { content: '<think>' }, 353: { content: '<|tool|>' } }
    model.set('tokenizer_config.json', { added_tokens_decoder })
    const { tokens, token_type } = (await values(355)) as Record<string, unknown[]>
    expect(tokens!.slice(352)).toEqual(['<think>', '<|tool|>', '[PAD354]'])
    expect(token_type!.slice(352)).toEqual([TokenType.userDefined, TokenType.control, TokenType.unused])
  })
})

test.each<[string, Json]>([
  ['its pre-tokenizer (Whitespace) is not a known one', { pre_tokenizer: { type: 'Whitespace' } }],
  [
    'its pre-tokenizer (ByteLevel) is not a known one',
    { pre_tokenizer: { type: 'ByteLevel', add_prefix_space: true } },
  ],
  ['rewrites text (Lowercase)', { normalizer: { type: 'Lowercase' } }],
  ['is Unigram, not BPE', { model: { type: 'Unigram' } }],
  ['swallows the spaces', { added_tokens: [{ id: 2, content: '<|im_end|>', rstrip: true }] }],
  ['has id 352, but the model has only 352 tokens', { added_tokens: [{ id: 352, content: '<pad>' }] }],
  ['has two ids', { added_tokens: [{ id: 5, content: '<|im_end|>' }] }],
])('a tokenizer is refused: %s', async (words, fields) => {
  model.set('tokenizer.json', fields)
  expect((await failureOf(values())).message).toContain(words)
})

test('a missing or cut-off tokenizer is refused', async () => {
  model.remove('tokenizer.json')
  expect((await failureOf(values())).message).toContain('neither a tokenizer.json nor a tokenizer.model')
  const whole = fixture('sentencepiece.model')
  for (let length = 1; length < whole.length; length += 97) {
    model.write('tokenizer.model', whole.subarray(0, length))
    expect((await failureOf(values())).message, `at ${length}`).toContain('not a whole SentencePiece model')
  }
})
