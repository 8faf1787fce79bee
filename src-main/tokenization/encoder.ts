/** Turns a row of any kind into the examples that its method trains on. */
import { isDeepStrictEqual } from 'node:util'
import { type DataRow, type Message, type PairRow, trainedReplies } from '../contract/dataset'
import { RowProblem } from '../formats/row-problem'
import { ChatFormat, type EncodedRow } from './chat-format'
import type { Example } from './token-file'
import type { Vocabulary } from './vocabulary'

const OPENING_CHARACTERS = 120

/**
 * Tokenizes a document, with BOS if the model uses one, and with EOS if it is `ended`. The text itself never gives a
 * control token.
 */
export function documentTokens(vocabulary: Vocabulary, text: string, { ended }: { ended: boolean }): number[] {
  const { bos, eos, addsBos } = vocabulary
  return [bos && addsBos ? [bos.id] : [], vocabulary.tokenize(text, false), eos && ended ? [eos.id] : []].flat()
}

/** Returns the prompt for a sample reply: the messages before the first trained reply, or a document's first words. */
export function samplePrompt(row: DataRow): Message[] {
  if ('task' in row) return row.task.prompt
  if ('prompt' in row) return row.prompt
  if ('messages' in row) return row.messages.slice(0, trainedReplies(row.messages)[0])
  const opening = row.text.trimStart().slice(0, OPENING_CHARACTERS)
  return [{ role: 'user', content: opening.replace(/\s+\S*$/, '') }]
}

export class Encoder {
  private format: ChatFormat | undefined

  constructor(private readonly vocabulary: Vocabulary) {}

  get contextLength(): number {
    return this.vocabulary.contextLength
  }

  /** Notes for the user. There is one only after a conversation has been encoded with the fallback template. */
  get notes(): string[] {
    return this.format?.fallback ? [this.format.fallback] : []
  }

  /** Detokenizes `tokens` from index `from` up to `to`, with control tokens spelled out. */
  textOf(tokens: Int32Array, from: number, to: number): string {
    return this.vocabulary.detokenize([...tokens.subarray(from, to)], [...tokens.subarray(Math.max(0, from - 3), from)])
  }

  /**
   * Tokenizes a row. A preference pair gives its chosen example and then its rejected one, and a document gives one
   * example for each window.
   */
  encode(row: DataRow, maxLength = this.contextLength): EncodedRow {
    if ('text' in row) return this.windows(row.text, Math.min(maxLength, this.contextLength))
    if ('task' in row) {
      const tokens = Int32Array.from(this.chat.prompt({ messages: row.task.prompt }))
      return { examples: [{ tokens, trained: new Uint8Array(tokens.length) }], truncated: false, omitted: new Set() }
    }
    if ('messages' in row) return this.chat.encode(row, maxLength)
    if ('label' in row) return this.reply(row, row.completion, !row.label, maxLength)

    const [chosen, rejected] = [
      this.reply(row, row.chosen, false, maxLength),
      this.reply(row, row.rejected, true, maxLength),
    ]
    if (isDeepStrictEqual(chosen.examples[0]!.tokens, rejected.examples[0]!.tokens)) {
      throw new RowProblem(
        `Its two replies are the same ${chosen.truncated ? 'up to where they are cut off' : 'in tokens'}.`,
      )
    }
    return {
      examples: [...chosen.examples, ...rejected.examples],
      truncated: chosen.truncated || rejected.truncated,
      omitted: new Set([...chosen.omitted, ...rejected.omitted]),
    }
  }

  /** The chat format is created on first use, since plain text needs no chat template. */
  private get chat(): ChatFormat {
    return (this.format ??= new ChatFormat(this.vocabulary))
  }

  /** Encodes one reply to a prompt as a single example. Earlier replies inside the prompt are not trained. */
  private reply(
    { prompt, tools }: Pick<PairRow, 'prompt' | 'tools'>,
    reply: Message[],
    unwanted: boolean,
    maxLength: number,
  ) {
    const encoded = this.chat.encode({ messages: [...prompt, ...reply], tools }, maxLength, prompt.length)
    const [example, ...more] = encoded.examples
    if (more.length > 0) {
      throw new RowProblem(
        "Its reply has several turns, which the model's chat template cannot lay out as one sequence.",
      )
    }
    return { ...encoded, examples: [{ ...example!, unwanted }] }
  }

  /**
   * Splits a document into windows of `length` tokens. Windows overlap by one token, so that every token but the first
   * is a target exactly once.
   */
  private windows(text: string, length: number): EncodedRow {
    const tokens = Int32Array.from(documentTokens(this.vocabulary, text, { ended: true }))
    if (tokens.length < 2) throw new RowProblem('It is a single token, which leaves nothing to learn.')
    const examples: Example[] = []
    for (let start = 0; start < tokens.length - 1; start += length - 1) {
      const window = tokens.subarray(start, start + length)
      examples.push({ tokens: window, trained: new Uint8Array(window.length).fill(1, 1) })
    }
    return { examples, truncated: false, omitted: new Set() }
  }
}
