/**
 * Converts JSON schemas and tool lists to GBNF, llama.cpp's grammar format, to constrain an agent's actions.
 * node-llama-cpp has a converter, but it makes every property required, and ends each value with blank lines. This one
 * enforces only structure: numeric bounds and string patterns are checked after sampling, in `parse-action.ts`.
 */
import type { JsonSchema, Tool } from '../contract/agent'
import { isObject, type Json, type JsonObject, spacedJson } from '../formats/json'
import { referredTo } from '../tokenization/calls/read-arguments'
import { type CallShape, headsOf, type Notation, type Quoting, spellingsOf } from '../tokenization/calls/syntax'
import type { Framing } from './completion/reply-grammar'

/** A schema that is nested deeper than this accepts any JSON value. */
const MAX_DEPTH = 12

const escaped = (letter: string) => `\\U${letter.codePointAt(0)!.toString(16).padStart(8, '0')}`
const literal = (text: string) => `"${text.replace(/[^\w ]/gu, escaped)}"`
const either = (choices: string[]) => `(${choices.join(' | ')})`

/** Rules named `name0` onwards, for any text up to and including the first `end`. Each has seen one more letter of it. */
function textUntil(name: string, end: string): string[] {
  const letters = [...end]
  const first = letters[0]!
  return letters.map((letter, seen) => {
    const onward = literal(letter) + (seen + 1 < letters.length ? ` ${name}${seen + 1}` : '')
    const again = letter === first ? [] : [`${literal(first)} ${name}1`]
    return `${name}${seen} ::= ${[onward, ...again, `[^${escaped(letter)}${escaped(first)}] ${name}0`].join(' | ')}`
  })
}

const JSON_STRING = String.raw`"\"" ([^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "\""`

/** How the members of an object are written. */
interface Layout {
  brackets: [string, string]
  separator: string
  keyOf: (key: string) => string
}

/** The rules of one grammar. Values are written in `notation`, or else in JSON. */
class Rules {
  private readonly bodies: string[] = []
  private readonly untils: string[] = []
  /** The rules of nested values and of arguments. The rule of an argument includes its notation's ending. */
  private readonly names = { nested: new Map<Json, string>(), argument: new Map<Json, string>() }

  constructor(private readonly notation?: Notation) {}

  grammar(root: string): string {
    const common = this.common()
    const named = this.bodies.map((body, index) => `r${index} ::= ${body}`)
    return [`root ::= ${root}`, ...named, common, ...this.untils].join('\n')
  }

  /** Returns the name of a rule for any text up to and including the first `end`. */
  until(end: string): string {
    const name = `u${this.untils.length}-`
    this.untils.push(...textUntil(name, end))
    return `${name}0`
  }

  /**
   * Returns the name of the rule for `schema`. `$ref` paths are resolved against `whole`, the root schema. Each schema
   * object gets a single rule, which is what allows a recursive schema.
   */
  of(schema: Json | undefined, whole: JsonObject, depth = 0, isArgument = false): string {
    if (!isObject(schema) || depth > MAX_DEPTH) return isArgument ? 'argument' : 'value'
    const names = this.names[isArgument ? 'argument' : 'nested']
    if (!names.has(schema)) {
      const index = this.bodies.push('') - 1
      names.set(schema, `r${index}`)
      this.bodies[index] = this.body(schema, whole, depth + 1, isArgument)
    }
    return names.get(schema)!
  }

  /** The rule for a call's arguments. */
  arguments(parameters: JsonObject): string {
    if (!this.notation) return this.of(parameters, parameters)
    const { brackets, key, separator } = this.notation
    const { properties, required } = parameters
    const layout = { brackets, separator, keyOf: (name: string) => literal(key[0] + name + key[1]) }
    if (isObject(properties))
      return this.object(layout, properties, required, (part) => this.of(part, parameters, 1, true))
    const any = `${literal(key[0])} name ${literal(key[1])} argument`
    return `${literal(brackets[0])} (${any} (${literal(separator)} s ${any})*)? ${literal(brackets[1])}`
  }

