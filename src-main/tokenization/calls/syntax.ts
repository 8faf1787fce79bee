/** What describes one way of writing tool calls. The parser and both grammars are driven by these descriptions. */
import { isObject, type Json } from '../../formats/json'

/** The text before a tool's name, and that between the name and the arguments. */
export interface CallHead {
  before: string
  between: string
}

/** The syntax of a tool call: `before`, the tool's name, `between`, its arguments, and `after`. */
export interface CallShape extends CallHead {
  after: string
  /** How the arguments are written, if not as a JSON object. */
  notation?: Notation
  /** Heads that the model writes, although its template does not. */
  variants?: CallHead[]
  /** If several calls share one `before` and one `after`, the text between two of them. */
  joiner?: string
  /** Whether a reply has room for only one call. */
  isSingle?: boolean
}

/** One way to write a string. */
export interface Quoting {
  /** The text on each side of it. */
  mark: string
  /** Whether a backslash escapes the next character. */
  escapes: boolean
  /** If the string may hold its own mark, it ends only at a mark that one of these follows. */
  endsBefore?: string[]
}

/** Arguments are written between `brackets`, each as `key[0]`, its name, `key[1]`, its value and `ending`. */
export interface Notation {
  brackets: [string, string]
  key: [string, string]
  ending: string
  separator: string
  /** The ways to write an argument that is a string. */
  quoting: Quoting[]
  /** Lists and objects have JSON's punctuation, but their own strings and keys. */
  nested: { quoting: Quoting[]; quotesKeys: boolean }
  sortsKeys?: boolean
}

export interface CallSyntax extends Omit<CallShape, 'before' | 'between' | 'after'> {
  /** Text that a call's head must hold, where the arguments alone do not tell this syntax from another. */
  marker?: string
  /**
   * Some templates list the tools but ignore `tool_calls`, and expect a call in the message's own text. If a prompt with
   * tools holds `sign`, then `writer` is the body of a Jinja macro that writes the list `calls` as the model does.
   */
  standIn?: { sign: string; writer: string }
}

export const JSON_QUOTING: Quoting = { mark: '"', escapes: true }

/** Templates write these as JSON or as Python does, and some mix the two. */
export const CONSTANTS = new Map<string, boolean | null>([
  ['true', true],
  ['false', false],
  ['null', null],
  ['True', true],
  ['False', false],
  ['None', null],
])

export const headsOf = ({ before, between, variants = [] }: CallShape): CallHead[] => [{ before, between }, ...variants]

/** All the fixed text of a syntax. The control tokens in it are a part of what the model says. */
export function markupOf(shape: CallShape): string[] {
  const marks = shape.notation?.quoting.map(({ mark }) => mark) ?? []
  return [...headsOf(shape).flatMap(({ before, between }) => [before, between]), shape.after, ...marks]
}

function quote(text: string, { mark, escapes }: Quoting): string {
  if (!escapes) return mark + text + mark
  const escaped = JSON.stringify(text).slice(1, -1)
  return mark + (mark === '"' ? escaped : escaped.replaceAll('\\"', '"').replaceAll(mark, `\\${mark}`)) + mark
}

/** The ways to write a value, either as an argument or inside a list or an object. */
export function spellingsOf(value: Json, notation: Notation, isArgument: boolean): string[] {
  const { nested } = notation
  const inner = (item: Json) => spellingsOf(item, notation, false)[0]!
  if (typeof value === 'string') return (isArgument ? notation : nested).quoting.map((each) => quote(value, each))
  if (typeof value === 'number') return [String(value)]
  if (Array.isArray(value)) return [`[${value.map(inner).join(',')}]`]
  if (!isObject(value)) return [...CONSTANTS].flatMap(([text, constant]) => (constant === value ? text : []))
  const fields = Object.entries(value).map(([key, item]) => `${nested.quotesKeys ? inner(key) : key}:${inner(item)}`)
  return [`{${fields.join(',')}}`]
}
