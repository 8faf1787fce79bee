/** SentencePiece BPE with byte fallback, the tokenizer of Llama 2, TinyLlama, Mistral and Gemma. */
import { faulty, parse, unsupported } from './folder'
import { bool, text } from './plan'
import { Message } from './protobuf'
import {
  BpeModel,
  describeSteps,
  stepsMatch,
  type Token,
  type TokenizerFile,
  TokenType,
  type Vocabulary,
} from './vocabulary'

/** Field numbers of sentencepiece_model.proto. */
const ModelField = { pieces: 1, trainer: 2, normalizer: 3 }
const PieceField = { text: 1, score: 2, type: 3 }
const TrainerField = { algorithm: 3, spaceIsSuffix: 24 }
const NormalizerField = { rules: 2, addPrefix: 3, squeezeSpaces: 4 }
const BPE_ALGORITHM = 2

const markSpaces = { type: 'Replace', pattern: { String: ' ' }, content: '▁' }
const metaspace = (...schemes: string[]) => ({
  type: 'Metaspace',
  replacement: '▁',
  split: false,
  prepend_scheme: schemes,
})

/** The combinations of normalizer and pre-tokenizer by which tokenizer.json expresses SentencePiece's spaces. */
const spaceConventions = [
  { addsSpace: true, normalizer: [{ type: 'Prepend', prepend: '▁' }, markSpaces], preTokenizer: [] },
  { addsSpace: false, normalizer: [markSpaces], preTokenizer: [] },
  // Gemma's pre-tokenizer splits at spaces, which has no effect because the normalizer has replaced them all.
  { addsSpace: false, normalizer: [markSpaces], preTokenizer: [{ type: 'Split', pattern: { String: ' ' } }] },
  { addsSpace: true, normalizer: [], preTokenizer: [metaspace('first', 'always')] },
  { addsSpace: false, normalizer: [], preTokenizer: [metaspace('never')] },
]

function vocabulary(tokens: Map<number, Token>, addsSpace: boolean): Vocabulary {
  // Without byte fallback, llama.cpp fails on the first character that is not in the vocabulary.
  if ([...tokens.values()].filter(({ type }) => type === TokenType.byte).length !== 256) {
    throw unsupported('its SentencePiece tokenizer has no byte fallback')
  }
  const metadata = {
    'tokenizer.ggml.model': text('llama'),
    'tokenizer.ggml.pre': text('default'),
    'tokenizer.ggml.add_space_prefix': bool(addsSpace),
  }
  return { tokens, metadata }
}

/** Reads the vocabulary from the bytes of tokenizer.model. */
export function sentencePieceVocabulary(bytes: Buffer): Vocabulary {
  try {
    const model = new Message(bytes)
    const [trainer] = model.messages(ModelField.trainer)
    const [normalizer] = model.messages(ModelField.normalizer)
    if (!trainer || !normalizer) throw new RangeError('The settings are missing.')
    if (trainer.integer(TrainerField.algorithm) !== BPE_ALGORITHM) throw unsupported('its tokenizer is not BPE')
    const squeezes = normalizer.integer(NormalizerField.squeezeSpaces) !== 0
    if (squeezes || normalizer.bytes(NormalizerField.rules)?.length || trainer.integer(TrainerField.spaceIsSuffix)) {
      throw unsupported('its tokenizer rewrites text')
    }
    const tokens = model.messages(ModelField.pieces).map((piece) => ({
      text: piece.bytes(PieceField.text)?.toString() ?? '',
      score: piece.bytes(PieceField.score)?.readFloatLE() ?? 0,
      type: piece.integer(PieceField.type) ?? TokenType.normal,
    }))
    return vocabulary(new Map(tokens.entries()), normalizer.integer(NormalizerField.addPrefix) !== 0)
  } catch (error) {
    throw error instanceof RangeError ? faulty('tokenizer.model is not a whole SentencePiece model') : error
  }
}

/** Reads the vocabulary from tokenizer.json. That file has no scores, so they are rebuilt from its merges' order. */
export function mergedPieceVocabulary(file: TokenizerFile): Vocabulary {
  const model = parse('the model of tokenizer.json', BpeModel, file.model)
  const convention = spaceConventions.find(
    ({ normalizer, preTokenizer }) =>
      stepsMatch(file.normalizer, normalizer) && stepsMatch(file.pre_tokenizer, preTokenizer),
  )
  if (!convention) {
    const steps = describeSteps([...file.normalizer, ...file.pre_tokenizer])
    throw unsupported(`its pre-tokenizer (${steps}) is not a known one`)
  }
  const ranks = new Map(model.merges.map((pair, rank) => [pair.join(''), rank] as const).reverse())
  const tokens = Object.entries(model.vocab).map(([piece, id]): [number, Token] => {
    const isByte = /^<0x[0-9A-F]{2}>$/.test(piece)
    const type = piece === model.unk_token ? TokenType.unknown : isByte ? TokenType.byte : TokenType.normal
    return [id, { text: piece, type, score: -(ranks.get(piece) ?? model.merges.length) }]
  })
  return vocabulary(new Map(tokens), convention.addsSpace)
}
