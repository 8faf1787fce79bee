/** Byte-level BPE, the tokenizer of GPT-2, SmolLM and Llama 3. */
import { parse, unsupported } from './folder'
import { text } from './plan'
import { BpeModel, describeSteps, stepsMatch, type TokenizerFile, TokenType, type Vocabulary } from './vocabulary'

const bytesWithWords = { type: 'ByteLevel', add_prefix_space: false, use_regex: [true, undefined] }
const splitBy = (Regex: string) => [
  { type: 'Split', pattern: { Regex }, behavior: 'Isolated', invert: false },
  { type: 'ByteLevel', add_prefix_space: false, use_regex: false },
]

const wordsAnd = (digits: string) =>
  String.raw`(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|${digits}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
const threeDigits = splitBy(wordsAnd(String.raw`\p{N}{1,3}`))

/**
 * GGUF does not store a pre-tokenizer, only the name of one that is built into llama.cpp. Each name also fixes
 * `ignoreMerges`: whether a word that is in the vocabulary becomes that token directly, without applying merges.
 */
const preTokenizers = [
  { name: 'gpt-2', ignoreMerges: false, steps: [bytesWithWords] },
  { name: 'smollm', ignoreMerges: false, steps: [{ type: 'Digits', individual_digits: true }, bytesWithWords] },
  { name: 'llama-bpe', ignoreMerges: true, steps: threeDigits },
  { name: 'smaug-bpe', ignoreMerges: false, steps: threeDigits },
  { name: 'qwen2', ignoreMerges: false, steps: splitBy(wordsAnd(String.raw`\p{N}`)) },
]

export function byteLevelVocabulary(file: TokenizerFile): Vocabulary {
  const model = parse('the model of tokenizer.json', BpeModel, file.model)
  if (model.continuing_subword_prefix || model.end_of_word_suffix) throw unsupported('its tokenizer marks word ends')
  // llama.cpp applies no normalizer. NFC is accepted because nearly all text is in that form already.
  if (file.normalizer.some(({ type }) => type !== 'NFC')) {
    throw unsupported(`its tokenizer rewrites text (${describeSteps(file.normalizer)})`)
  }
  const preTokenizer = preTokenizers.find(
    ({ steps, ignoreMerges }) => ignoreMerges === Boolean(model.ignore_merges) && stepsMatch(file.pre_tokenizer, steps),
  )
  if (!preTokenizer) throw unsupported(`its pre-tokenizer (${describeSteps(file.pre_tokenizer)}) is not a known one`)

  return {
    tokens: new Map(Object.entries(model.vocab).map(([piece, id]) => [id, { text: piece, type: TokenType.normal }])),
    metadata: {
      'tokenizer.ggml.model': text('gpt2'),
      'tokenizer.ggml.pre': text(preTokenizer.name),
      'tokenizer.ggml.merges': text(model.merges.map((pair) => pair.join(' '))),
    },
  }
}
