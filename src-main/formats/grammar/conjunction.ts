/** What follows from a list of subschemas that a value must all meet. */
import { isObject, type Json, type JsonObject } from '../json'

/** Subschemas, each with its place as a JSON pointer. Their `$ref`, `allOf`, `anyOf` and `oneOf` have been followed. */
export type Conjunction = (readonly [schema: JsonObject, place: string])[]

export const TYPES = ['object', 'array', 'string', 'number', 'integer', 'boolean', 'null']

/** Comparing every two branches of a `oneOf` is given up beyond this many. */
const MAX_COMPARED = 64

const typeOf = (value: Json) =>
  value === null ? 'null' : Array.isArray(value) ? 'array' : Number.isInteger(value) ? 'integer' : typeof value

/** A text that two values share exactly if they are equal, whatever the order of their keys. */
const identity = (value: Json) =>
  JSON.stringify(value, (_, each: Json) =>
    isObject(each) ? Object.fromEntries(Object.entries(each).sort(([one], [other]) => (one < other ? -1 : 1))) : each,
  )

/** The types that all the subschemas allow. With `number` comes `integer`. */
export function typesOf(conjunction: Conjunction): string[] {
  const lists = conjunction.flatMap(([{ type, nullable }]) => (type ? [[type, nullable ? 'null' : []].flat()] : []))
  return TYPES.filter((type) =>
    lists.every((names) => names.includes(type) || (type === 'integer' && names.includes('number'))),
  )
}

export const requiredOf = (conjunction: Conjunction) => [
  ...new Set(conjunction.flatMap(([{ required = [] }]) => required as string[])),
]

/** The values that `const`, `enum` and `type` leave. It is undefined if no subschema lists any. */
export function valuesOf(conjunction: Conjunction): Json[] | undefined {
  const [first, ...others] = conjunction.flatMap(([schema]) => [
    ...(schema.const === undefined ? [] : [[schema.const]]),
    ...(Array.isArray(schema.enum) ? [schema.enum] : []),
  ])
  const [types, sets] = [typesOf(conjunction), others.map((list) => new Set(list.map(identity)))]
  return first?.filter((value) => types.includes(typeOf(value)) && sets.every((set) => set.has(identity(value))))
}

/** What tells the values of one conjunction from those of another. */
interface Outline {
  types: string[]
  values: Set<string> | undefined
  /** For each required key, the values that it may have, if they are listed. */
  tags: Map<string, Set<string> | undefined>
}

function outlineOf(conjunction: Conjunction): Outline {
  function listed(parts: Conjunction) {
    const values = valuesOf(parts)
    return values && new Set(values.map(identity))
  }
  const partsFor = (key: string): Conjunction =>
    conjunction.flatMap(([{ properties }, place]) => {
      const part = isObject(properties) ? properties[key] : undefined
      return isObject(part) ? [[part, place] as const] : []
    })
  const tags = new Map(requiredOf(conjunction).map((key) => [key, listed(partsFor(key))]))
  return { types: typesOf(conjunction), values: listed(conjunction), tags }
}

function areApart(one: Outline, other: Outline): boolean {
  const areDisjoint = (some?: Set<string>, others?: Set<string>) =>
    some !== undefined && others !== undefined && ![...some].some((value) => others.has(value))
  const shared = one.types.filter((type) => other.types.includes(type)).join()
  if (shared === '' || areDisjoint(one.values, other.values)) return true
  return shared === 'object' && [...one.tags].some(([key, values]) => areDisjoint(values, other.tags.get(key)))
}

/**
 * Whether no value can meet two branches of a `oneOf`, as far as their types, their values or the values of a required
 * key show. Only then is it the same as `anyOf`. Each branch is a list of alternatives.
 */
export function areExclusive(branches: Conjunction[][]): boolean {
  if (branches.flat().length > MAX_COMPARED) return false
  const outlines = branches.map((alternatives) => alternatives.map(outlineOf))
  return outlines.every((branch, index) => {
    const earlier = outlines.slice(0, index).flat()
    return branch.every((one) => earlier.every((other) => areApart(one, other)))
  })
}
