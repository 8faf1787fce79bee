/** The grammar of a reply's tool calls in the model's own syntax, and how to find and parse them. */
import { type JsonSchema, Tool, ToolCall } from '../../contract/agent'
import { WhetstoneError } from '../../contract/errors'
import type { CompletionRequest } from '../../contract/workers/completer'
import { jsonValue } from '../../formats/grammar/json'
import type { Rule } from '../../formats/grammar/rules'
import { readRules, type ReadSchema } from '../../formats/grammar/schema'
import {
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
import type { CallShape } from '../../tokenization/tool-format'
import { ignoringWhitespace, leadingObject } from '../parse-action'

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

interface Callable {
  name: string
  /** The text of a call up to its arguments, and the same without white space, which models vary. */
  opening: string
  compact: string
  rule: Rule
}

export class ToolCalls {
  readonly unenforced: string[] = []
  /** Whether the reply must make a call. */
  readonly isRequired: boolean
  private readonly callable: Callable[]
  private readonly allowsSeveral: boolean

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
    this.allowsSeveral = parallel_tool_calls && typeof choice !== 'object'
    this.callable = chosen.map(({ name, parameters = { properties: {} } }) => {
      const { rule, unenforced } = readParameters(parameters)
      this.unenforced.push(...unenforced.map((keyword) => `${keyword} of ${name}`))
      const opening = shape.before + name + shape.between
      return { name, opening, compact: withoutSpace(opening), rule }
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
    const openings = this.callable.map(({ compact, rule }) => ({ bytes: bytesOf(compact), rule }))
    const longest = Math.max(...openings.map(({ bytes }) => bytes.length))
    const text = (tail: Bytes): State => ({
      next: (byte) => {
        const longer = isSpace(byte) ? tail : (tail + byte).slice(-longest)
        const opened = openings.find(({ bytes }) => longer.endsWith(bytes))
        return opened ? this.fromArguments(opened.rule) : text(longer)
      },
      closing: () => '',
    })
    return text('')
  }

  private fromArguments(rule: Rule): State {
    // The shortest ending makes no further call. Asking a further call for its own ending would never return.
    const next = this.allowsSeveral ? { ...lazy(() => this.calls()), closing: () => '' } : END
    const ending = [...withoutSpace(bytesOf(this.shape.after))].reduceRight(
      (then, byte) => space(SPACE, literal(byte, then)),
      space(SPACE, next),
    )
    return space(SPACE, jsonValue(rule, ending))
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
    const calls: ToolCall[] = []
    for (let rest = text; ;) {
      const heads = this.callable.map(({ opening }) => new RegExp(`^\\s*${ignoringWhitespace(opening)}`).exec(rest))
      const index = heads.findIndex(Boolean)
      const [values, following] = (index >= 0 && leadingObject(rest.slice(heads[index]![0].length))) || []
      if (following === undefined) return calls
      calls.push(ToolCall.parse({ name: this.callable[index]!.name, arguments: values }))
      rest = following.replace(new RegExp(`^\\s*${ignoringWhitespace(this.shape.after)}`), '')
    }
  }
}

/** Takes the calls out of a finished answer whose prompt offered no tools. They are known by their syntax alone. */
export function splitUnlistedCalls(answer: string, shape: CallShape): { text: string; calls: ToolCall[] } {
  const [before, between] = [shape.before, shape.between].map(ignoringWhitespace)
  const heads = [...answer.matchAll(new RegExp(String.raw`${before}\s*([^"\s{}]+?)\s*${between}\s*\{`, 'g'))]
  if (!heads[0]) return { text: answer, calls: [] }
  const named = heads.slice(0, MAX_TOOLS).map(([, name]) => ({ name: name! }))
  const tools = new ToolCalls(named, shape, { tool_choice: 'auto', parallel_tool_calls: true })
  const calls = tools.parse(answer.slice(heads[0].index))
  return { text: calls.length > 0 ? answer.slice(0, heads[0].index).trimEnd() : answer, calls }
}
