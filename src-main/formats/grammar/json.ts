/** The grammar of the JSON that a rule allows, with any usual spacing, and with an object's keys in any order. */
import { MAX_JSON_NESTING } from '../json'
import { restOfMatch } from './pattern'
import {
  type ArrayForm,
  type Form,
  itemRule,
  missingItems,
  missingMembers,
  type ObjectForm,
  propertyRule,
  type Rule,
  spellings,
} from './rules'
import { number, restOfString, stringOf } from './scalars'
import { type Bytes, either, lazy, literal, oneOf, space, type State, state } from './state'

/** Below this depth a value must be its rule's shortest, so that the whole can still be parsed. */
const MAX_DEPTH = MAX_JSON_NESTING / 2

/** White space inside a container at `depth`, with room for line breaks and an indent of eight for each level. */
const gap = (depth: number, then: State) => space(4 + 8 * depth, then)

/** A value of `rule`, which must allow one. */
export function jsonValue(rule: Rule, then: State, depth = 0): State {
  if (depth > MAX_DEPTH) return literal(rule.shortest!, then)
  const forms = lazy(() => either(rule.forms.map((form) => valueOfForm(form, then, depth + 1))))
  return { next: (byte) => forms.next(byte), closing: () => rule.shortest! + then.closing() }
}

function valueOfForm(form: Form, then: State, depth: number): State {
  switch (form.kind) {
    case 'literals':
      return oneOf(form.texts, then)
    case 'number':
      return number(form.endingOf, then)
    case 'string':
      return literal(
        '"',
        restOfString(form, () => then),
      )
    case 'pattern':
      return literal('"', restOfMatch(form.start, form.max, then))
    case 'array':
      return literal('[', items(form, 0, then, depth))
    case 'object':
      return literal('{', members(form, [], then, depth))
  }
}

interface Container {
  isEmpty: boolean
  /** The grammar of one more entry and all that follows it, if the container may have another. */
  entry: () => State | undefined
  /** The shortest text of the entries that it must still have. */
  missing: () => Bytes
  bracket: Bytes
}

/** The rest of an array or an object, after its opening bracket or one of its entries. */
function restOf({ isEmpty, entry, missing, bracket }: Container, then: State, depth: number): State {
  function next(byte: Bytes): State | undefined {
    if (byte === bracket) return missing() === '' ? then : undefined
    if (isEmpty) return entry()?.next(byte)
    const more = byte === ',' ? entry() : undefined
    return more && gap(depth, more)
  }
  const closing = (needed = missing()) => (isEmpty || needed === '' ? '' : ',') + needed + bracket + then.closing()
  return gap(depth, state(next, closing))
}

function items(form: ArrayForm, count: number, then: State, depth: number): State {
  const rule = itemRule(form, count)
  const rest = lazy(() => items(form, count + 1, then, depth))
  const entry = () => (count < form.max && rule.shortest ? jsonValue(rule, rest, depth) : undefined)
  return restOf({ isEmpty: count === 0, entry, missing: () => missingItems(form, count)!, bracket: ']' }, then, depth)
}

function members(form: ObjectForm, seen: readonly string[], then: State, depth: number): State {
  function afterKey(key: string): State | undefined {
    const rule = propertyRule(form, key)
    if (seen.includes(key) || !rule.shortest) return undefined
    const rest = lazy(() => members(form, [...seen, key], then, depth))
    return gap(0, literal(':', gap(depth, jsonValue(rule, rest, depth))))
  }

  function entry(): State | undefined {
    if (form.others.shortest) {
      const anyKey = restOfString({ min: 0, max: Infinity }, (written) => afterKey(stringOf(written)))
      return literal('"', anyKey)
    }
    const keys = [...form.properties.keys()].flatMap((key) => {
      const rest = afterKey(key)
      return rest ? spellings(JSON.stringify(key)).map((text) => ({ text, rest })) : []
    })
    return keys.length > 0 ? knownKey(keys, 0) : undefined
  }

  let built: { state: State | undefined } | undefined
  const missing = () => missingMembers(form, seen)!
  const once = () => (built ??= { state: entry() }).state
  return restOf({ isEmpty: seen.length === 0, entry: once, missing, bracket: '}' }, then, depth)
}

/** One of `keys`, whose first `at` bytes have been written. Each is quoted, so none is the start of another. */
function knownKey(keys: readonly { text: Bytes; rest: State }[], at: number): State {
  const options = () => either(keys.map(({ text, rest }) => literal(text.slice(at), rest)))
  if (keys.length === 1) return options()
  function next(byte: Bytes): State | undefined {
    const matching = keys.filter(({ text }) => text[at] === byte)
    return matching.length > 0 ? knownKey(matching, at + 1) : undefined
  }
  return state(next, () => options().closing())
}
