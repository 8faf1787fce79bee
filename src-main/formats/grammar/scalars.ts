/** The grammars of JSON's strings and numbers. */
import { type Bytes, either, shortestOf, type State, state, textOf } from './state'

/** Lengths are in code points, as JSON Schema counts them. */
export interface Lengths {
  min: number
  max: number
}

/** A place of a multi-byte character or an escape: the bytes that may stand there, and one of them. */
type Place = readonly [allowed: RegExp, example: Bytes]

const HEX: Place = [/[0-9a-f]/i, '0']
const TAIL: Place = [/[\x80-\xbf]/, '\x80']
const [BACKSLASH, U, D]: Place[] = [
  [/\\/, '\\'],
  [/u/, 'u'],
  [/d/i, 'd'],
] as const

/** Every way to write one character in several bytes. None gives half of a surrogate pair, or malformed UTF-8. */
const LONG_CHARACTERS = [
  [BACKSLASH, [/["\\/bfnrt]/, 'n']],
  [BACKSLASH, U, [/[0-9a-cef]/i, '0'], HEX, HEX, HEX],
  [BACKSLASH, U, D, [/[0-7]/, '0'], HEX, HEX],
  [BACKSLASH, U, D, [/[89ab]/i, '8'], HEX, HEX, BACKSLASH, U, D, [/[c-f]/i, 'c'], HEX, HEX],
  [[/[\xc2-\xdf]/, '\xc2'], TAIL],
  [[/\xe0/, '\xe0'], [/[\xa0-\xbf]/, '\xa0'], TAIL],
  [[/\xed/, '\xed'], [/[\x80-\x9f]/, '\x80'], TAIL],
  [[/[\xe1-\xec\xee\xef]/, '\xe1'], TAIL, TAIL],
  [[/\xf0/, '\xf0'], [/[\x90-\xbf]/, '\x90'], TAIL, TAIL],
  [[/[\xf1-\xf3]/, '\xf1'], TAIL, TAIL, TAIL],
  [[/\xf4/, '\xf4'], [/[\x80-\x8f]/, '\x80'], TAIL, TAIL],
] as readonly (readonly Place[])[]

/** What lengthens a string that is too short, or a key that is taken. */
export const FILLER = 'x'

/**
 * The rest of a string, after its opening quotation mark. `then` is given the string's bytes as they were written, and
 * returns the state after the closing mark. It may refuse a finite number of strings, if there is no longest length.
 */
export function restOfString({ min, max }: Lengths, then: (written: Bytes) => State | undefined): State {
  function between(written: Bytes, length: number): State {
    return {
      next(byte) {
        if (byte === '"') return length >= min ? then(written) : undefined
        if (byte < ' ' || length >= max) return undefined
        if (byte !== '\\' && byte < '\x80') return between(written + byte, length + 1)
        return within(LONG_CHARACTERS, 0, written, length).next(byte)
      },
      closing() {
        for (let filler = FILLER.repeat(Math.max(0, min - length)); ; filler += FILLER) {
          const rest = then(written + filler)
          if (rest) return `${filler}"${rest.closing()}`
        }
      },
    }
  }

  function within(forms: typeof LONG_CHARACTERS, at: number, written: Bytes, length: number): State {
    return {
      next(byte) {
        const matching = forms.filter((form) => form[at]![0].test(byte))
        if (matching.length === 0) return undefined
        if (matching[0]!.length === at + 1) return between(written + byte, length + 1)
        return within(matching, at + 1, written + byte, length)
      },
      closing() {
        const rest = forms[0]!.slice(at).reduce((bytes, [, example]) => bytes + example, '')
        return rest + between(written + rest, length + 1).closing()
      },
    }
  }

  return between('', 0)
}

export const stringOf = (written: Bytes) => JSON.parse(`"${textOf(written)}"`) as string

export interface Range {
  integer: boolean
  minimum: number
  maximum: number
  exclusiveMinimum: number
  exclusiveMaximum: number
}

const MAX_DIGITS = 24
const WHOLE = String.raw`-?(0|[1-9]\d{0,${MAX_DIGITS - 1}})`
/** An integer may end in `.0`, as Python writes one that is a float. A number with bounds has no exponent. */
const SYNTAX = {
  integer: new RegExp(String.raw`^${WHOLE}(\.0)?$`),
  bounded: new RegExp(String.raw`^${WHOLE}(\.\d{1,${MAX_DIGITS}})?$`),
  free: new RegExp(String.raw`^${WHOLE}(\.\d{1,${MAX_DIGITS}})?([eE][-+]?\d{1,2})?$`),
}

const withoutExponent = new Intl.NumberFormat('en', { useGrouping: false, maximumFractionDigits: 20 })
const decimal = (value: number) => withoutExponent.format(value)

/**
 * Returns a function that finishes the start of a number within `range`, or gives undefined if that cannot be done. If
 * any number with that start is in the range, then so is the nearest to zero of its length, or one at a bound.
 */
export function numberEnding({ integer, ...bounds }: Range): (start: Bytes) => Bytes | undefined {
  const { minimum, maximum, exclusiveMinimum, exclusiveMaximum } = bounds
  const edges = Object.values(bounds).filter(Number.isFinite)
  const syntax = SYNTAX[integer ? 'integer' : edges.length > 0 ? 'bounded' : 'free']
  const fits = (text: Bytes, value = Number(text)) =>
    syntax.test(text) && value >= minimum && value <= maximum && value > exclusiveMinimum && value < exclusiveMaximum
  const middle = (Math.max(minimum, exclusiveMinimum) + Math.min(maximum, exclusiveMaximum)) / 2
  const nearEdges = [
    ...edges.flatMap((edge) => [edge, Math.floor(edge) + 1, Math.ceil(edge) - 1].map(decimal)),
    ...edges.flatMap((edge) => ['.01', '1', '000001'].map((more) => decimal(edge) + more)),
    decimal(middle),
  ]
  const endings = ['', '1', '.1', ...Array.from({ length: MAX_DIGITS }, (_, zeros) => '0'.repeat(zeros + 1))]
  return (start) => {
    if (fits(start)) return ''
    const candidates = [...endings.map((ending) => start + ending), ...nearEdges]
    const found = candidates.filter((text) => text.startsWith(start) && fits(text))
    return found.length > 0 ? shortestOf(found).slice(start.length) : undefined
  }
}

/** A number that `endingOf`, from `numberEnding`, can finish. */
export function number(endingOf: (start: Bytes) => Bytes | undefined, then: State, start = ''): State {
  const ending = endingOf(start)!
  const more = state(
    (byte) =>
      /[-+.\deE]/.test(byte) && endingOf(start + byte) !== undefined ? number(endingOf, then, start + byte) : undefined,
    () => ending + then.closing(),
  )
  return ending === '' ? either([then, more]) : more
}