  private common(): string {
    const { notation } = this
    const strings = notation?.nested.quoting.map((quoting) => this.string(quoting, '')) ?? [JSON_STRING]
    const key = notation?.nested.quotesKeys === false ? 'name' : 'string'
    const constants = (...values: Json[]) =>
      either(values.flatMap((value) => this.spellings(value, false)).map(literal))
    const shared = String.raw`
s ::= " "?
string ::= ${either(strings)}
integer ::= "-"? ("0" | [1-9] [0-9]{0,15})
number ::= integer ("." [0-9]{1,16})? ([eE] [-+]? [0-9]{1,2})?
boolean ::= ${constants(true, false)}
null ::= ${constants(null)}
array ::= "[" (value ("," s value)*)? "]"
object ::= "{" (${key} ":" s value ("," s ${key} ":" s value)*)? "}"
value ::= object | array | string | number | boolean | null`
    if (!notation) return shared
    return String.raw`${shared}
name ::= [^\x00-\x20,:=(){}\[\]<>'"\\]+
text ::= ${either(notation.quoting.map((quoting) => this.string(quoting, notation.ending)))}
argument ::= text | (object | array | number | boolean | null) ${literal(notation.ending)}`
  }

  /** The rule for a string and the `ending` after it. */
  private string({ mark, escapes, endsBefore = [] }: Quoting, ending: string): string {
    const [quote, last] = [literal(mark), literal(ending)]
    if (mark === '') return `${this.until(endsBefore[0]!)} ${literal(ending.slice(endsBefore[0]!.length))}`
    if (escapes) return String.raw`${quote} ([^${escaped(mark)}\\\x00-\x1F] | "\\" [ -~])* ${quote} ${last}`
    if (endsBefore.length === 0) return `${quote} ${this.until(mark)} ${last}`
    return `${quote} ([^${escaped(mark)}] | ${quote}+ [^${[mark, ...endsBefore].map(escaped).join('')}])* ${quote}+ ${last}`
  }

  private spellings(value: Json, isArgument: boolean): string[] {
    return this.notation ? spellingsOf(value, this.notation, isArgument) : [spacedJson(value)]
  }

  private body(schema: JsonObject, whole: JsonObject, depth: number, isArgument: boolean): string {
    const { $ref, type = schema.properties ? 'object' : undefined, anyOf = schema.oneOf } = schema
    const inner = (part: Json | undefined) => this.of(part, whole, depth)
    const same = (part: Json | undefined) => this.of(part, whole, depth, isArgument)
    const ended = (rule: string) => (isArgument ? `${rule} ${literal(this.notation!.ending)}` : rule)
    const values = 'const' in schema ? [schema.const] : schema.enum
    if (Array.isArray(values) && values.length > 0) {
      return ended(either(values.flatMap((value) => this.spellings(value, isArgument)).map(literal)))
    }
    if (Array.isArray(anyOf) && anyOf.length > 0 && !schema.properties) return either(anyOf.map(same))
    if (typeof $ref === 'string') return same(referredTo($ref, whole))
    const keyOf = (key: string) => {
      const written = this.notation?.nested.quotesKeys === false ? [key] : this.spellings(key, false)
      return `${either(written.map((each) => literal(`${each}:`)))} s`
    }
    const types = [type].flat().map((name) => {
      if (name === 'object' && isObject(schema.properties)) {
        return ended(
          this.object({ brackets: ['{', '}'], separator: ',', keyOf }, schema.properties, schema.required, inner),
        )
      }
      if (name === 'array') return ended(`"[" (${inner(schema.items)} ("," s ${inner(schema.items)})*)? "]"`)
      if (name === 'string') return isArgument ? 'text' : name
      return typeof name === 'string' && /^(integer|number|boolean|null|object)$/.test(name)
        ? ended(name)
        : same(undefined)
    })
    return either(types)
  }

