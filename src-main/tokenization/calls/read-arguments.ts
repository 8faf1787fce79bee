/** Parses a call's arguments in any notation. Text that is malformed or cut off is never repaired. */
import { isObject, type Json, type JsonObject, MAX_JSON_NESTING, parseJson } from '../../formats/json'
import { attempt, RowProblem } from '../../formats/row-problem'
import { CONSTANTS, type Notation, type Quoting } from './syntax'

/** Parses the JSON object at the start of `text`, and returns it with the text that follows. */
function leadingObject(text: string): [JsonObject, string] | undefined {
  let depth = 0
  for (const { 0: mark, index } of text.matchAll(/"(?:[^"\\]|\\.)*"|[{}]/gs)) {
    if (mark === '{') depth++
    if (mark !== '}' || --depth > 0) continue
    const value = attempt(() => parseJson(text.slice(0, index + 1), 'It'))
    return value instanceof RowProblem || !isObject(value) ? undefined : [value, text.slice(index + 1)]
  }
  return undefined
}

const ESCAPED: Record<string, string> = { n: '\n', r: '\r', t: '\t', b: '\b', f: '\f' }

/** Undoes JSON's escapes and Python's. As in Python, the backslash of an unknown one is kept. */
const unescape = (text: string) =>
  text.replace(
    /\\(?:u([\da-fA-F]{4})|x([\da-fA-F]{2})|([nrtbf\\/'"]))/g,
    (_, unit?: string, byte?: string, letter = '') =>
      (unit ?? byte)
        ? String.fromCharCode(parseInt((unit ?? byte)!, 16))
        : (ESCAPED[letter as string] ?? (letter as string)),
  )

/** References and alternatives are followed this far, since a schema may refer to itself. */
const MAX_SCHEMA_DEPTH = 4

function typeOf(value: Json): string {
  return value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value
}

/** Datasets often name a string as Python does, as in `str` or `str, optional`. */
function typeNamed(name: Json): string | undefined {
  if (typeof name !== 'string') return undefined
  if (/^str(ing)?\b/.test(name)) return 'string'
  return name === 'integer' ? 'number' : /^(number|boolean|null|array|object)$/.exec(name)?.[0]
}

/** Whether a schema allows values of a type. One that does not say, or that is not JSON Schema, allows any. */
function allowsType(schema: Json | undefined, type: string, whole: Json | undefined, depth = 0): boolean {
  if (!isObject(schema) || depth > MAX_SCHEMA_DEPTH) return true
  const { $ref, anyOf = schema.oneOf } = schema
  const values = 'const' in schema ? [schema.const] : schema.enum
  if (Array.isArray(values)) return values.some((value) => typeOf(value) === type)
  if (Array.isArray(anyOf)) return anyOf.some((each) => allowsType(each, type, whole, depth + 1))
  if (typeof $ref === 'string') return allowsType(referredTo($ref, whole), type, whole, depth + 1)
  const types = [schema.type ?? []].flat().map(typeNamed)
  return types.length === 0 || types.includes(undefined) || types.includes(type)
}

/** The part of the schema `whole` that a `$ref` names. */
export function referredTo(reference: string, whole: Json | undefined): Json | undefined {
  const path = reference.split('/').slice(1)
  return path.reduce<Json | undefined>((within, key) => (isObject(within) ? within[key] : undefined), whole)
}

/** Each method reads from the front of `rest`, and throws a `RowProblem` if it cannot. */
class Reader {
  constructor(
    public rest: string,
    private readonly notation: Notation,
  ) {}

  arguments(parameters: JsonObject | undefined): JsonObject {
    const { brackets, key, ending, separator } = this.notation
    const properties = isObject(parameters?.properties) ? parameters.properties : {}
    const entries: [string, Json][] = []
    this.expect(brackets[0])
    while (brackets[1] ? !this.skip(brackets[1]) : this.rest.trimStart().startsWith(key[0])) {
      if (entries.length > 0) this.expect(separator)
      this.expect(key[0])
      const name = this.bareKey(key[1])
      entries.push([name, this.argument((type) => allowsType(properties[name], type, parameters))])
      this.expect(ending.trim())
    }
    return Object.fromEntries(entries)
  }

  private argument(allows: (type: string) => boolean): Json {
    const { quoting } = this.notation
    const bare = quoting.find(({ mark }) => mark === '')
    if (!bare) return this.value(quoting, 0)
    const text = this.string(bare)
    const inner = new Reader(text, this.notation)
    const value = attempt(() => inner.value([], 0))
    if (value instanceof RowProblem || inner.rest.trim() !== '') return text
    return allows('string') && !allows(typeOf(value)) ? text : value
  }

  private value(quoting: Quoting[], depth: number): Json {
    if (depth > MAX_JSON_NESTING) this.fail()
    const { nested } = this.notation
    const inner = () => this.value(nested.quoting, depth + 1)
    const text = this.quoted(quoting)
    if (text !== undefined) return text
    if (this.skip('[')) return this.list(']', inner)
    if (this.skip('{')) return Object.fromEntries(this.list('}', () => [this.nestedKey(), inner()] as const))
    const [word = ''] = /^[\w.+-]+/.exec(this.rest) ?? []
    this.take(word.length)
    if (CONSTANTS.has(word)) return CONSTANTS.get(word)!
    return /^-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?$/i.test(word) ? Number(word) : this.fail()
  }

  private list<Item>(bracket: string, read: () => Item): Item[] {
    const items: Item[] = []
    while (!this.skip(bracket)) {
      if (items.length > 0) this.expect(',')
      items.push(read())
    }
    return items
  }

  private nestedKey(): string {
    const key = this.quoted(this.notation.nested.quoting)
    if (key === undefined) return this.bareKey(':')
    this.expect(':')
    return key
  }

  private bareKey(end: string): string {
    const at = this.rest.indexOf(end)
    const key = this.take(Math.max(0, at)).trim()
    if (!/^[^,(){}[\]<>]+$/.test(key)) this.fail()
    this.take(end.length)
    return key
  }

  private quoted(quoting: Quoting[]): string | undefined {
    this.skip('')
    const found = quoting.find(({ mark }) => this.skip(mark))
    return found && this.string(found)
  }

  /** Reads a string whose opening mark has been read. */
  private string({ mark, escapes, endsBefore = [''] }: Quoting): string {
    for (let at = 0; at < this.rest.length; at++) {
      if (escapes && this.rest[at] === '\\') at++
      else if (endsBefore.some((follower) => this.rest.startsWith(mark + follower, at))) {
        const text = this.take(at + mark.length).slice(0, at)
        return escapes ? unescape(text) : text
      }
    }
    return this.fail()
  }

  /** Drops white space, and then `text` if that comes next. */
  private skip(text: string): boolean {
    this.rest = this.rest.trimStart()
    const isNext = this.rest.startsWith(text)
    if (isNext) this.take(text.length)
    return isNext
  }

  private expect(text: string): void {
    if (!this.skip(text)) this.fail()
  }

  private take(length: number): string {
    const taken = this.rest.slice(0, length)
    this.rest = this.rest.slice(length)
    return taken
  }

  private fail(): never {
    throw new RowProblem('The arguments are malformed.')
  }
}

/**
 * Parses the arguments at the start of `text`, and returns them with the text that follows. They are JSON if there is no
 * `notation`. `parameters` is the tool's schema, if that is known.
 */
export function readArguments(
  text: string,
  notation: Notation | undefined,
  parameters?: JsonObject,
): [JsonObject, string] | undefined {
  if (!notation) return leadingObject(text)
  const reader = new Reader(text, notation)
  const values = attempt(() => reader.arguments(parameters))
  return values instanceof RowProblem ? undefined : [values, reader.rest]
}
