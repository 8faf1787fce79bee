/** How the metrics read a message as text. */
import type { Message } from '../../contract/dataset'
import { callsOf } from './calls'

/** A message as one text: its content, and then a line for each tool call. Its reasoning is left out. */
export function textOf(message: Message): string {
  const calls = callsOf(message).map((call) => `${call.name}(${JSON.stringify(call.arguments)})`)
  return [message.content.trim(), ...calls].filter(Boolean).join('\n')
}

/** White space as Python knows it, since the reference scorers split on that. JavaScript's `\s` differs a little. */
// eslint-disable-next-line no-control-regex -- Python counts the four separator controls as white space.
const SPACE = /[\p{White_Space}\x1c-\x1f]+/u

export const splitOnSpace = (text: string) => text.split(SPACE).filter(Boolean)

const ASCII_PUNCTUATION = /[!-/:-@[-`{-~]/g
const ARTICLE = /(?<![\p{L}\p{N}])(?:a|an|the)(?![\p{L}\p{N}])/gu

/** The words that SQuAD compares: in lower case, and without ASCII punctuation or English articles. */
export function squadWords(message: Message): string[] {
  return splitOnSpace(textOf(message).toLowerCase().replace(ASCII_PUNCTUATION, '').replace(ARTICLE, ' '))
}
