/** Gemma 4's tokenizer. Its pieces are SentencePiece's, but the order of its merges, and not a score, picks among them. */
import { faulty, parse, unsupported } from './folder'
import { text } from './plan'
import { mergedPieceVocabulary } from './sentencepiece'
import { BpeModel, type TokenizerFile, type Vocabulary } from './vocabulary'

/** The markup of thoughts and tool calls. llama.cpp's server parses it from the text, where control tokens are blank. */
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
  return {
    tokens,
    visible: MARKUP,
    metadata: {
      'tokenizer.ggml.model': text('gemma4'),
      'tokenizer.ggml.merges': text(merges.map((pair) => pair.join(' '))),
      'tokenizer.ggml.add_space_prefix': metadata['tokenizer.ggml.add_space_prefix']!,
    },
  }
}
