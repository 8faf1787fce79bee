/** The grammar of a reply's tool calls in the model's own syntax, and how to find and parse them. */
import { type JsonSchema, Tool, ToolCall } from '../../contract/agent'
import { WhetstoneError } from '../../contract/errors'
import type { CompletionRequest } from '../../contract/workers/completer'
import { jsonValue } from '../../formats/grammar/json'
import type { Rule } from '../../formats/grammar/rules'
import { readRules, type ReadSchema } from '../../formats/grammar/schema'
import {
  after,
  type Bytes,
  bytesOf,
  either,
  END,
  isSpace,
  lazy,
  literal,
  space,
  type State,
} from '../../formats/grammar/state'
import type { Json } from '../../formats/json'
import { escapeRegExp } from '../../formats/regexp'
import { readArguments } from '../../tokenization/calls/read-arguments'
import { type CallShape, headsOf } from '../../tokenization/calls/syntax'
import { bracketOf, headPattern, ignoringWhitespace, nameIn } from '../parse-action'
import { ArgumentGrammar, STRING_KEYWORDS } from './argument-grammar'

const MAX_TOOLS = 128
/** The most white space between the parts of a call. */
const SPACE = 4

const withoutSpace = (text: string) => text.replace(/[ \n\t\r]/g, '')

function refusal(message: string, hint: string): WhetstoneError {
  return new WhetstoneError('bad_request', message, hint)
}

/** Datasets often describe parameters in something near JSON Schema, with types such as `str`. Any object then passes. */
function readParameters(parameters: JsonSchema): ReadSchema {
  try {
    return readRules({ ...parameters, type: 'object' })
  } catch (error) {
    if (!(error instanceof WhetstoneError)) throw error
    return { ...readRules({ type: 'object' }), unenforced: ['parameters'] }
  }
}

const hasKeyword = (schema: JsonSchema, keyword: string) =>
  new RegExp(`"${keyword}":["\\d]`).test(JSON.stringify(schema))

interface Callable {
  name: string
  /** The text of a call up to its arguments. */
  opening: string
  /** The same without white space, which models vary, and with any `bracket` that is needed to end the name. */
  compact: string
  bracket: string
  rule: Rule
}

export class ToolCalls {
  readonly unenforced: string[] = []
  /** Whether the reply must make a call. */
  readonly isRequired: boolean
  private readonly callable: Callable[]
  private readonly allowsSeveral: boolean
  private readonly parameters: Map<string, JsonSchema | undefined>

  constructor(
    offered: readonly Json[],
    private readonly shape: CallShape,
    { tool_choice: choice, parallel_tool_calls }: Pick<CompletionRequest, 'tool_choice' | 'parallel_tool_calls'>,
  ) {
    if (offered.length > MAX_TOOLS) throw refusal(`There are more than ${MAX_TOOLS} tools.`, 'Offer fewer.')
    const tools = offered.map((each, index) => {
      const tool = Tool.safeParse(each).data
      if (tool) return tool.function
      throw refusal(`Tool ${index + 1} is not a function with a name.`, "Write each tool in OpenAI's form.")
    })
    const chosen = typeof choice === 'object' ? tools.filter(({ name }) => name === choice.name) : tools
    if (chosen.length === 0) {
      const missing = typeof choice === 'object' ? `the tool "${choice.name}", which is not` : 'a tool, but none is'
      throw refusal(`The reply must call ${missing} offered.`, 'Offer it, or let the model choose.')
    }
    this.isRequired = choice !== 'auto'
    this.allowsSeveral = parallel_tool_calls && typeof choice !== 'object' && !shape.isSingle
    this.parameters = new Map(chosen.map(({ name, parameters }) => [name, parameters]))
    this.callable = chosen.flatMap(({ name, parameters = { properties: {} } }) => {
      const { rule, unenforced } = readParameters(parameters)
      const free = shape.notation ? STRING_KEYWORDS.filter((keyword) => hasKeyword(parameters, keyword)) : []
      this.unenforced.push(...[...new Set([...unenforced, ...free])].map((keyword) => `${keyword} of ${name}`))
      return headsOf(shape).map(({ before, between }) => {
        const [opening, bracket] = [before + name + between, between === '' ? bracketOf(shape) : '']
        return { name, opening, compact: withoutSpace(opening) + bracket, bracket, rule }
      })
    })
  }

