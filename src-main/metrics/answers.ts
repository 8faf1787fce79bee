/** Checks a reply against a task's answer. Only the reply's final answer counts, so listing guesses earns nothing. */
import { escapeRegExp } from '../tokenization/control-text'

/**
 * Matches an integer, decimal or fraction. Digits after a letter are part of a name, and are skipped. A hyphen after a
 * word or number is a dash or a subtraction, and not a minus sign.
 */
const NUMBER = /(?:(?<![\w)])[-−])?(?<!\w)(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:\/\d+)?/g
const ONLY_NUMBER = new RegExp(`^${NUMBER.source}$`)

/** Strips the LaTeX, currency and percent signs, whitespace and final full stop around a value. */
function normalise(text: string): string {
  return text
    .replace(/\\[dt]?frac\{(\d+)\}\{(\d+)\}/g, '$1/$2')
    .replace(/\\text\{([^}]*)\}/g, '$1')
    .replace(/\{,\}/g, ',')
    .replace(/\\[$%,!]|[$%\s]|\.$/g, '')
}

/** Parses text that is a single number, or else returns undefined. */
export function numberOf(text: string): number | undefined {
  if (!ONLY_NUMBER.test(normalise(text))) return undefined
  const [numerator, denominator = 1] = normalise(text).replaceAll(',', '').replace('−', '-').split('/').map(Number)
  return numerator! / denominator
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

/** Whether the reply's last boxed value, or else its last number, equals `answer`. */
export function givesValue(reply: string, answer: string): boolean {
  const given = lastBoxed(reply) ?? reply.match(NUMBER)?.at(-1)
  if (given === undefined) return false
  const [one, other] = [numberOf(given), numberOf(answer)]
  // Compare very large numbers as text, since two that differ could round to the same double.
  const comparesAsText = one === undefined || other === undefined || Math.abs(other) > Number.MAX_SAFE_INTEGER
  return comparesAsText ? normalise(given).replaceAll(',', '') === normalise(answer).replaceAll(',', '') : one === other
}

const wholeWordsPattern = (words: string) =>
  `(?<![\\p{L}\\p{N}])${escapeRegExp(words.trim()).replace(/\s+/g, '\\s+')}(?![\\p{L}\\p{N}])`

/** Whether `text` contains `words` as whole words, in any case. */
export function mentions(text: string, words: string): boolean {
  return new RegExp(wholeWordsPattern(words), 'iu').test(text)
}

/** Checks a numeric answer as `givesValue` does. An answer in words must come at the end of the reply. */
export function givesAnswer(reply: string, answer: string): boolean {
  if (numberOf(answer) !== undefined) return givesValue(reply, answer)
  return new RegExp(`${wholeWordsPattern(answer)}[^\\p{L}\\p{N}]*$`, 'iu').test(reply)
}
