/** Byte-level BPE, the tokenizer of GPT-2, Llama 3 and most models since. */
import { parse, unsupported } from './folder'
import { text } from './plan'
import { BpeModel, describeSteps, stepsMatch, type TokenizerFile, TokenType, type Vocabulary } from './vocabulary'

const bytesWithWords = { type: 'ByteLevel', add_prefix_space: false, use_regex: [true, undefined] }
/** Each of these patterns matches every character, so keeping only the matches is the same as isolating them. */
const splitBy = (Regex: string) =>
  [
    { behavior: 'Isolated', invert: false },
    { behavior: 'Removed', invert: true },
  ].map((keeping) => [
    { type: 'Split', pattern: { Regex }, ...keeping },
    { type: 'ByteLevel', add_prefix_space: false, use_regex: false },
  ])

const CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
const LEAD = String.raw`[^\r\n\p{L}\p{N}]?`
const SPACES = String.raw`\s*[\r\n]+|\s+(?!\S)|\s+`
const [ONE_DIGIT, THREE_DIGITS] = [String.raw`\p{N}`, String.raw`\p{N}{1,3}`]

const wordsAnd = (digits: string) =>
  splitBy(String.raw`${CONTRACTION}|${LEAD}\p{L}+|${digits}| ?[^\s\p{L}\p{N}]+[\r\n]*|${SPACES}`)
/** The same rule as Llama 3's, in the shorter spelling that LFM2.5's larger vocabulary uses. */
const terseWords = splitBy(
  String.raw`'(?i:[sdmt]|ll|ve|re)|${LEAD}\p{L}+|${THREE_DIGITS}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s`,
)
const llama3Words = [...wordsAnd(THREE_DIGITS), ...terseWords]
const wordsWithMarks = splitBy(
  String.raw`${CONTRACTION}|${LEAD}[\p{L}\p{M}]+|${ONE_DIGIT}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|${SPACES}`,
)

/** A word also ends where a capital follows a small letter. */
function casedWordsAnd(digits: string, ending = '') {
  const [upper, lower] = [String.raw`[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`, String.raw`[\p{Ll}\p{Lm}\p{Lo}\p{M}]`]
  const words = `${LEAD}${upper}*${lower}+${ending}|${LEAD}${upper}+${lower}*${ending}`
  return splitBy(String.raw`${words}|${digits}| ?[^\s\p{L}\p{N}]+[\r\n/]*|${SPACES}`)
}

/**
 * GGUF does not store a pre-tokenizer, only the name of one that is built into llama.cpp. Each name also fixes
 * `ignoreMerges`: whether a word that is in the vocabulary becomes that token directly, without applying merges.
 */
const preTokenizers = [
  { name: 'gpt-2', ignoreMerges: [false], forms: [[bytesWithWords]] },
  { name: 'smollm', ignoreMerges: [false], forms: [[{ type: 'Digits', individual_digits: true }, bytesWithWords]] },
  { name: 'llama-bpe', ignoreMerges: [true], forms: llama3Words },
  { name: 'smaug-bpe', ignoreMerges: [false], forms: llama3Words },
  { name: 'qwen2', ignoreMerges: [false], forms: wordsAnd(ONE_DIGIT) },
  { name: 'qwen35', ignoreMerges: [false], forms: wordsWithMarks },
  { name: 'tekken', ignoreMerges: [true], forms: casedWordsAnd(ONE_DIGIT) },
  // gpt-oss and Phi-4-mini share OpenAI's vocabulary but not this setting, and llama.cpp has one name for both.
  { name: 'gpt-4o', ignoreMerges: [false, true], forms: casedWordsAnd(THREE_DIGITS, `${CONTRACTION}?`) },
]

export function byteLevelVocabulary(file: TokenizerFile): Vocabulary {
  const model = parse('the model of tokenizer.json', BpeModel, file.model)
  if (model.continuing_subword_prefix || model.end_of_word_suffix) throw unsupported('its tokenizer marks word ends')
  // llama.cpp applies no normalizer. NFC is accepted because nearly all text is in that form already.
  if (file.normalizer.some(({ type }) => type !== 'NFC')) {
    throw unsupported(`its tokenizer rewrites text (${describeSteps(file.normalizer)})`)
  }
  const preTokenizer = preTokenizers.find(
    ({ forms, ignoreMerges }) =>
      ignoreMerges.includes(Boolean(model.ignore_merges)) &&
      forms.some((steps) => stepsMatch(file.pre_tokenizer, steps)),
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
