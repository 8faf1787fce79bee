/** A JSON Schema in the form that a grammar is made from. */
import type { Place } from './pattern'
import { FILLER, type Lengths } from './scalars'
import { type Bytes, bytesOf, shortestOf } from './state'

/** The values that one schema allows. Rules may form cycles. */
export interface Rule {
  forms: Form[]
  /** The shortest text of such a value. It is undefined if there is none, and the rule then allows nothing. */
  shortest?: Bytes | undefined
}

export interface ArrayForm extends Lengths {
  kind: 'array'
  first: Rule[]
  rest: Rule
}

export interface ObjectForm {
  kind: 'object'
  properties: Map<string, Rule>
  required: string[]
  /** The rule for a key that `properties` lacks. */
  others: Rule
}

export type Form =
  | { kind: 'literals'; texts: Bytes[] }
  | ({ kind: 'string' } & Lengths)
  | { kind: 'pattern'; start: Place; max: number }
  | { kind: 'number'; endingOf: (start: Bytes) => Bytes | undefined }
  | ArrayForm
  | ObjectForm

/** A schema whose shortest value has more bytes than this is taken to have none. */
export const MAX_SHORTEST_BYTES = 20_000

export const itemRule = ({ first, rest }: ArrayForm, index: number) => first[index] ?? rest
export const propertyRule = ({ properties, others }: ObjectForm, key: string) => properties.get(key) ?? others

function joined(count: number, part: (index: number) => Bytes | undefined): Bytes | undefined {
  let text = ''
  for (let index = 0; index < count; index++) {
    const next = part(index)
    if (next === undefined || text.length > MAX_SHORTEST_BYTES) return undefined
    text += index > 0 ? `,${next}` : next
  }
  return text
}

/** The items that an array still needs after its first `count`, with commas between them. */
export const missingItems = (form: ArrayForm, count: number) =>
  joined(form.min - count, (index) => itemRule(form, count + index).shortest)

/** The members that an object still needs after those with the keys `seen`, with commas between them. */
export function missingMembers(form: ObjectForm, seen: readonly string[]): Bytes | undefined {
  const keys = form.required.filter((key) => !seen.includes(key))
  return joined(keys.length, (index) => {
    const value = propertyRule(form, keys[index]!).shortest
    return value && `${bytesOf(JSON.stringify(keys[index]))}:${value}`
  })
}

export function shortestValue(form: Form): Bytes | undefined {
  const wrapped = (open: Bytes, inner: Bytes | undefined, close: Bytes) =>
    inner === undefined || inner.length > MAX_SHORTEST_BYTES ? undefined : open + inner + close
  switch (form.kind) {
    case 'literals':
      return form.texts.length > 0 ? shortestOf(form.texts) : undefined
    case 'number':
      return form.endingOf('')
    case 'string':
      return form.min <= Math.min(form.max, MAX_SHORTEST_BYTES) ? `"${FILLER.repeat(form.min)}"` : undefined
    case 'pattern':
      return form.start.ending!.length <= form.max ? `"${form.start.ending!.join('')}"` : undefined
    case 'array':
      return form.min <= form.max ? wrapped('[', missingItems(form, 0), ']') : undefined
    case 'object':
      return wrapped('{', missingMembers(form, []), '}')
  }
}

/**
 * Finds each rule's shortest value, and drops the forms that have none. Since rules may refer to each other, this
 * repeats until nothing gets shorter.
 */
export function settle(rules: readonly Rule[]): void {
  for (let changed = true; changed;) {
    changed = false
    for (const rule of rules.toReversed()) {
      for (const text of rule.forms.map(shortestValue)) {
        if (text === undefined || text.length >= (rule.shortest?.length ?? Infinity)) continue
        rule.shortest = text
        changed = true
      }
    }
  }
  for (const rule of rules) rule.forms = rule.forms.filter((form) => shortestValue(form) !== undefined)
}

/** A JSON text as it is, and with each character beyond ASCII escaped, as Python writes it. */
export function spellings(json: string): Bytes[] {
  const escaped = json.replace(/[^\0-\x7f]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
  return escaped === json ? [json] : [bytesOf(json), escaped]
}
