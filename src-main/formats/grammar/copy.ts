/**
 * Narrows a JSON grammar, so that some of its strings must be copied from the prompt. It follows the text with a small
 * lexer of its own, and can be dropped at any point, so the schema alone decides what is valid.
 */
import type { CopiedFields } from '../../contract/copied-fields'
import { isWordEdge } from '../words'
import { spellings } from './rules'
import { stringOf } from './scalars'
import type { Bytes, State } from './state'

/** Like a `State`, but it only forbids. It is given no byte that the schema's grammar refuses. */
type Check = (byte: Bytes) => Check | undefined

/** For each object or array that is open, the key of its latest member. An array has null. */
type Path = readonly (string | null)[]

function anyString(then: (written: Bytes) => Check, written = '', isEscaped = false): Check {
  return (byte) =>
    byte === '"' && !isEscaped ? then(written) : anyString(then, written + byte, byte === '\\' && !isEscaped)
}

class Copier {
  /** The prompt's code points, and the ways in which JSON writes each. */
  private readonly characters: string[]
  private readonly written: Bytes[][]
  /** The places at which a value may start. */
  private readonly starts: number[]
  private readonly paths: Set<string>

  constructor(
    prompt: string,
    private readonly fields: CopiedFields,
  ) {
    const characters = (this.characters = [...prompt])
    const known = new Map([...new Set(characters)].map((each) => [each, spellings(JSON.stringify(each).slice(1, -1))]))
    this.written = characters.map((each) => known.get(each)!)
    this.starts = [...characters.keys()].filter((at) => this.isEdge(at - 1, at))
    this.paths = new Set(fields.paths.map((path) => JSON.stringify(path)))
  }

  /** Any place outside a string. */
  between(path: Path, awaitsKey = false): Check {
    const same: Check = (byte) => {
      if (byte === '{' || byte === '[') return this.between([...path, byte === '{' ? '' : null], byte === '{')
      if (byte === '}' || byte === ']') return this.between(path.slice(0, -1))
      if (byte === ',') return this.between(path, path.at(-1) !== null)
      if (byte !== '"') return same
      if (awaitsKey) return anyString((key) => this.between(path.with(-1, stringOf(key))))
      return this.paths.has(JSON.stringify(path)) ? this.copying(same, this.starts, 0, '') : anyString(() => same)
    }
    return same
  }

  /** Inside a value that matches the prompt at each of `starts`, for `length` characters and then the bytes `part`. */
  private copying(then: Check, starts: number[], length: number, part: Bytes): Check {
    const step: Check = (byte) => {
      if (byte === '"' && part === '') {
        return length > 0 && starts.some((at) => this.isEdge(at + length, at + length - 1)) ? then : undefined
      }
      const longer = part + byte
      const matching = starts.filter((at) => this.written[at + length]?.some((text) => text.startsWith(longer)))
      if (matching.length === 0) return undefined
      const isWhole = this.written[matching[0]! + length]!.includes(longer)
      return this.copying(then, matching, length + Number(isWhole), isWhole ? '' : longer)
    }
    // Thousands of tokens may be tried here, and a long prompt has thousands of starts.
    const steps = new Map<Bytes, Check | undefined>()
    return (byte) => (steps.has(byte) ? steps : steps.set(byte, step(byte))).get(byte)
  }

  private isEdge(outside: number, inside: number): boolean {
    return !this.fields.whole_words || isWordEdge(this.characters[outside], this.characters[inside]!)
  }
}

function narrowed(state: State, check: Check): State {
  function next(byte: Bytes): State | undefined {
    const reached = state.next(byte)
    const checked = reached && check(byte)
    return checked && narrowed(reached, checked)
  }
  return { next, closing: () => state.closing(), relaxed: state }
}

export function copyingFrom(prompt: string, fields: CopiedFields, json: State): State {
  return narrowed(json, new Copier(prompt, fields).between([]))
}
