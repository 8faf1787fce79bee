/**
 * Turns the regular expressions that a string must match into one finite automaton, and that into a grammar. Only those
 * that are anchored at both ends, and that list their characters in ASCII, are read, as for dates, ids and codes.
 */
import { type AST, RegExpParser, RegExpSyntaxError } from '@eslint-community/regexpp'
import { z } from 'zod'
import { type Bytes, either, lazy, literal, type State, state } from './state'

const unanchored = ({ source }: RegExp) => source.slice(1, -1)
const DATE = unanchored(z.regexes.date)
const TIME = String.raw`([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?(Z|[-+]([01]\d|2[0-3]):[0-5]\d)`

/** The values of `format` that are enforced, each as a pattern. */
export const FORMATS = new Map([
  ['date', `^${DATE}$`],
  ['time', `^${TIME}$`],
  ['date-time', `^${DATE}T${TIME}$`],
  ['uuid', z.regexes.guid.source],
  ['email', String.raw`^[\w'+-]+(\.[\w'+-]+)*@([A-Za-z\d]+(-+[A-Za-z\d]+)*\.)+[A-Za-z]{2,}$`],
  ['ipv4', z.regexes.ipv4.source],
])

/** The most nodes that the automata of one string may have, counting each again for every place that it is in. */
const MAX_SIZE = 4000
/** The parser recurses for each bracket, so this also keeps it within the call stack. */
const MAX_PATTERN_LENGTH = 800
const CHARACTERS = [...'\t\n\r', ...Array.from({ length: 95 }, (_, index) => String.fromCharCode(32 + index))]

/** A node of a nondeterministic automaton. One with no `characters` is passed without reading any. */
interface Node {
  id: number
  characters?: Set<string>
  next: Node[]
}

/** A state of the deterministic automaton. Characters are held as JSON writes them. */
export interface Place {
  moves: Map<Bytes, Place>
  /** The fewest characters that finish a match, if any do. */
  ending?: Bytes[]
}

class Unreadable extends Error {}

function isAscii(node: AST.Node): boolean {
  if (node.type === 'Character') return node.value < 128
  if (node.type === 'CharacterClassRange') return isAscii(node.max)
  if (node.type === 'CharacterClass') return !node.negate && node.elements.every(isAscii)
  return node.type === 'CharacterSet' && node.kind !== 'any' && !node.negate
}

const isAnchor = (node: AST.Element | undefined, kind: string) => node?.type === 'Assertion' && node.kind === kind

class Compiler {
  private size = 0

  /** `count` is told of the work as it is done. */
  constructor(private readonly count: (parts: number) => void) {}

  /** Thompson's construction, and then the subset construction. A match must reach the end of every pattern. */
  compile(patterns: string[]): Place[] {
    const ends = patterns.map(() => this.node([]))
    const places = new Map<string, { nodes: Node[]; place: Place }>()
    const placeOf = (from: Node[]): Place => {
      const reached = new Set(from)
      for (const { characters, next } of reached) if (!characters) for (const node of next) reached.add(node)
      const nodes = [...reached].filter((node) => node.characters ?? ends.includes(node)).sort((a, b) => a.id - b.id)
      const key = nodes.map(({ id }) => id).join()
      if (!places.has(key)) {
        this.grow(reached.size)
        const isMatch = ends.every((end) => reached.has(end))
        places.set(key, { nodes, place: { moves: new Map(), ...(isMatch && { ending: [] }) } })
      }
      return places.get(key)!.place
    }
    placeOf(patterns.flatMap((pattern, index) => this.pattern(pattern, ends[index]!)))
    for (const { nodes, place } of places.values()) {
      for (const character of CHARACTERS) {
        const next = nodes.flatMap(({ characters, next }) => (characters?.has(character) ? next : []))
        if (next.length > 0) place.moves.set(JSON.stringify(character).slice(1, -1), placeOf(next))
      }
    }
    return [...places.values()].map(({ place }) => place)
  }

  private grow(by: number): number {
    this.count(by)
    if ((this.size += by) > MAX_SIZE) throw new Unreadable()
    return this.size
  }

  private node(next: Node[]): Node {
    return { id: this.grow(1), next }
  }

  private pattern(source: string, end: Node): Node[] {
    // Without the `u` flag, these escapes would be read as plain letters.
    if (source.length > MAX_PATTERN_LENGTH || /\\([pPAZz]|u\{)/.test(source)) throw new Unreadable()
    return new RegExpParser().parsePattern(source).alternatives.map(({ elements }) => {
      if (!isAnchor(elements[0], 'start') || !isAnchor(elements.at(-1), 'end')) throw new Unreadable()
      return this.sequence(elements.slice(1, -1), end)
    })
  }

  private sequence(elements: AST.Element[], then: Node): Node {
    return elements.reduceRight((next, element) => this.element(element, next), then)
  }

  private element(element: AST.Element, then: Node): Node {
    if (element.type === 'Quantifier') return this.repetition(element, then)
    if (element.type === 'CapturingGroup' || (element.type === 'Group' && !element.modifiers))
      return this.node(element.alternatives.map(({ elements }) => this.sequence(elements, then)))
    if (!isAscii(element)) throw new Unreadable()
    const matcher = new RegExp(`^${element.raw}$`)
    return { ...this.node([then]), characters: new Set(CHARACTERS.filter((each) => matcher.test(each))) }
  }

  private repetition({ element, min, max }: AST.Quantifier, then: Node): Node {
    let start = this.node([then])
    if (max === Infinity) start.next.push(this.element(element, start))
    else for (let count = min; count < max; count++) start = this.node([this.element(element, start), then])
    for (let count = 0; count < min; count++) start = this.element(element, start)
    return start
  }
}

/** Searches backwards from the matches, breadth first. */
function findEndings(places: Place[]): void {
  const sources = new Map(places.map((place) => [place, [] as [Bytes, Place][]]))
  for (const from of places) for (const [text, to] of from.moves) sources.get(to)!.push([text, from])
  const queue = places.filter(({ ending }) => ending)
  for (const place of queue) {
    for (const [text, from] of sources.get(place)!) {
      if (from.ending) continue
      from.ending = [text, ...place.ending!]
      queue.push(from)
    }
  }
}

/**
 * The start of the automaton for strings of at least `min` characters that match all of `patterns`. It is undefined if
 * some pattern cannot be read or is too large, or if no such string is found.
 */
export function readPatterns(patterns: string[], min: number, count: (parts: number) => void): Place | undefined {
  try {
    const places = new Compiler(count).compile(min > 0 ? [...patterns, `^[\\s -~]{${min},}$`] : patterns)
    findEndings(places)
    return places[0]!.ending && places[0]
  } catch (error) {
    if (error instanceof Unreadable || error instanceof RegExpSyntaxError) return undefined
    throw error
  }
}

/** The rest of a string and its closing mark. At most `room` more characters may follow, and an ending must fit. */
export function restOfMatch({ moves, ending }: Place, room: number, then: State): State {
  const options = lazy(() => {
    const open = [...moves].filter(([, to]) => to.ending && to.ending.length < room)
    const more = open.map(([text, to]) => literal(text, restOfMatch(to, room - 1, then)))
    return either(ending!.length === 0 ? [literal('"', then), ...more] : more)
  })
  return state(
    (byte) => options.next(byte),
    () => `${ending!.join('')}"${then.closing()}`,
  )
}
