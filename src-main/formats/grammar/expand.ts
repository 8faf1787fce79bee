/** Checks a JSON Schema's keywords, and multiplies its references and alternatives out into conjunctions. */
import { unescape } from 'node:querystring'
import type { JsonSchema } from '../../contract/agent'
import { WhetstoneError } from '../../contract/errors'
import { isObject, type Json, type JsonObject, MAX_JSON_NESTING } from '../json'
import { areExclusive, type Conjunction, TYPES } from './conjunction'
import { FORMATS } from './pattern'

/** A subschema, and its place as a JSON pointer. */
export type Part = readonly [schema: Json, place: string]

/** The most subschemas and keys, counting those that references and alternatives multiply out to. */
const MAX_PARTS = 20_000

const isCount = (value: Json) => Number.isInteger(value) && (value as number) >= 0
const isSchema = (value: Json) => isObject(value) || typeof value === 'boolean'
const listOf = (isItem: (item: Json) => boolean) => (value: Json) => Array.isArray(value) && value.every(isItem)
const each = (names: string, test: (value: Json) => boolean) => names.split(' ').map((name) => [name, test] as const)

/** The keywords that are enforced, each with a test of its value. */
const ENFORCED = new Map<string, (value: Json) => boolean>([
  ['type', (value) => [value].flat().every((name) => TYPES.includes(name as string))],
  ['nullable', (value) => typeof value === 'boolean'],
  ['const', () => true],
  ['enum', Array.isArray],
  ['properties', (value) => isObject(value) && Object.values(value).every(isSchema)],
  ['required', listOf((key) => typeof key === 'string')],
  ...each('$ref pattern format', (value) => typeof value === 'string'),
  ...each('additionalProperties items', isSchema),
  ...each('prefixItems anyOf oneOf allOf', listOf(isSchema)),
  ...each('minimum maximum exclusiveMinimum exclusiveMaximum', (value) => typeof value === 'number'),
  ...each('minLength maxLength minItems maxItems', isCount),
])

/** The keywords that describe a value, or hold parts of the schema, and forbid nothing. */
const ANNOTATIONS = new Set([
  ...['$schema', '$id', '$comment', '$anchor', '$defs', 'definitions', 'title', 'description', 'default'],
  ...['example', 'examples', 'deprecated', 'readOnly', 'writeOnly', 'discriminator'],
])

function forbidsNothing(name: string, value: Json): boolean {
  if (name === 'uniqueItems') return value === false
  // Zod writes this for every record.
  if (name === 'propertyNames') return JSON.stringify(value) === '{"type":"string"}'
  return ANNOTATIONS.has(name) || name.startsWith('x-')
}

/** Whether a keyword has a value that only an older draft allows. */
const isOlderForm = (name: string, value: Json) =>
  name === 'items' ? Array.isArray(value) : /^(exclusive|required)/.test(name) && typeof value === 'boolean'

export function badSchema(fault: string, hint = 'Correct the schema.'): WhetstoneError {
  return new WhetstoneError('bad_request', `The JSON Schema ${fault}.`, hint)
}

export class Expander {
  readonly unenforced = new Set<string>()
  private parts = 0

  constructor(private readonly root: JsonSchema) {}

  leaveOut(keyword: string, place: string): void {
    this.unenforced.add(`${keyword} at ${place}`)
  }

  /** Counts work against the limit, since a short schema can multiply out to a vast one. */
  count(parts: number): void {
    this.parts += parts
    if (this.parts > MAX_PARTS) throw badSchema(`comes to more than ${MAX_PARTS} parts`, 'Use a smaller schema.')
  }

  /** The alternatives for a value that meets all of `parts`. `within` has the places of the subschemas that led here. */
  allOf(parts: Part[], within: string[] = []): Conjunction[] {
    return parts.reduce<Conjunction[]>((all, part) => this.product(all, this.expand(part, within)), [[]])
  }

  private product(some: Conjunction[], others: Conjunction[]): Conjunction[] {
    this.count(Math.max(0, some.length * others.length - 1))
    return some.flatMap((one) => others.map((other) => [...one, ...other]))
  }

  private expand([schema, place]: Part, within: string[]): Conjunction[] {
    this.count(1)
    if (!isObject(schema)) return schema === false ? [] : [[]]
    if (within.includes(place)) throw badSchema(`defines ${place} as itself`)
    if (within.length > MAX_JSON_NESTING) throw badSchema(`has a chain of more than ${MAX_JSON_NESTING} references`)
    const [own, inner] = [this.enforcedPart(schema, place), [...within, place]]
    const listed = (name: string) =>
      ((own[name] ?? []) as Json[]).map((item, index): Part => [item, `${place}/${name}/${index}`])
    const target = typeof own.$ref === 'string' ? [this.resolve(own.$ref)] : []
    let all = this.product([[[own, place]]], this.allOf([...target, ...listed('allOf')], inner))
    for (const name of ['anyOf', 'oneOf'].filter((name) => name in own)) {
      const branches = listed(name).map((part) => this.expand(part, inner))
      if (name === 'oneOf' && !areExclusive(branches)) this.leaveOut(name, place)
      all = this.product(all, branches.flat())
    }
    return all
  }

  private enforcedPart(schema: JsonObject, place: string): JsonObject {
    const kept = Object.entries(schema).filter(([name, value]) => {
      const isEnforced = ENFORCED.get(name)?.(value)
      if (isEnforced === false && !isOlderForm(name, value)) throw badSchema(`has a bad "${name}" at ${place}`)
      const isKept = isEnforced && (name !== 'format' || FORMATS.has(value as string))
      if (!isKept && !forbidsNothing(name, value)) this.leaveOut(name, place)
      return isKept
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
    throw badSchema(`refers to ${reference}, which is not a part of it`, 'Put that schema under "$defs" in this one.')
  }
}