  /**
   * The rule for an object. Its properties must appear in the schema's order, or sorted if the notation sorts them, and
   * optional ones may be left out.
   */
  private object(
    { brackets, separator, keyOf }: Layout,
    properties: JsonObject,
    required: Json | undefined,
    of: (part: Json) => string,
  ): string {
    const keys = Object.keys(properties)
    if (this.notation?.sortsKeys) keys.sort((one, other) => (one.toLowerCase() < other.toLowerCase() ? -1 : 1))
    const fields = keys.map((key) => ({
      text: `${keyOf(key)} ${of(properties[key]!)}`,
      optional: !(Array.isArray(required) && required.includes(key)),
    }))
    const gap = separator && `${literal(separator)} s `
    const later = fields.map(({ text, optional }) => `(${gap}${text})${optional ? '?' : ''}`)
    const firstRequired = fields.findIndex(({ optional }) => !optional)
    const openers = firstRequired < 0 ? fields : fields.slice(0, firstRequired + 1)
    const choices = openers.map(({ text }, index) => [text, ...later.slice(index + 1)].join(' '))
    const members = choices.length > 0 ? either(choices) + (firstRequired < 0 ? '?' : '') : ''
    return `${literal(brackets[0])} ${members} ${literal(brackets[1])}`
  }
}

/** The rule for what precedes an answer: the rest of the reasoning that the prompt opened, or a block if one may come. */
function beforeAnswer(rules: Rules, framing: Framing | undefined): string {
  if (!framing || framing.start === 'none') return 's'
  const rest = `${rules.until(framing.syntax.close)} [ \\n]{0,2}`
  return framing.start === 'opened' ? rest : `(s | ${literal(framing.syntax.open)} ${rest})`
}

/** A grammar for an answer in JSON. A model reasons first only if its prompt or its format leads it to. */
export function schemaGrammar(schema: JsonSchema, framing?: Framing): string {
  const rules = new Rules()
  const header = framing?.syntax.header ?? ''
  const opening = beforeAnswer(rules, header || framing?.start === 'opened' ? framing : undefined)
  return rules.grammar(`${opening} ${literal(header)} ${rules.of(schema, schema)}`)
}

/**
 * A rule for any non-empty text that starts with none of `openings`. `excluded` lists more characters that may not come
 * first.
 */
function textNotStartingWith(openings: string[][], excluded = ''): string {
  const firsts = [...new Set(openings.map(([first]) => first!))]
  const partial = firsts.flatMap((first) => {
    const rests = openings.filter(([letter]) => letter === first).map((opening) => opening.slice(1))
    return rests.some(({ length }) => length === 0) ? [] : `${literal(first)} (${textNotStartingWith(rests)})?`
  })
  return either([`[^${firsts.map(escaped).join('')}${excluded}] .*`, ...partial])
}

/** A grammar that accepts any reasoning, and then either one call of one of the tools or an answer in plain text. */
export function toolGrammar(tools: readonly Tool[], shape: CallShape, framing?: Framing): string {
  const rules = new Rules(shape.notation)
  const calls = tools.map(({ function: { name, parameters = { properties: {} } } }) => {
    const heads = headsOf(shape).map(({ before, between }) => literal(before + name + between))
    return [either(heads), rules.arguments(parameters), literal(shape.after)].join(' ')
  })
  // Plain text must not start as a call does: with a brace for a bare JSON call, or else with the wrapper's first word.
  const opening = shape.before.startsWith('{') ? '{' : shape.before.split(/[\s{]/)[0]!
  const openings = [opening, ...(framing?.start === 'possible' ? [framing.syntax.open] : [])].map((text) => [...text])
  const header = framing?.syntax.header
  const words =
    header || opening === '' ? `${literal(header ?? '')} .+` : textNotStartingWith(openings, String.raw` \t\n`)
  return rules.grammar(`${beforeAnswer(rules, framing)} ${either([...calls, words])}`)
}
