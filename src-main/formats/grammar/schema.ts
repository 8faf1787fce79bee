/**
 * Reads a JSON Schema as rules for a grammar, and names whatever they do not enforce. They are stricter than the schema
 * in one way: an object that lists its `properties` may have no others, unless `additionalProperties` says so.
 */
import type { JsonSchema } from '../../contract/agent'
import { type Json, type JsonObject, MAX_JSON_NESTING, spacedJson } from '../json'
import { type Conjunction, requiredOf, typesOf, valuesOf } from './conjunction'
import { badSchema, Expander, type Part } from './expand'
import { FORMATS, type Place, readPatterns } from './pattern'
import { type Form, MAX_SHORTEST_BYTES, type Rule, settle, spellings } from './rules'
import { type Lengths, numberEnding } from './scalars'

const MAX_CHARACTERS = 200_000

/** The keywords that still hold where `const` or `enum` lists the values. */
const BESIDE_VALUES = /^(type|nullable|const|enum|\$ref|allOf|anyOf|oneOf)$/

const partOf = (schema: JsonObject, place: string, name: string): Part[] =>
  name in schema ? [[schema[name]!, `${place}/${name}`]] : []

class Builder {
  private readonly rules = new Map<string, Rule>()
  private readonly unbuilt: [Rule, Part[]][] = []
  private readonly automata = new Map<string, Place | undefined>()

  constructor(private readonly expander: Expander) {}

  build(root: JsonSchema): Rule {
    const rule = this.ruleFor([[root, '#']])
    for (const [each, parts] of this.unbuilt) {
      each.forms = this.expander.allOf(parts).flatMap((conjunction) => this.forms(conjunction))
    }
    settle([...this.rules.values()])
    return rule
  }

  /** The rule for values that meet all of `parts`. The same places give the same rule, which allows recursion. */
  private ruleFor(parts: Part[]): Rule {
    const byPlace = new Map(parts.map((part) => [part[1], part]))
    const key = JSON.stringify([...byPlace.keys()].sort())
    if (!this.rules.has(key)) {
      this.expander.count(1)
      this.unbuilt.push([this.rules.set(key, { forms: [] }).get(key)!, [...byPlace.values()]])
    }
    return this.rules.get(key)!
  }

  private forms(conjunction: Conjunction): Form[] {
    const values = valuesOf(conjunction)
    if (values) {
      for (const [schema, place] of conjunction) {
        for (const name of Object.keys(schema)) if (!BESIDE_VALUES.test(name)) this.expander.leaveOut(name, place)
      }
      const texts = values.flatMap((value) => [spacedJson(value), JSON.stringify(value)].flatMap(spellings))
      return [{ kind: 'literals', texts: [...new Set(texts)] }]
    }
    const all = (name: string) => conjunction.flatMap(([schema]) => (schema[name] as number | undefined) ?? [])
    const [upper, lower] = [(name: string) => Math.min(...all(name)), (name: string) => Math.max(...all(name))]
    const lengths = (unit: string) => ({ min: Math.max(0, lower(`min${unit}`)), max: upper(`max${unit}`) })
    const types = likelyTypes(conjunction)
    return types.flatMap((type): Form | [] => {
      if (type === 'object') return this.object(conjunction)
      if (type === 'array') return { kind: 'array', ...lengths('Items'), ...this.items(conjunction) }
      if (type === 'string') return this.string(conjunction, lengths('Length'))
      if (type === 'boolean') return { kind: 'literals', texts: ['true', 'false'] }
      if (type === 'null') return { kind: 'literals', texts: ['null'] }
      if (type === 'integer' && types.includes('number')) return []
      const from = { minimum: lower('minimum'), exclusiveMinimum: lower('exclusiveMinimum') }
      const to = { maximum: upper('maximum'), exclusiveMaximum: upper('exclusiveMaximum') }
      return { kind: 'number', endingOf: numberEnding({ integer: type === 'integer', ...from, ...to }) }
    })
  }

