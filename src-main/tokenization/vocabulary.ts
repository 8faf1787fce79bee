import { basename } from 'node:path'
import { type Gguf, readGguf } from '../formats/gguf'
import { cannotLoad, openTokenizer, type Tokenizer } from './tokenizer'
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
  /** `before` are a few tokens that came before, so that a first space is kept. */
  detokenize(tokens: number[], before: number[]): string
  /** Whether pretraining left a control token out, so that the model cannot write it. */
  isUntrained(token: number): boolean
}

const TOKENS = 'tokenizer.ggml.tokens'

export function vocabularyOf(header: Gguf, tokenizer: Tokenizer): Vocabulary {
  const texts = header.strings(TOKENS)!
  const describe = (id: number): ControlToken => ({
    id,
    text: texts[id]!,
    endsReply: tokenizer.endsText(id),
    absorbsSpace: tokenizer.attributes(id).rstrip,
  })
  const controls = [...texts.keys()].filter((id) => {
    const { control, unknown } = tokenizer.attributes(id)
    return (control || unknown || tokenizer.endsText(id)) && texts[id] !== ''
  })
  const { bos, eos, addsBos } = tokenizer
  const prefixesSpace =
    header.string('tokenizer.ggml.model') === 'llama' && header.boolean('tokenizer.ggml.add_space_prefix') !== false

  /** A line break in front takes the added space, and is dropped with it. */
  function withoutAddedSpace(text: string): number[] {
    const [front, all] = [tokenizer.tokenize('\n'), tokenizer.tokenize(`\n${text}`)]
    return front.every((token, at) => all[at] === token) ? all.slice(front.length) : tokenizer.tokenize(text)
  }

  return {
    name: header.string('general.name') ?? basename(header.path),
    template: header.string('tokenizer.chat_template'),
    contextLength: header.number(`${header.string('general.architecture')}.context_length`) ?? 0,
    bos: bos === null ? undefined : describe(bos),
    eos: eos === null ? undefined : describe(eos),
    addsBos,
    controls: controls.map(describe),
    longestToken: texts.reduce((longest, text) => Math.max(longest, text.length), 1),
    tokenize: (text, continuing) => (continuing && prefixesSpace ? withoutAddedSpace(text) : tokenizer.tokenize(text)),
    detokenize(tokens, before) {
      const [front, all] = [tokenizer.detokenize(before), tokenizer.detokenize([...before, ...tokens])]
      return all.startsWith(front) ? all.slice(front.length) : tokenizer.detokenize(tokens)
    },
    isUntrained: (token) =>
      isUntrained(
        header,
        token,
        controls.filter((id) => id !== token && !tokenizer.endsText(id)),
      ),
  }
}

/** Our own reader says plainly what is wrong with a missing, cut-off or foreign file, and llama.cpp would abort on one with no tokens. */
export async function readModelHeader(path: string): Promise<Gguf> {
  const header = await readGguf(path)
  if (header.length(TOKENS)) return header
  throw cannotLoad(path, 'it has no vocabulary.')
}

/** Loads the vocabulary of a GGUF file, without its weights. */
export async function openVocabulary(path: string): Promise<Vocabulary & Disposable> {
  const header = await readModelHeader(path)
  const tokenizer = openTokenizer(path)
  try {
    return { ...vocabularyOf(header, tokenizer), [Symbol.dispose]: tokenizer[Symbol.dispose] }
  } catch (error) {
    tokenizer[Symbol.dispose]()
    throw error
  }
}
