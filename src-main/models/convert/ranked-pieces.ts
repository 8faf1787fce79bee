/** Gemma 4's tokenizer. Its pieces are SentencePiece's, but they are merged in a listed order and not by score. */
import { faulty, parse, unsupported } from './folder'
import { bool, text } from './plan'
import { mergedPieceVocabulary } from './sentencepiece'
import { BpeModel, type TokenizerFile, type Vocabulary } from './vocabulary'

/** The markup of thoughts and tool calls. llama.cpp's server parses it from text, in which control tokens vanish. */
export const MARKUP = [
  '<|channel>',
  '<channel|>',
  '<|tool_call>',
  '<tool_call|>',
  '<|tool_response>',
  '<tool_response|>',
  '<|"|>',
]

export function rankedPieceVocabulary(file: TokenizerFile | undefined): Vocabulary {
  if (!file) throw faulty('there is no tokenizer.json', 'Save the tokenizer beside the model.')
  const { tokens, metadata } = mergedPieceVocabulary(file)
  const { merges, ignore_merges } = parse('the model of tokenizer.json', BpeModel, file.model)
  if (ignore_merges || metadata['tokenizer.ggml.add_space_prefix']!.value)
    throw unsupported("its tokenizer does not split text as Gemma 4's does")
  // llama.cpp cuts the text at each run of newlines before it merges.
  const spanning = merges.map((pair) => pair.join('')).find((piece) => piece.includes('\n') && /[^\n]/.test(piece))
  if (spanning) throw unsupported(`its token ${JSON.stringify(spanning)} joins a newline to other text`)
  return {
    tokens,
    visible: MARKUP,
    metadata: {
      'tokenizer.ggml.model': text('gemma4'),
      'tokenizer.ggml.merges': text(merges.map((pair) => pair.join(' '))),
      'tokenizer.ggml.add_space_prefix': metadata['tokenizer.ggml.add_space_prefix']!,
      // The model needs a BOS, and llama.cpp always adds one, though the tokenizer's own files may not ask for it.
      'tokenizer.ggml.add_bos_token': bool(true),
    },
  }
}
