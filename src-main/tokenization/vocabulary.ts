import { basename } from 'node:path'
import type { TemplateSettings } from '../contract/template-settings'
import { type Gguf, readGguf } from '../formats/gguf'
import { usableContext } from '../formats/long-rope'
import { isTileToken } from '../formats/tile-tokens'
import { exposedControls, placesInside } from './exposed-controls'
import { withSettings } from './template-settings'
import { cannotLoad, openTokenizer, type Tokenizer } from './tokenizer'
import { isUntrained } from './untrained-tokens'

export interface ControlToken {
  id: number
  text: string
  /** True when the model's own files say that it ends a reply. */
  endsReply: boolean
  /** True if the token strips the white space that follows it (llama.cpp's `rstrip`). */
  absorbsSpace: boolean
}

/** The tokenizer and metadata that a chat format needs from a model. */
export interface Vocabulary {
  /** The model's name, for messages to the user. */
  name: string
  template: string | undefined
  /** The template named `tool_use`, which some models have for conversations with tools. */
  toolTemplate?: string | undefined
  /** The template's `enable_thinking`. If it is undefined, the template has its own default. */
  thinking?: boolean | undefined
  /** As `legacy_prompts` in `TemplateSettings`. */
  isLegacy?: boolean | undefined
  vision?: TemplateSettings['vision']
  contextLength: number
  bos: ControlToken | undefined
  eos: ControlToken | undefined
  addsBos: boolean
  controls: ControlToken[]
  /** No token stands for more characters than this. */
  longestToken: number
  /**
   * Tokenizes plain text, and never gives a control token. SentencePiece adds a space before the text, as llama.cpp
   * does after each control token. With `continuing`, that space is not added.
   */
  tokenize(text: string, continuing: boolean): number[]
  /**
   * `before` holds a few of the preceding tokens, without which SentencePiece would drop a leading space. A picture's
   * tiles give no text.
   */
  detokenize(tokens: number[], before: number[]): string
  /** Whether pretraining left a control token out, so that the model cannot write it. */
  isUntrained(token: number): boolean
}

export const CHAT_TEMPLATE = 'tokenizer.chat_template'
const TOKENS = 'tokenizer.ggml.tokens'

export function vocabularyOf(header: Gguf, tokenizer: Tokenizer): Vocabulary {
  const texts = header.strings(TOKENS)!
  const describe = (id: number): ControlToken => ({
    id,
    text: texts[id]!,
    endsReply: tokenizer.endsText(id),
    absorbsSpace: tokenizer.attributes(id).rstrip,
  })
  const exposed = exposedControls(header, texts, tokenizer)
  const controls = [...texts.keys()].filter((id) => {
    const { control, unknown } = tokenizer.attributes(id)
    return (control || unknown || tokenizer.endsText(id) || exposed.includes(id)) && texts[id] !== ''
  })
  const { bos, eos, addsBos } = tokenizer
  const prefixesSpace =
    header.string('tokenizer.ggml.model') === 'llama' && header.boolean('tokenizer.ggml.add_space_prefix') !== false

  /** Avoids SentencePiece's added space, by tokenizing the text after a line break and dropping that break's tokens. */
  function withoutAddedSpace(text: string): number[] {
    const [front, all] = [tokenizer.tokenize('\n'), tokenizer.tokenize(`\n${text}`)]
    return front.every((token, at) => all[at] === token) ? all.slice(front.length) : tokenizer.tokenize(text)
  }

  const insideTag = exposed.length > 0 && placesInside(exposed.map((id) => texts[id]!))
  function tokenize(text: string, continuing: boolean): number[] {
    return (insideTag ? text.split(insideTag) : [text]).flatMap((part, index) =>
      prefixesSpace && (continuing || index > 0) ? withoutAddedSpace(part) : tokenizer.tokenize(part),
    )
  }

  const textOf = (tokens: number[]) => tokenizer.detokenize(tokens.filter((token) => !isTileToken(token)))

  return {
    name: header.string('general.name') ?? basename(header.path),
    template: header.string(CHAT_TEMPLATE),
    toolTemplate: header.string(`${CHAT_TEMPLATE}.tool_use`),
    contextLength: usableContext(header),
    bos: bos === null ? undefined : describe(bos),
    eos: eos === null ? undefined : describe(eos),
    addsBos,
    controls: controls.map(describe),
    longestToken: texts.reduce((longest, text) => Math.max(longest, text.length), 1),
    tokenize,
    detokenize(tokens, before) {
      const [front, all] = [textOf(before), textOf([...before, ...tokens])]
      return all.startsWith(front) ? all.slice(front.length) : textOf(tokens)
    },
    isUntrained: (token) =>
      isUntrained(
        header,
        token,
        controls.filter((id) => id !== token && !tokenizer.endsText(id)),
      ),
  }
}

/**
 * Reads and checks a GGUF header before llama.cpp sees the file. Our reader gives clear errors for a missing, truncated
 * or non-GGUF file, and llama.cpp would abort the process on a file with no tokens.
 */
export async function readModelHeader(path: string): Promise<Gguf> {
  const header = await readGguf(path)
  if (header.length(TOKENS)) return header
  throw cannotLoad(path, 'it has no vocabulary.')
}

/** Loads the vocabulary of a GGUF file, without its weights. */
export async function openVocabulary(path: string, settings: TemplateSettings = {}): Promise<Vocabulary & Disposable> {
  const header = await readModelHeader(path)
  const tokenizer = openTokenizer(path)
  try {
    return { ...withSettings(vocabularyOf(header, tokenizer), settings), [Symbol.dispose]: tokenizer[Symbol.dispose] }
  } catch (error) {
    tokenizer[Symbol.dispose]()
    throw error
  }
}
