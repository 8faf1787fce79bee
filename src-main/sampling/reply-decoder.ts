/**
 * Turns sampled tokens into text as they come. It works from the vocabulary's own bytes, because one character can
 * span tokens, and because llama.cpp's detokenizer drops the space from text such as `a != b` for some models.
 */

export interface Pieces {
  /** `gpt2` spells each byte as a printable character. The others spell a space `▁`, and a lone byte `<0x0A>`. */
  tokenizer: string
  textOf(token: number): string
  kindOf(token: number): 'normal' | 'byte' | 'verbatim' | 'control'
}

/** GPT-2's alphabet: a printable byte stands for itself, and the rest take the characters from U+0100 in order. */
const byteOfCharacter = new Map<string, number>()
for (let byte = 0, moved = 0; byte < 256; byte++) {
  const printable = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte !== 0xad)
  byteOfCharacter.set(String.fromCharCode(printable ? byte : 0x100 + moved++), byte)
}

export class ReplyDecoder {
  private readonly utf8 = new TextDecoder()
  private started = false

  constructor(private readonly pieces: Pieces) {}

  /** The characters that this token completes. Bytes of a character that is never finished are never given. */
  next(token: number): string {
    const text = this.utf8.decode(this.bytesOf(token), { stream: true })
    if (this.started || text === '') return text
    this.started = true
    // SentencePiece puts a space before the first word.
    return this.pieces.tokenizer === 'gpt2' ? text : text.replace(/^ /, '')
  }

  private bytesOf(token: number): Uint8Array {
    const text = this.pieces.textOf(token)
    switch (this.pieces.kindOf(token)) {
      case 'control':
        return new Uint8Array()
      case 'verbatim':
        return Buffer.from(text)
      case 'byte':
        return Uint8Array.of(Number(text.slice(1, -1)))
      case 'normal':
        if (this.pieces.tokenizer !== 'gpt2') return Buffer.from(text.replaceAll('▁', ' '))
        return Uint8Array.from([...text].flatMap((letter) => byteOfCharacter.get(letter) ?? [...Buffer.from(letter)]))
    }
  }
}
