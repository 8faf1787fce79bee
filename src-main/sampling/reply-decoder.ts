/**
 * A streaming detokenizer. It works from each token's bytes in the vocabulary, because one character can span several
 * tokens, and because for some models llama.cpp's detokenizer drops the space from text such as `a != b`.
 */

/** What the decoder needs to know of a vocabulary. */
export interface Pieces {
  /**
   * The GGUF tokenizer model. `gpt2` writes each byte as a printable character. The others, which are SentencePiece,
   * write a space as `▁`, and a raw byte in the form `<0x0A>`.
   */
  tokenizer: string
  textOf(token: number): string
  kindOf(token: number): 'normal' | 'byte' | 'verbatim' | 'control'
}

/**
 * GPT-2's byte alphabet: a printable byte is its own character, and the other bytes map to U+0100 onwards, in order.
 */
const byteOfCharacter = new Map<string, number>()
for (let byte = 0, moved = 0; byte < 256; byte++) {
  const printable = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte !== 0xad)
  byteOfCharacter.set(String.fromCharCode(printable ? byte : 0x100 + moved++), byte)
}

export class ReplyDecoder {
  private readonly utf8 = new TextDecoder()
  private started = false

  constructor(private readonly pieces: Pieces) {}

  /** Returns the characters that this token completes. The bytes of an incomplete character are held back. */
  next(token: number): string {
    const text = this.utf8.decode(tokenBytes(this.pieces, token), { stream: true })
    if (this.started || text === '') return text
    this.started = true
    // SentencePiece puts a space before the first word.
    return this.pieces.tokenizer === 'gpt2' ? text : text.replace(/^ /, '')
  }
}

/** The bytes that a token stands for. A control token has none. */
export function tokenBytes(pieces: Pieces, token: number): Uint8Array {
  const text = pieces.textOf(token)
  switch (pieces.kindOf(token)) {
    case 'control':
      return new Uint8Array()
    case 'verbatim':
      return Buffer.from(text)
    case 'byte':
      return Uint8Array.of(Number(text.slice(1, -1)))
    case 'normal':
      if (pieces.tokenizer !== 'gpt2') return Buffer.from(text.replaceAll('▁', ' '))
      return Uint8Array.from([...text].flatMap((letter) => byteOfCharacter.get(letter) ?? [...Buffer.from(letter)]))
  }
}
