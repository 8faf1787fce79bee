/**
 * Reads a JSON Schema as rules for a grammar. Whatever the rules do not enforce is named. They are stricter than the
 * schema in one way: an object that lists its `properties` may have no others, unless `additionalProperties` says so.
 */
import { unescape } from 'node:querystring'
import { isDeepStrictEqual } from 'node:util'
import type { JsonSchema } from '../../contract/agent'
import { WhetstoneError } from '../../contract/errors'
import { isObject, type Json, type JsonObject, MAX_JSON_NESTING, spacedJson } from '../json'
import { type Form, MAX_SHORTEST_BYTES, type Rule, settle, spellings } from './rules'
import { numberEnding } from './scalars'

export const MAX_SCHEMA_CHARACTERS = 200_000
/** The most subschemas, counting those that `anyOf` and `allOf` multiply out to. */
const MAX_PARTS = 5000

const TYPES = ['object', 'array', 'string', 'number', 'integer', 'boolean', 'null']
const BOUNDS = ['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum']
const COUNTS = ['minLength', 'maxLength', 'minItems', 'maxItems']
const isCount = (value: Json) => Number.isInteger(value) && (value as number) >= 0
const isSchema = (value: Json) => isObject(value) || typeof value === 'boolean'
const listOf = (isItem: (item: Json) => boolean) => (value: Json) => Array.isArray(value) && value.every(isItem)

/** The keywords that are enforced, each with a test of its value. */
const ENFORCED = new Map<string, (value: Json) => boolean>([
  ['type', (value) => [value].flat().every((name) => TYPES.includes(name as string))],
  ['nullable', (value) => typeof value === 'boolean'],
  ['const', () => true],
  ['enum', Array.isArray],
  ['properties', (value) => isObject(value) && Object.values(value).every(isSchema)],
  ['required', listOf((key) => typeof key === 'string')],
  ['additionalProperties', isSchema],
  ['items', isSchema],
  ['$ref', (value) => typeof value === 'string'],
  ...['prefixItems', 'anyOf', 'oneOf', 'allOf'].map((name) => [name, listOf(isSchema)] as const),
  ...BOUNDS.map((name) => [name, (value: Json) => typeof value === 'number'] as const),
  ...COUNTS.map((name) => [name, isCount] as const),
])

/** The keywords that describe a value, or hold parts of the schema, and forbid nothing. */
const ANNOTATION =
  /^(\$(schema|id|comment|defs|anchor)|definitions|title|description|default|examples?|deprecated|(read|write)Only|discriminator|x-.*)$/

function refusal(fault: string, hint = 'Correct the schema.'): WhetstoneError {
  return new WhetstoneError('bad_request', `The JSON Schema ${fault}.`, hint)
}

/** A subschema, and its place as a JSON pointer. */
type Part = readonly [schema: Json, place: string]
/** Subschemas that a value must all meet. Their `$ref`, `allOf`, `anyOf` and `oneOf` have been followed. */
type Conjunction = (readonly [schema: JsonObject, place: string])[]

const typeOf = (value: Json) =>
  value === null ? 'null' : Array.isArray(value) ? 'array' : Number.isInteger(value) ? 'integer' : typeof value

class Reader {
  readonly rules = new Map<string, Rule>()
  readonly unenforced = new Set<string>()
  private readonly unread: [Rule, Part[]][] = []
  private parts = 0

  constructor(private readonly root: JsonSchema) {}

  read(): Rule {
    const rule = this.ruleFor([[this.root, '#']])
    for (const [each, parts] of this.unread) {
      each.forms = this.allOf(parts, []).flatMap((conjunction) => this.forms(conjunction))
    }
    settle([...this.rules.values()])
    return rule
  }

  /** The rule for values that meet all of `parts`. The same places give the same rule, which allows recursion. */
  private ruleFor(parts: Part[]): Rule {
    const key = JSON.stringify([...new Set(parts.map(([, place]) => place))].sort())
    if (!this.rules.has(key)) this.unread.push([this.rules.set(key, { forms: [] }).get(key)!, parts])
    return this.rules.get(key)!
  }

  private allOf(parts: Part[], within: string[]): Conjunction[] {
    return parts.reduce<Conjunction[]>((all, part) => this.product(all, this.expand(part, within)), [[]])
  }

  private product(some: Conjunction[], others: Conjunction[]): Conjunction[] {
    if (some.length * others.length > MAX_PARTS) throw tooManyParts()
    return some.flatMap((one) => others.map((other) => [...one, ...other]))
  }

