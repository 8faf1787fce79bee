import type { LlamaModel, Token } from 'node-llama-cpp'
import { headerOf, loadModel, openLlama } from './llama'
import { isUntrained } from './untrained-tokens'

export interface ControlToken {
  id: number
  text: string
  /** True when the model's own files say that it ends a reply. */
  endsReply: boolean
  /** True when it takes the white space after it. */
  absorbsSpace: boolean
}

/** What a chat format needs to know of a model. */
export interface Vocabulary {
  /** What messages call the model. */
  name: string
  template: string | undefined
  contextLength: number
  bos: ControlToken | undefined
  eos: ControlToken | undefined
  addsBos: boolean
  controls: ControlToken[]
  /** No token stands for more characters than this. */
  longestToken: number
  /**
   * Never gives a control token. SentencePiece puts a space before a text, as llama.cpp does after each control
   * token; `continuing` leaves that out.
   */
  tokenize(text: string, continuing: boolean): number[]
  detokenize(tokens: number[], before: number[]): string
  /** Whether pretraining left a control token out, so that the model cannot write it. */
  isUntrained(token: number): boolean
}

export function vocabularyOf(model: LlamaModel): Vocabulary {
  const { tokenizer, general } = model.fileInfo.metadata
  const texts = tokenizer.ggml.tokens
  const describe = (id: Token): ControlToken => ({
    id,
    text: texts[id]!,
    endsReply: model.isEogToken(id),
    absorbsSpace: model.getTokenAttributes(id).rstrip,
  })
  const controls = [...model.iterateAllTokens()].filter((id) => {
    const { control, unknown } = model.getTokenAttributes(id)
    return (control || unknown || model.isEogToken(id)) && texts[id] !== ''
  })
  const { bos, eos, shouldPrependBosToken } = model.tokens
  const prefixesSpace = tokenizer.ggml.model === 'llama' && tokenizer.ggml.add_space_prefix !== false

  return {
    name: general.name ?? model.filename ?? 'The model',
    template: tokenizer.chat_template,
    // llama.cpp does not read a model's sizes when it loads the vocabulary alone.
    contextLength: model.fileInfo.architectureMetadata.context_length ?? model.trainContextSize,
    bos: bos === null ? undefined : describe(bos),
    eos: eos === null ? undefined : describe(eos),
    addsBos: shouldPrependBosToken,
    controls: controls.map(describe),
    longestToken: texts.reduce((longest, text) => Math.max(longest, text.length), 1),
    tokenize: (text, continuing) =>
      model.tokenize(text, false, continuing && prefixesSpace ? 'trimLeadingSpace' : undefined),
    detokenize: (tokens, before) => model.detokenize(tokens as Token[], true, before as Token[]),
    isUntrained: (token) =>
      isUntrained(
        headerOf(model),
        token,
        controls.filter((id) => id !== token && !model.isEogToken(id)),
      ),
  }
}

/** Loads the vocabulary of a GGUF file, without its weights. */
export async function openVocabulary(path: string): Promise<Vocabulary & AsyncDisposable> {
  const llama = await openLlama(false)
  try {
    const vocabulary = vocabularyOf(await loadModel(llama, path, { vocabOnly: true }))
    return { ...vocabulary, [Symbol.asyncDispose]: () => llama.dispose() }
  } catch (error) {
    await llama.dispose()
    throw error
  }
}