  /** One call or more, and the end of the reply. */
  calls(): State {
    return either(
      this.callable.map(({ opening, rule }) => literal(bytesOf(opening.trimEnd()), this.fromArguments(rule))),
    )
  }

  /** Any text. Once it holds the opening of a call to one of the tools, the rest of that call must be valid. */
  textOrCalls(): State {
    const openings = this.callable.map(({ compact, ...rest }) => ({ bytes: bytesOf(compact), ...rest }))
    const longest = Math.max(...openings.map(({ bytes }) => bytes.length))
    const text = (tail: Bytes): State => ({
      next: (byte) => {
        const longer = isSpace(byte) ? tail : (tail + byte).slice(-longest)
        const opened = openings.find(({ bytes }) => longer.endsWith(bytes))
        return opened ? after(this.fromArguments(opened.rule), opened.bracket) : text(longer)
      },
      closing: () => '',
    })
    return text('')
  }

  private fromArguments(rule: Rule): State {
    const { notation, joiner, between } = this.shape
    // The shortest ending makes no further call. Asking a further call for its own ending would never return.
    const next = this.allowsSeveral && !joiner ? { ...lazy(() => this.calls()), closing: () => '' } : END
    const last = [...withoutSpace(bytesOf(this.shape.after))].reduceRight(
      (then, byte) => space(SPACE, literal(byte, then)),
      space(SPACE, next),
    )
    const joined = () =>
      either(this.callable.map(({ name, rule }) => literal(bytesOf(name + between), this.fromArguments(rule))))
    const ending =
      this.allowsSeveral && joiner
        ? { ...lazy(() => either([last, literal(joiner, space(SPACE, lazy(joined)))])), closing: () => last.closing() }
        : last
    return space(SPACE, notation ? new ArgumentGrammar(notation).arguments(rule, ending) : jsonValue(rule, ending))
  }

  /** Finds where the first call starts in `text`, or else where one may yet start, given more text. */
  find(text: string): { at: number; isCertain: boolean } {
    const places = Array.from(text.matchAll(/[^ \n\t\r]/g), ({ index }) => index)
    const written = withoutSpace(text)
    for (const [start, at] of places.entries()) {
      if (this.callable.some(({ compact }) => written.startsWith(compact, start))) return { at, isCertain: true }
    }
    const start = places.findIndex((_, start) =>
      this.callable.some(({ compact }) => compact.startsWith(written.slice(start))),
    )
    return { at: places[start] ?? text.length, isCertain: false }
  }

  /** Parses the calls in `text`, which starts with one. A last call that was cut off is left out. */
  parse(text: string): ToolCall[] {
    return readCalls(text, this.shape, this.parameters)
  }
}

const leading = (markup: string) => new RegExp(`^\\s*${ignoringWhitespace(markup)}`)
const without = (markup: string, text: string) => text.replace(leading(markup), '')

/** Parses the calls that `text` starts with. If `tools` is given, a call must be to one of them. */
function readCalls(text: string, shape: CallShape, tools?: Map<string, JsonSchema | undefined>): ToolCall[] {
  const { notation, joiner, before } = shape
  const names = tools && [...tools.keys()].map(escapeRegExp).join('|')
  const head = new RegExp(`^\\s*${headPattern(shape, names).source}`)
  const calls: ToolCall[] = []
  for (let rest = text; ;) {
    const found = head.exec(rest)
    if (!found) return calls
    const name = nameIn(found)
    const [values, following] = readArguments(rest.slice(found[0].length), notation, tools?.get(name)) ?? []
    const call = values && ToolCall.safeParse({ name, arguments: values }).data
    if (!call) return calls
    calls.push(call)
    rest =
      joiner && leading(joiner).test(following!)
        ? before + without(joiner, following!)
        : without(shape.after, following!)
  }
}

/** Takes the calls out of a finished answer whose prompt offered no tools. They are known by their syntax alone. */
export function splitUnlistedCalls(answer: string, shape: CallShape): { text: string; calls: ToolCall[] } {
  const start = answer.search(headPattern(shape))
  const calls = start < 0 ? [] : readCalls(answer.slice(start), shape)
  return { text: calls.length > 0 ? answer.slice(0, start).trimEnd() : answer, calls }
}
