/** The bytes of a model's tokens, and the tokens of some bytes. */
import type { Gguf } from '../../formats/gguf'
import { type Bytes, bytesOf } from '../../formats/grammar/state'
import type { Vocabulary } from '../../tokenization/vocabulary'
import { type Pieces, tokenBytes } from '../reply-decoder'

/** The values of `tokenizer.ggml.token_type` that stand for text. */
const KINDS: Record<number, ReturnType<Pieces['kindOf']>> = { 1: 'normal', 4: 'verbatim', 6: 'byte' }

export class Spelling {
  private readonly pieces: Pieces
  private readonly count: number
  private readonly known: (Bytes | undefined)[]
  private byBytes: Map<Bytes, number> | undefined

  constructor(
    header: Gguf,
    private readonly vocabulary: Vocabulary,
  ) {
    const [texts, types] = [header.strings('tokenizer.ggml.tokens')!, header.numbers('tokenizer.ggml.token_type')]
    const controls = new Set(vocabulary.controls.map(({ id }) => id))
    this.count = texts.length
    this.known = new Array<Bytes | undefined>(texts.length)
    this.pieces = {
      tokenizer: header.string('tokenizer.ggml.model') ?? '',
      textOf: (token) => texts[token] ?? '',
      kindOf: (token) => (controls.has(token) ? 'control' : (KINDS[types?.[token] ?? 1] ?? 'control')),
    }
  }

  /** A control token has no bytes, unless `markup` holds its text, as it does where one marks a tool call. */
  bytesOf(token: number, markup = ''): Bytes {
    const bytes = (this.known[token] ??= Buffer.from(tokenBytes(this.pieces, token)).toString('latin1'))
    if (bytes !== '') return bytes
    const text = this.pieces.textOf(token)
    return markup.includes(text) ? bytesOf(text) : ''
  }

  /** A token's bytes, or the name of a control token. */
  nameOf(token: number): Bytes {
    return this.bytesOf(token) || bytesOf(this.pieces.textOf(token))
  }

  /**
   * Tokens whose bytes are exactly `bytes`, with the longest token first at each place. It is undefined if the
   * vocabulary has none for some byte. The model's own tokenizer would not do, since it cannot take half a character.
   */
  spell(bytes: Bytes): number[] | undefined {
    this.byBytes ??= new Map(Array.from({ length: this.count }, (_, token) => [this.bytesOf(token), token]))
    const tokens: number[] = []
    for (let at = 0; at < bytes.length;) {
      let length = Math.min(bytes.length - at, this.vocabulary.longestToken)
      while (length > 0 && !this.byBytes.has(bytes.slice(at, at + length))) length--
      if (length === 0) return undefined
      tokens.push(this.byBytes.get(bytes.slice(at, (at += length)))!)
    }
    return tokens
  }
}
