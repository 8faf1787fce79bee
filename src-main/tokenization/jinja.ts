/**
 * Compiles a template with transformers.js's Jinja engine, and makes it follow Python where that engine does not. A
 * model was trained on what Python rendered: `True` and `{'a': None}`, not `true` and `{"a": null}`. The expressions
 * that differ are replaced, in the parsed template, by calls of the functions here.
 */
import { Template } from '@huggingface/jinja'

/** A value inside the engine. A list holds an array of them, and a dictionary holds a map. */
interface Value {
  type: string
  value: unknown
}

/** A node of a parsed template. */
type Node = { type: string } & Record<string, unknown>

const ESCAPES: Record<string, string> = { '\\': '\\\\', '\n': '\\n', '\r': '\\r', '\t': '\\t', "'": "\\'" }

function quoted(text: string): string {
  const mark = text.includes("'") && !text.includes('"') ? '"' : "'"
  const escape = (found: string) =>
    found === "'" && mark === '"'
      ? found
      : (ESCAPES[found] ?? `\\x${found.charCodeAt(0).toString(16).padStart(2, '0')}`)
  return mark + text.replace(/[\\'\p{Cc}\xa0\xad]/gu, escape) + mark
}

/** Python's `repr`. */
function represent(given: Value): string {
  const { type, value } = given
  if (typeof value === 'string') return quoted(value)
  if (typeof value === 'boolean') return value ? 'True' : 'False'
  if (typeof value === 'number') return type === 'FloatValue' && Number.isInteger(value) ? `${value}.0` : String(value)
  if (Array.isArray(value)) return `[${(value as Value[]).map(represent).join(', ')}]`
  if (!(value instanceof Map)) return type === 'NullValue' ? 'None' : ''
  const fields = [...(value as Map<string, Value>)].map(([key, item]) => `${quoted(key)}: ${represent(item)}`)
  return `{${fields.join(', ')}}`
}

/** Python's `str`. An undefined value is empty. */
const asText = (given: Value) => (typeof given.value === 'string' ? given.value : represent(given))

function strip([subject, characters, method]: Value[]): string {
  const [letters, unwanted] = [[...asText(subject!)], asText(characters!)]
  const isKept = (letter: string) => !unwanted.includes(letter)
  if (!letters.some(isKept)) return ''
  const start = method!.value === 'rstrip' ? 0 : letters.findIndex(isKept)
  return letters.slice(start, method!.value === 'lstrip' ? undefined : letters.findLastIndex(isKept) + 1).join('')
}

/** Each takes its arguments as one list, since the engine would pass None and an undefined value alike. */
const FUNCTIONS = {
  python_text: ([value]: Value[]) => asText(value!),
  python_strip: strip,
  python_iterable: ([value]: Value[]) => /^(String|Array|Tuple|Object|Undefined)Value$/.test(value!.type),
  python_upper_each: ([list]: Value[]) => (list!.value as Value[]).map((item) => asText(item).toUpperCase()),
}

const expression = (source: string) => new Template(`{{ ${source} }}`).parsed.body[0] as unknown as Node

function call(name: keyof typeof FUNCTIONS, ...values: unknown[]): Node {
  const node = expression(`${name}([])`)
  ;(node.args as Node[])[0]!.value = values
  return node
}

const nameOf = (node: unknown) => ((node as Node | undefined)?.type === 'Identifier' ? (node as Node).value : undefined)

/** The filters that Python applies to the text of any value. */
const TEXT_FILTERS = new Set<unknown>(['string', 'trim', 'upper', 'lower'])
const STRIPS = new Set<unknown>(['strip', 'lstrip', 'rstrip'])
/** The fields of a node that hold statements, and the statements that do not write a value. */
const BLOCKS = ['body', 'alternate', 'defaultBlock']
const WRITES_NO_VALUE = /^(StringLiteral|If|For|Set|Macro|Comment|Break|Continue|CallStatement|FilterStatement)$/

/** Returns what takes the place of a node whose children have been rewritten. */
function replacement(node: Node): Node {
  const { type, filter, callee, args } = node as Node & { filter?: Node; callee?: Node; args?: Node[] }
  if (type === 'FilterExpression' && TEXT_FILTERS.has(nameOf(filter))) node.operand = call('python_text', node.operand)
  if (
    type === 'FilterExpression' &&
    nameOf(filter!.callee) === 'map' &&
    (filter!.args as Node[])[0]?.value === 'upper'
  ) {
    return call('python_upper_each', node.operand)
  }
  if (type === 'BinaryExpression' && (node.operator as Node).value === '~') {
    return Object.assign(node, { left: call('python_text', node.left), right: call('python_text', node.right) })
  }
  if (type === 'TestExpression' && nameOf(node.test) === 'iterable') {
    return Object.assign(node, { operand: call('python_iterable', node.operand), test: expression('true') })
  }
  if (type === 'CallExpression' && args!.length === 1 && STRIPS.has(nameOf(callee!.property))) {
    return call('python_strip', callee!.object, args![0], expression(`'${nameOf(callee!.property) as string}'`))
  }
  for (const field of BLOCKS) {
    const statements = node[field] as Node[] | undefined
    node[field] &&= statements!.map((each) => (WRITES_NO_VALUE.test(each.type) ? each : call('python_text', each)))
  }
  return node
}

function rewritten(part: unknown): unknown {
  if (Array.isArray(part)) return part.map(rewritten)
  if (part instanceof Map) return new Map([...part].map((entry) => entry.map(rewritten) as [unknown, unknown]))
  if (typeof part !== 'object' || part === null) return part
  const node = part as Node
  for (const field of Object.keys(node)) node[field] = rewritten(node[field])
  return replacement(node)
}

export type RenderTemplate = (variables: Record<string, unknown>) => string

export function compileTemplate(source: string): RenderTemplate {
  const template = new Template(source)
  rewritten(template.parsed)
  return (variables) => template.render({ ...variables, ...FUNCTIONS })
}

/** Leaves the engine as it is, except that a missing description is trimmed to nothing, as Hermes's template needs. */
export function compileLegacyTemplate(source: string): RenderTemplate {
  const template = new Template(source.replace(/\.description\s*\|\s*trim\b/g, ".description | default('') | trim"))
  return (variables) => template.render(variables)
}

/**
 * A template's text, to follow a tag inside another template. It keeps its meaning: it still starts a line, and a line
 * break at its end is still dropped.
 */
export const embedded = (source: string) => `\n${source.replace(/\r?\n$/, '')}{{ '' }}`

/** Puts a preamble, which writes nothing and only sets variables, in front of a template. */
export const withPreamble = (preamble: string, source: string) =>
  preamble ? preamble.trimStart() + embedded(source) : source
