/** Checks a reply against a task's answer. Only the reply's final answer counts, so listing guesses earns nothing. */
import { escapeRegExp } from '../formats/regexp'

/**
 * The ways to write a number without its sign, each with the mark that starts its decimals. The first that matches wins,
 * so `1,000` is a thousand and `1.000` is one.
 */
const SPELLINGS: [pattern: RegExp, decimalMark: string][] = [
  // 1,234.5, or 1,23,456.5 as in India.
  [/[1-9]\d{0,2}(?:,\d{2}){0,4}(?:,\d{3})+(?!,?\d)(?:\.\d+)?/, '.'],
  // 1.234,5 and 1.234.567.
  [/[1-9]\d{0,2}(?:(?:\.\d{3})+,\d+|(?:\.\d{3}){2,})(?![.,]?\d)/, ','],
  // 1 234,5 and 1'234,5.
  [/[1-9]\d{0,2}(?:[ \u00a0\u2009\u202f'’]\d{3})+,\d+(?![.,]?\d)/, ','],
  [/[1-9]\d{0,2}(?:[ \u00a0\u2009\u202f'’]\d{3})+(?!\d)(?:\.\d+)?/, '.'],
  // 3,5, unless it is part of a list such as 3,5,7.
  [/(?<!\d[.,])\d+,\d+(?![.,/]?\d)/, ','],
  [/\d+(?:\.\d+)?|\.\d+/, '.'],
]
const ONLY_SPELLINGS = SPELLINGS.map(([{ source }, mark]) => [new RegExp(`^(?:${source})$`), mark] as const)

/**
 * Matches an integer, decimal or fraction. Digits after a letter are part of a name, and are skipped. A hyphen after a
 * word or number is a dash or a subtraction, and not a minus sign.
 */
const NUMBER = new RegExp(
  String.raw`(?:(?<![\w)])[-−])?(?<!\w)(?:${SPELLINGS.map(([{ source }]) => source).join('|')})(?:/\d+)?`,
  'g',
)

/** Strips the LaTeX, currency and percent signs, and final full stop around a value. */
function normalise(text: string): string {
  return text
    .replace(/\\[dt]?frac\{(\d+)\}\{(\d+)\}/g, ' $1/$2')
    .replace(/\\text\{([^}]*)\}/g, '$1')
    .replace(/\{,\}/g, ',')
    .replace(/\\[$%,!]|[\p{Sc}%]/gu, '')
    .trim()
    .replace(/\.$/, '')
    .trim()
}

/** Rewrites text that is a single number as JavaScript writes numbers, such as `-1234.5` or `1/2`. */
function plainNumber(text: string): string | undefined {
  const [, minus, digits = '', denominator = ''] = /^([-−])?\s*([^/]*\d)\s*(\/\s*\d+)?$/.exec(normalise(text)) ?? []
  const [, mark] = ONLY_SPELLINGS.find(([pattern]) => pattern.test(digits)) ?? []
  if (!mark) return undefined
  const parts = digits.split(mark).map((part) => part.replace(/\D/g, ''))
  return `${minus ? '-' : ''}${parts.join('.')}${denominator.replace(/\s/g, '')}`
}

/** Parses text that is a single number, or else returns undefined. */
export function numberOf(text: string): number | undefined {
  const [numerator, denominator = 1] = plainNumber(text)?.split('/').map(Number) ?? []
  return numerator === undefined ? undefined : numerator / denominator
}

/**
 * Returns the forms in which a list or a formula is compared: without spaces, and also without the commas that may mark
 * thousands. Other commas stay, so that `1, 23` is not `12, 3`.
 */
function spellingsOf(text: string): string[] {
  const written = normalise(text)
  return [written, written.replace(/(?<=\d),(?=\d{3}(?!\d))/g, '')].map((each) =>
    each.replace(/(?<!\d)\s+|\s+(?!\d)/g, ''),
  )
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

/** The last boxed value in `text`, or else its last number. */
export function finalValue(text: string): string | undefined {
  return lastBoxed(text) ?? text.match(NUMBER)?.at(-1)
}

/** Whether the reply's final value equals `answer`. */
export function givesValue(reply: string, answer: string): boolean {
  const given = finalValue(reply)
  return given !== undefined && sameValue(given, answer)
}

/** Whether two texts spell the same number, list or formula. */
export function sameValue(given: string, answer: string): boolean {
  const [one, other] = [numberOf(given), numberOf(answer)]
  if (one === undefined || other === undefined)
    return spellingsOf(given).some((text) => spellingsOf(answer).includes(text))
  // Compare very large numbers as text, since two that differ could round to the same double.
  return Math.abs(other) > Number.MAX_SAFE_INTEGER ? plainNumber(given) === plainNumber(answer) : one === other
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