  /** Returns the alternatives that a subschema allows. `within` has the places of those that led to it. */
  private expand([schema, place]: Part, within: string[]): Conjunction[] {
    if (++this.parts > MAX_PARTS) throw tooManyParts()
    if (!isObject(schema)) return schema === false ? [] : [[]]
    if (within.includes(place) || within.length > MAX_JSON_NESTING) throw refusal(`refers to itself at ${place}`)
    const own = this.enforcedPart(schema, place)
    const inner = [...within, place]
    const listed = (name: string) =>
      ((own[name] ?? []) as Json[]).map((each, index): Part => [each, `${place}/${name}/${index}`])
    const targets = typeof own.$ref === 'string' ? [this.resolve(own.$ref)] : []
    let all = this.product([[[own, place]]], this.allOf([...targets, ...listed('allOf')], inner))
    for (const name of ['anyOf', 'oneOf'].filter((name) => name in own)) {
      const branches = listed(name).map((part) => this.expand(part, inner))
      if (name === 'oneOf' && !areExclusive(branches)) this.unenforced.add(`oneOf at ${place}`)
      all = this.product(all, branches.flat())
    }
    return all
  }

  private enforcedPart(schema: JsonObject, place: string): JsonObject {
    const kept = Object.entries(schema).filter(([name, value]) => {
      const isValid = ENFORCED.get(name)?.(value)
      const isOlderDraft = name === 'items' ? Array.isArray(value) : name.startsWith('exclusive') && value === !!value
      if (isValid === false && !isOlderDraft) throw refusal(`has a bad "${name}" at ${place}`)
      const forbidsNothing = ANNOTATION.test(name) || (name === 'uniqueItems' && value === false)
      if (!isValid && !forbidsNothing) this.unenforced.add(`${name} at ${place}`)
      return isValid
    })
    return Object.fromEntries(kept)
  }

  private resolve(reference: string): Part {
    const [start, ...path] = reference.split('/')
    let found: Json | undefined = start === '#' ? this.root : undefined
    for (const step of path) {
      const key = unescape(step).replaceAll('~1', '/').replaceAll('~0', '~')
      found = typeof found === 'object' && found && Object.hasOwn(found, key) ? (found as JsonObject)[key] : undefined
    }
    if (found !== undefined && isSchema(found)) return [found, reference]
    throw refusal(`refers to ${reference}, which is not a part of it`, 'Put that schema under "$defs" in this one.')
  }

  private forms(conjunction: Conjunction): Form[] {
    const values = valuesOf(conjunction)
    if (values) {
      for (const [schema, place] of conjunction) {
        const beside = Object.keys(schema).filter((name) => !/^(type|nullable|const|enum|\$ref|\w+Of)$/.test(name))
        for (const name of beside) this.unenforced.add(`${name} at ${place}`)
      }
      const texts = values.flatMap((value) => [spacedJson(value), JSON.stringify(value)].flatMap(spellings))
      return [{ kind: 'literals', texts: [...new Set(texts)] }]
    }
    const all = (name: string) => conjunction.flatMap(([schema]) => (schema[name] as number | undefined) ?? [])
    const [most, least] = [(name: string) => Math.min(...all(name)), (name: string) => Math.max(...all(name))]
    const lengths = (unit: string) => ({ min: Math.max(0, least(`min${unit}`)), max: most(`max${unit}`) })
    const types = typesOf(conjunction)
    return types.flatMap((type): Form | [] => {
      if (type === 'object') return this.object(conjunction)
      if (type === 'array') return { kind: 'array', ...lengths('Items'), ...this.items(conjunction) }
      if (type === 'string') return { kind: 'string', ...lengths('Length') }
      if (type === 'boolean' || type === 'null') {
        return { kind: 'literals', texts: type === 'null' ? ['null'] : ['true', 'false'] }
      }
      if (type === 'integer' && types.includes('number')) return []
      const lower = { minimum: least('minimum'), exclusiveMinimum: least('exclusiveMinimum') }
      const upper = { maximum: most('maximum'), exclusiveMaximum: most('exclusiveMaximum') }
      return { kind: 'number', endingOf: numberEnding({ integer: type === 'integer', ...lower, ...upper }) }
    })
  }

  private items(conjunction: Conjunction): { first: Rule[]; rest: Rule } {
    const prefixOf = (schema: JsonObject) => (schema.prefixItems ?? []) as Json[]
    const at = (index: number) =>
      this.ruleFor(
        conjunction.flatMap(([schema, place]): Part[] => {
          const own = prefixOf(schema)[index]
          return own === undefined ? partOf(schema, place, 'items') : [[own, `${place}/prefixItems/${index}`]]
        }),
      )
    const length = Math.max(0, ...conjunction.map(([schema]) => prefixOf(schema).length))
    return { first: Array.from({ length }, (_, index) => at(index)), rest: at(length) }
  }

  private object(conjunction: Conjunction): Form {
    const listedIn = (schema: JsonObject) => (schema.properties ?? {}) as JsonObject
    const required = [...new Set(conjunction.flatMap(([schema]) => (schema.required ?? []) as string[]))]
    const keys = new Set([...conjunction.flatMap(([schema]) => Object.keys(listedIn(schema))), ...required])
    const ruleOf = (key?: string) =>
      this.ruleFor(
        conjunction.flatMap(([schema, place]): Part[] => {
          if (key === undefined || !Object.hasOwn(listedIn(schema), key)) {
            return partOf(schema, place, 'additionalProperties')
          }
          return [[listedIn(schema)[key]!, `${place}/properties/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`]]
        }),
      )
    const has = (name: string) => conjunction.some(([schema]) => name in schema)
    const others = has('properties') && !has('additionalProperties') ? { forms: [] } : ruleOf()
    return { kind: 'object', properties: new Map([...keys].map((key) => [key, ruleOf(key)])), required, others }
  }
}

