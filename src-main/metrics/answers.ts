/** Whether a reply gives a task's answer. Only its last word on the matter counts, so listing guesses earns nothing. */
import { escapeRegExp } from '../tokenization/control-text'

/** Digits after a letter are part of a name. A hyphen after a word or a number joins or subtracts, and is no sign. */
const NUMBER = /(?:(?<![\w)])[-−])?(?<!\w)(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:\/\d+)?/g
const WHOLE_NUMBER = new RegExp(`^${NUMBER.source}$`)

/** Without what LaTeX, money and prose put around a value. */
function bare(text: string): string {
  return text
    .replace(/\\[dt]?frac\{(\d+)\}\{(\d+)\}/g, '$1/$2')
    .replace(/\\text\{([^}]*)\}/g, '$1')
    .replace(/\{,\}/g, ',')
    .replace(/\\[$%,!]|[$%\s]|\.$/g, '')
}

export function numberOf(text: string): number | undefined {
  if (!WHOLE_NUMBER.test(bare(text))) return undefined
  const [top, bottom = 1] = bare(text).replaceAll(',', '').replace('−', '-').split('/').map(Number)
  return top! / bottom
}

function lastBoxed(reply: string): string | undefined {
  const start = reply.lastIndexOf('\\boxed{')
  if (start < 0) return undefined
  const inside = reply.slice(start + '\\boxed{'.length)
  let depth = 1
  for (const { 0: brace, index } of inside.matchAll(/[{}]/g)) {
    depth += brace === '{' ? 1 : -1
    if (depth === 0) return inside.slice(0, index)
  }
  return undefined
}

/** Its boxed answer, or else its last number. */
export function givesValue(reply: string, answer: string): boolean {
  const given = lastBoxed(reply) ?? reply.match(NUMBER)?.at(-1)
  if (given === undefined) return false
  const [one, other] = [numberOf(given), numberOf(answer)]
  // Written out, two long numbers that differ would be the same double.
  const isExact = one === undefined || other === undefined || Math.abs(other) > Number.MAX_SAFE_INTEGER
  return isExact ? bare(given).replaceAll(',', '') === bare(answer).replaceAll(',', '') : one === other
}

const whole = (words: string) =>
  `(?<![\\p{L}\\p{N}])${escapeRegExp(words.trim()).replace(/\s+/g, '\\s+')}(?![\\p{L}\\p{N}])`

export function mentions(text: string, words: string): boolean {
  return new RegExp(whole(words), 'iu').test(text)
}

/** As `givesValue` for a number. An answer in words must end the reply. */
export function givesAnswer(reply: string, answer: string): boolean {
  if (numberOf(answer) !== undefined) return givesValue(reply, answer)
  return new RegExp(`${whole(answer)}[^\\p{L}\\p{N}]*$`, 'iu').test(reply)
}