  private string(conjunction: Conjunction, { min, max }: Lengths): Form {
    const keywords = conjunction.flatMap(([schema, place]) =>
      ['pattern', 'format'].flatMap((name) => (name in schema ? { name, place, value: schema[name] as string } : [])),
    )
    const patterns = keywords.map(({ name, value }) => (name === 'format' ? FORMATS.get(value)! : value))
    const start = patterns.length > 0 && this.automatonFor(patterns, min)
    if (start) return { kind: 'pattern', start, max }
    for (const { name, place } of keywords) this.expander.leaveOut(name, place)
    return { kind: 'string', min, max }
  }

  private automatonFor(patterns: string[], min: number): Place | undefined {
    const key = JSON.stringify([patterns, min])
    const count = (parts: number) => this.expander.count(parts)
    if (!this.automata.has(key)) this.automata.set(key, readPatterns(patterns, min, count))
    return this.automata.get(key)
  }

  private items(conjunction: Conjunction): { first: Rule[]; rest: Rule } {
    const prefixOf = (schema: JsonObject) => (schema.prefixItems ?? []) as Json[]
    const ruleAt = (index: number) =>
      this.ruleFor(
        conjunction.flatMap(([schema, place]): Part[] => {
          const own = prefixOf(schema)[index]
          return own === undefined ? partOf(schema, place, 'items') : [[own, `${place}/prefixItems/${index}`]]
        }),
      )
    const length = Math.max(0, ...conjunction.map(([schema]) => prefixOf(schema).length))
    this.expander.count(length)
    return { first: Array.from({ length }, (_, index) => ruleAt(index)), rest: ruleAt(length) }
  }

  private object(conjunction: Conjunction): Form {
    const listedIn = (schema: JsonObject) => (schema.properties ?? {}) as JsonObject
    const required = requiredOf(conjunction)
    const keys = new Set([...conjunction.flatMap(([schema]) => Object.keys(listedIn(schema))), ...required])
    this.expander.count(keys.size)
    const ruleOf = (key?: string) =>
      this.ruleFor(
        conjunction.flatMap(([schema, place]): Part[] => {
          const isListed = key !== undefined && Object.hasOwn(listedIn(schema), key)
          if (!isListed) return partOf(schema, place, 'additionalProperties')
          return [[listedIn(schema)[key]!, `${place}/properties/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`]]
        }),
      )
    const isClosed = has(conjunction, 'properties') && !has(conjunction, 'additionalProperties')
    const properties = new Map([...keys].map((key) => [key, ruleOf(key)]))
    return { kind: 'object', properties, required, others: isClosed ? { forms: [] } : ruleOf() }
  }
}

const has = (conjunction: Conjunction, name: string) => conjunction.some(([schema]) => name in schema)

/** A schema that names no type, but lists properties or items, is taken to mean an object or an array. */
function likelyTypes(conjunction: Conjunction): string[] {
  if (has(conjunction, 'type')) return typesOf(conjunction)
  return has(conjunction, 'properties') ? ['object'] : has(conjunction, 'items') ? ['array'] : typesOf(conjunction)
}

function isDeeperThan(value: Json, limit: number): boolean {
  if (typeof value !== 'object' || value === null) return false
  return limit === 0 || Object.values(value).some((each) => isDeeperThan(each, limit - 1))
}

export interface ReadSchema {
  rule: Rule
  /** Each keyword that the rule does not enforce, with its place, such as `pattern at #/properties/id`. */
  unenforced: string[]
}

/** Throws `bad_request` for a schema that is malformed, is too large, or allows no value. */
export function readRules(schema: JsonSchema): ReadSchema {
  if (isDeeperThan(schema, MAX_JSON_NESTING)) {
    throw badSchema(`is nested more than ${MAX_JSON_NESTING} levels deep`, 'Use a flatter schema.')
  }
  if (JSON.stringify(schema).length > MAX_CHARACTERS) {
    throw badSchema(`has more than ${MAX_CHARACTERS} characters`, 'Use a smaller schema.')
  }
  const expander = new Expander(schema)
  const rule = new Builder(expander).build(schema)
  if (rule.shortest === undefined) throw badSchema(`allows no value of up to ${MAX_SHORTEST_BYTES} bytes`)
  return { rule, unenforced: [...expander.unenforced] }
}

/** The keywords that a reply would not be held to. It throws as `readRules` does. */
export const unenforcedKeywords = (schema: JsonSchema) => readRules(schema).unenforced