const tooManyParts = () => refusal(`has more than ${MAX_PARTS} parts`, 'Use a smaller schema.')

const partOf = (schema: JsonObject, place: string, name: string): Part[] =>
  name in schema ? [[schema[name]!, `${place}/${name}`]] : []

/** The types that a conjunction allows. One that names none, but lists properties or items, is taken to mean those. */
function typesOf(conjunction: Conjunction): string[] {
  const named = conjunction.flatMap(([{ type, nullable }]) =>
    type === undefined ? [] : [[type, nullable ? 'null' : []].flat()],
  )
  const allows = (names: Json[], type: string) =>
    names.includes(type) || (type === 'integer' && names.includes('number'))
  if (named.length > 0) return TYPES.filter((type) => named.every((names) => allows(names, type)))
  if (conjunction.some(([schema]) => 'properties' in schema)) return ['object']
  return conjunction.some(([schema]) => 'items' in schema) ? ['array'] : TYPES
}

/** The values that a conjunction's `const` and `enum` leave. It is undefined if it has neither. */
function valuesOf(conjunction: Conjunction): Json[] | undefined {
  const [first, ...others] = conjunction.flatMap(([schema]) => [
    ...('const' in schema ? [[schema.const]] : []),
    ...('enum' in schema ? [schema.enum as Json[]] : []),
  ])
  const types = typesOf(conjunction)
  const isInAll = (value: Json) => others.every((list) => list.some((each) => isDeepStrictEqual(each, value)))
  return first?.filter((value) => types.includes(typeOf(value)) && isInAll(value))
}

/**
 * Whether no value can meet two branches of a `oneOf`, as far as their types, their values, or the values of a
 * required key show. Only then is it the same as `anyOf`.
 */
function areExclusive(branches: Conjunction[][]): boolean {
  function differ(one: Conjunction, other: Conjunction): boolean {
    const [some, others] = [valuesOf(one), valuesOf(other)]
    if (some && others) return !some.some((value) => others.some((each) => isDeepStrictEqual(each, value)))
    const typed = (conjunction: Conjunction) => typesOf(conjunction.filter(([schema]) => 'type' in schema))
    return !typed(one).some((type) => typed(other).includes(type))
  }
  const tag = (conjunction: Conjunction, key: string): Conjunction =>
    conjunction.flatMap(([{ properties }, place]) => {
      const part = isObject(properties) ? properties[key] : undefined
      return isObject(part) && ('const' in part || Array.isArray(part.enum)) ? [[part, place] as const] : []
    })
  const isObjectOnly = (conjunction: Conjunction) =>
    conjunction.some(([{ type, nullable }]) => type === 'object' && !nullable)
  const areApart = (one: Conjunction, other: Conjunction) =>
    differ(one, other) ||
    ([one, other].every(isObjectOnly) &&
      one
        .flatMap(([schema]) => (schema.required ?? []) as string[])
        .some(
          (key) =>
            other.some(([{ required }]) => (required as Json[] | undefined)?.includes(key)) &&
            differ(tag(one, key), tag(other, key)),
        ))
  if (branches.flat().length > MAX_JSON_NESTING) return false
  return branches.every((some, index) =>
    branches.slice(0, index).every((others) => some.every((one) => others.every((other) => areApart(one, other)))),
  )
}

function depthOf(value: Json, limit: number): number {
  if (typeof value !== 'object' || value === null || limit === 0) return 0
  return 1 + Object.values(value).reduce<number>((most, each) => Math.max(most, depthOf(each, limit - 1)), 0)
}

export interface ReadSchema {
  rule: Rule
  /** Each keyword that the rule does not enforce, with its place, such as `pattern at #/properties/id`. */
  unenforced: string[]
}

/** Throws `bad_request` for a schema that is malformed, is too large, or allows no value. */
export function readRules(schema: JsonSchema): ReadSchema {
  if (depthOf(schema, MAX_JSON_NESTING + 1) > MAX_JSON_NESTING) {
    throw refusal(`is nested more than ${MAX_JSON_NESTING} levels deep`, 'Use a flatter schema.')
  }
  if (JSON.stringify(schema).length > MAX_SCHEMA_CHARACTERS) {
    throw refusal(`has more than ${MAX_SCHEMA_CHARACTERS} characters`, 'Use a smaller schema.')
  }
  const reader = new Reader(schema)
  const rule = reader.read()
  if (rule.shortest === undefined) throw refusal(`allows no value of up to ${MAX_SHORTEST_BYTES} bytes`)
  return { rule, unenforced: [...reader.unenforced] }
}

/** The keywords that a reply would not be held to. It throws as `readRules` does. */
export const unenforcedKeywords = (schema: JsonSchema) => readRules(schema).unenforced
