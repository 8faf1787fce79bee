/** The grammar of a call's arguments in a notation other than JSON, with their keys in any order. */
import {
  itemRule,
  type ArrayForm,
  type Form,
  type ObjectForm,
  propertyRule,
  type Rule,
} from '../../formats/grammar/rules'
import { number } from '../../formats/grammar/scalars'
import {
  after,
  type Bytes,
  bytesOf,
  either,
  END,
  lazy,
  literal,
  oneOf,
  space,
  type State,
  state,
  textOf,
} from '../../formats/grammar/state'
import { type Json, MAX_JSON_NESTING } from '../../formats/json'
import { type Notation, type Quoting, spellingsOf } from '../../tokenization/calls/syntax'

/** These keywords limit a string, and this grammar leaves strings free. */
export const STRING_KEYWORDS = ['pattern', 'format', 'minLength', 'maxLength']

/** Below this depth a value must be its rule's shortest, so that the whole can still be parsed. */
const MAX_DEPTH = MAX_JSON_NESTING / 2
const KEY_BYTE = /[^\n,:=(){}[\]<>'"\\]/

/** How the members of an object are written. `keys` lists the ways to write the text on each side of a key. */
interface Layout {
  keys: [Bytes, Bytes][]
  ending: Bytes
  separator: Bytes
  bracket: Bytes
}

/** The rest of a string. `tail` is the end of its text so far, since the last escape. */
function restOfString(quoting: Quoting, then: State, tail: Bytes = ''): State {
  const { mark, escapes, endsBefore = [''] } = quoting
  const closing = () => mark + then.closing()
  return state((byte) => {
    if (escapes && byte === '\\')
      return state(
        () => restOfString(quoting, then),
        () => `\\${closing()}`,
      )
    const longer = (tail + byte).slice(-mark.length - Math.max(...endsBefore.map(({ length }) => length)))
    const follower = endsBefore.find((each) => longer.endsWith(mark + each))
    return follower === undefined ? restOfString(quoting, then, longer) : after(then, follower)
  }, closing)
}

/** The rest of a key that the schema does not name. `afterKey` is undefined for a key that is not allowed. */
function restOfKey(end: Bytes, afterKey: (key: string) => State | undefined, written: Bytes = ''): State {
  const ended = (key: Bytes) => (key.trim() === '' ? undefined : afterKey(textOf(key).trim()))
  const closing = (key = written): Bytes => {
    const rest = ended(key)
    return rest ? key.slice(written.length) + end + rest.closing() : closing(`${key}_`)
  }
  return state((byte) => {
    if (byte !== end[0]) return KEY_BYTE.test(byte) ? restOfKey(end, afterKey, written + byte) : undefined
    const rest = ended(written)
    return rest && literal(end.slice(1), rest)
  }, closing)
}

/** The rest of a list or an object. `missing` holds the shortest text of each entry that it must still have. */
function restOf(
  { separator, bracket }: Pick<Layout, 'separator' | 'bracket'>,
  { isEmpty, entries, missing }: { isEmpty: boolean; entries: () => State[]; missing: Bytes[] },
  then: State,
): State {
  const options = lazy(() => {
    const more = entries().map((entry) => (isEmpty ? entry : literal(separator, space(1, entry))))
    const all = missing.length > 0 ? more : [literal(bracket, then), ...more]
    return all.length > 0 ? either(all) : END
  })
  const needed = () => [...(isEmpty ? [] : ['']), ...missing].join(separator)
  return state(
    (byte) => options.next(byte),
    () => needed() + bracket + then.closing(),
  )
}

export class ArgumentGrammar {
  private readonly nested: Layout

  constructor(private readonly notation: Notation) {
    const marks = notation.nested.quotesKeys ? notation.nested.quoting.map(({ mark }) => mark) : ['']
    this.nested = { keys: marks.map((mark) => [mark, `${mark}:`]), ending: '', separator: ',', bracket: '}' }
  }

  /** `rule` is that of the tool's parameters, which allows only objects. */
  arguments(rule: Rule, then: State): State {
    const { brackets, key, ending, separator } = this.notation
    const layout = { keys: [key], ending, separator, bracket: brackets[1] }
    const forms = rule.forms.filter((form) => form.kind === 'object')
    const options = forms.map((form) => this.members(form, layout, [], then, 0))
    return literal(brackets[0], options.length > 0 ? either(options) : literal(brackets[1], then))
  }

  /** The ways to write a value that is given as JSON. An argument has a `depth` of 1. */
  private spellings(json: Bytes, depth: number): Bytes[] {
    return spellingsOf(JSON.parse(textOf(json)) as Json, this.notation, depth === 1).map(bytesOf)
  }

  private value(rule: Rule, then: State, depth: number): State {
    const shortest = () => this.spellings(rule.shortest!, depth)[0]!
    if (depth > MAX_DEPTH) return literal(shortest(), then)
    const forms = lazy(() => either(rule.forms.map((form) => this.valueOfForm(form, then, depth))))
    return state(
      (byte) => forms.next(byte),
      () => shortest() + then.closing(),
    )
  }

  private valueOfForm(form: Form, then: State, depth: number): State {
    switch (form.kind) {
      case 'literals':
        return oneOf([...new Set(form.texts.flatMap((text) => this.spellings(text, depth)))], then)
      case 'number':
        return number(form.endingOf, then)
      case 'string':
      case 'pattern': {
        const { quoting } = depth === 1 ? this.notation : this.notation.nested
        return either(quoting.map((each) => literal(each.mark, restOfString(each, then))))
      }
      case 'array':
        return literal('[', this.items(form, 0, then, depth))
      case 'object':
        return literal('{', this.members(form, this.nested, [], then, depth))
    }
  }

  private items(form: ArrayForm, count: number, then: State, depth: number): State {
    const rule = itemRule(form, count)
    const rest = lazy(() => this.items(form, count + 1, then, depth))
    const entries = () => (count < form.max && rule.shortest ? [this.value(rule, rest, depth + 1)] : [])
    const shortest = (_: unknown, index: number) =>
      this.spellings(itemRule(form, count + index).shortest!, depth + 1)[0]!
    const missing = Array.from({ length: form.min - count }, shortest)
    return restOf({ separator: ',', bracket: ']' }, { isEmpty: count === 0, entries, missing }, then)
  }

  private members(form: ObjectForm, layout: Layout, seen: readonly string[], then: State, depth: number): State {
    const afterKey = (key: string): State | undefined => {
      const rule = propertyRule(form, key)
      if (seen.includes(key) || !rule.shortest) return undefined
      const rest = lazy(() => this.members(form, layout, [...seen, key], then, depth))
      const value = this.value(rule, literal(layout.ending, rest), depth + 1)
      return depth > 0 ? space(1, value) : value
    }
    const entries = () =>
      layout.keys.flatMap(([start, end]) => [
        ...[...form.properties.keys()].flatMap((key) => {
          const rest = afterKey(key)
          return rest ? literal(start + bytesOf(key) + end, rest) : []
        }),
        ...(form.others.shortest ? [literal(start, restOfKey(end, afterKey))] : []),
      ])
    const [start, end] = layout.keys[0]!
    const shortest = (key: string) => this.spellings(propertyRule(form, key).shortest!, depth + 1)[0]!
    const missing = form.required
      .filter((key) => !seen.includes(key))
      .map((key) => start + bytesOf(key) + end + shortest(key) + layout.ending)
    return restOf(layout, { isEmpty: seen.length === 0, entries, missing }, then)
  }
}
