/**
 * Converts JSON schemas and tool lists to GBNF, llama.cpp's grammar format, to constrain an agent's actions.
 * node-llama-cpp has a converter, but it makes every property required, and ends each value with blank lines. This one
 * enforces only structure: numeric bounds and string patterns are checked after sampling, in `parse-action.ts`.
 */
import type { JsonSchema, Tool } from '../contract/agent'
import { isObject, type Json, type JsonObject, spacedJson } from '../formats/json'
import type { CallShape } from '../tokenization/tool-format'

/** A schema that is nested deeper than this accepts any JSON value. */
const MAX_DEPTH = 12

const COMMON = String.raw`
s ::= " "?
string ::= "\"" ([^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "\""
integer ::= "-"? ("0" | [1-9] [0-9]{0,15})
number ::= integer ("." [0-9]{1,16})? ([eE] [-+]? [0-9]{1,2})?
boolean ::= "true" | "false"
null ::= "null"
array ::= "[" (value ("," s value)*)? "]"
object ::= "{" (string ":" s value ("," s string ":" s value)*)? "}"
value ::= object | array | string | number | boolean | null`

const escaped = (letter: string) => `\\U${letter.codePointAt(0)!.toString(16).padStart(8, '0')}`
const literal = (text: string) => `"${text.replace(/[^\w ]/gu, escaped)}"`
const either = (choices: string[]) => `(${choices.join(' | ')})`

class Rules {
  private readonly bodies: string[] = []
  private readonly names = new Map<Json, string>()

  grammar(root: string): string {
    return [`root ::= ${root}`, ...this.bodies.map((body, index) => `r${index} ::= ${body}`), COMMON].join('\n')
  }

  /**
   * Returns the name of the rule for `schema`. `$ref` paths are resolved against `whole`, the root schema. Each schema
   * object gets a single rule, which is what allows a recursive schema.
   */
  of(schema: Json | undefined, whole: JsonObject, depth = 0): string {
    if (!isObject(schema) || depth > MAX_DEPTH) return 'value'
    if (!this.names.has(schema)) {
      const index = this.bodies.push('') - 1
      this.names.set(schema, `r${index}`)
      this.bodies[index] = this.body(schema, (part) => this.of(part, whole, depth + 1), whole)
    }
    return this.names.get(schema)!
  }

  private body(schema: JsonObject, of: (part: Json | undefined) => string, whole: JsonObject): string {
    const { $ref, type = schema.properties ? 'object' : undefined, anyOf = schema.oneOf } = schema
    const values = 'const' in schema ? [schema.const] : schema.enum
    if (Array.isArray(values) && values.length > 0) return either(values.map((value) => literal(spacedJson(value))))
    if (Array.isArray(anyOf) && anyOf.length > 0 && !schema.properties) return either(anyOf.map(of))
    if (typeof $ref === 'string') {
      const path = $ref.split('/').slice(1)
      return of(path.reduce<Json | undefined>((within, key) => (isObject(within) ? within[key] : undefined), whole))
    }
    const types = [type].flat().map((name) => {
      if (name === 'object' && isObject(schema.properties)) return this.object(schema.properties, schema.required, of)
      if (name === 'array') return `"[" (${of(schema.items)} ("," s ${of(schema.items)})*)? "]"`
      return typeof name === 'string' && /^(string|integer|number|boolean|null|object)$/.test(name) ? name : 'value'
    })
    return either(types)
  }

  /** The rule for an object. Its properties must appear in the schema's order, and optional ones may be left out. */
  private object(properties: JsonObject, required: Json | undefined, of: (part: Json) => string): string {
    const fields = Object.entries(properties).map(([key, part]) => ({
      text: `${literal(`${JSON.stringify(key)}:`)} s ${of(part)}`,
      optional: !(Array.isArray(required) && required.includes(key)),
    }))
    const later = fields.map(({ text, optional }) => `("," s ${text})${optional ? '?' : ''}`)
    const firstRequired = fields.findIndex(({ optional }) => !optional)
    const openers = firstRequired < 0 ? fields : fields.slice(0, firstRequired + 1)
    const choices = openers.map(({ text }, index) => [text, ...later.slice(index + 1)].join(' '))
    return `"{" ${choices.length > 0 ? either(choices) + (firstRequired < 0 ? '?' : '') : ''} "}"`
  }
}

export function schemaGrammar(schema: JsonSchema): string {
  const rules = new Rules()
  return rules.grammar(`s ${rules.of(schema, schema)}`)
}

/**
 * A rule for any non-empty text that does not start with the given characters. `excluded` lists more characters that
 * may not come first.
 */
function textNotStartingWith([first, ...rest]: string[], excluded = ''): string {
  const other = `[^${escaped(first!)}${excluded}] .*`
  return rest.length === 0 ? other : either([other, `${literal(first!)} (${textNotStartingWith(rest)})?`])
}

/** A grammar that accepts either one call of one of the tools, or an answer in plain text. */
export function toolGrammar(tools: readonly Tool[], { before, between, after }: CallShape): string {
  const rules = new Rules()
  const calls = tools.map(({ function: { name, parameters = { properties: {} } } }) =>
    [literal(before + name + between), rules.of(parameters, parameters), literal(after)].join(' '),
  )
  // Plain text must not start as a call does: with a brace for a bare JSON call, or else with the wrapper's first word.
  const opening = before.startsWith('{') ? '{' : before.split(/[\s{]/)[0]!
  const words = opening === '' ? '.+' : textNotStartingWith([...opening], String.raw` \t\n`)
  return rules.grammar(`s ${either([...calls, words])}`)
}
