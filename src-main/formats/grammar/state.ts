/**
 * Grammars that are matched one byte at a time. Unlike GBNF, they can remember which keys an object has had, and they
 * know how to finish a text. Text is held as `Bytes`, because a token may end in the middle of a character.
 */

/** A string with one character, from U+0000 to U+00FF, for each byte of some UTF-8. */
export type Bytes = string

export const bytesOf = (text: string): Bytes => Buffer.from(text).toString('latin1')
export const textOf = (bytes: Bytes): string => Buffer.from(bytes, 'latin1').toString()

/** What may follow the text so far. A state never changes, so a token can be tried and then dropped. */
export interface State {
  /** The state after one more byte, or undefined if no valid text goes on so. */
  next(byte: Bytes): State | undefined
  /** A short text that makes the whole valid. It is empty if the text may end here. */
  closing(): Bytes
  /**
   * The same place in a wider grammar, for a state that forbids more than validity does. Such a state may have no way
   * on, and its closing is that of the wider one.
   */
  relaxed?: State
}

export const END: State = { next: () => undefined, closing: () => '' }

export function state(next: State['next'], findClosing: () => Bytes): State {
  let closing: Bytes | undefined
  return { next, closing: () => (closing ??= findClosing()) }
}

/** A state that is built when it is first needed, which lets a grammar refer to itself. */
export function lazy(build: () => State): State {
  let built: State | undefined
  return { next: (byte) => (built ??= build()).next(byte), closing: () => (built ??= build()).closing() }
}

export function after(from: State, bytes: Bytes): State | undefined {
  let reached: State | undefined = from
  for (let at = 0; reached && at < bytes.length; at++) reached = reached.next(bytes[at]!)
  return reached
}

export const shortestOf = (texts: readonly Bytes[]) =>
  texts.reduce((best, text) => (text.length < best.length ? text : best))

/**
 * The most readings of one text that are followed at once. Nested alternatives that look alike would otherwise double
 * them at each level. Dropping a reading can only forbid a valid text, and never allows an invalid one.
 */
const MAX_READINGS = 256

class Either implements State {
  constructor(readonly options: readonly State[]) {}

  next(byte: Bytes): State | undefined {
    const readings = new Set<State>()
    for (const option of this.options) {
      const reached = option.next(byte)
      for (const each of reached instanceof Either ? reached.options : reached ? [reached] : []) readings.add(each)
    }
    return readings.size === 0 ? undefined : either([...readings].slice(0, MAX_READINGS))
  }

  closing = () => shortestOf(this.options.map((option) => option.closing()))
}

/** Any one of `options`, of which there must be at least one. */
export const either = (options: readonly State[]): State => (options.length === 1 ? options[0]! : new Either(options))

export function literal(text: Bytes, then: State): State {
  if (text === '') return then
  return {
    next: (byte) => (byte === text[0] ? literal(text.slice(1), then) : undefined),
    closing: () => text + then.closing(),
  }
}

/** Any one of `texts`, of which there may be thousands, and must be at least one. */
export function oneOf(texts: readonly Bytes[], then: State, at = 0): State {
  if (texts.length === 1) return literal(texts[0]!.slice(at), then)
  const longer = texts.filter(({ length }) => length > at)
  if (longer.length === 0) return then
  const more = state(
    (byte) => {
      const matching = longer.filter((text) => text[at] === byte)
      return matching.length > 0 ? oneOf(matching, then, at + 1) : undefined
    },
    () => shortestOf(longer).slice(at) + then.closing(),
  )
  return longer.length < texts.length ? either([then, more]) : more
}

export const isSpace = (byte: Bytes) => byte === ' ' || byte === '\n' || byte === '\t' || byte === '\r'

/** Up to `most` bytes of white space, with at most two line breaks. An untuned model could write it for ever. */
export function space(most: number, then: State, breaks = 2): State {
  return {
    next(byte) {
      const breaksLeft = byte === '\n' ? breaks - 1 : breaks
      return isSpace(byte) && most > 0 && breaksLeft >= 0 ? space(most - 1, then, breaksLeft) : then.next(byte)
    },
    closing: () => then.closing(),
  }
}
