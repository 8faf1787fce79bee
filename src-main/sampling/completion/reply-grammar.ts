/** The grammar of a whole reply: any reasoning, and then an answer under its constraint, or tool calls. */
import type { CompletionRequest, Constraint } from '../../contract/workers/completer'
import { copyingFrom } from '../../formats/grammar/copy'
import { jsonValue } from '../../formats/grammar/json'
import { readRules } from '../../formats/grammar/schema'
import { type Bytes, bytesOf, either, END, literal, oneOf, space, type State } from '../../formats/grammar/state'
import type { ReasoningSyntax } from '../../tokenization/reasoning'
import type { ToolCalls } from './tool-calls'

/** The most white space around an answer. */
const SPACE = 4

/** How a reply marks its reasoning, and whether it starts inside a block of it, may open one, or has none. */
export interface Framing {
  syntax: ReasoningSyntax
  start: 'opened' | 'possible' | 'none'
}

export interface ReplyGrammar {
  /** It is undefined if any text will do. */
  start: State | undefined
  unenforced: string[]
}

function answerUnder(constraint: Constraint, question: string): ReplyGrammar {
  if (constraint.type === 'labels') {
    const labels = new Set(constraint.labels.map((label) => bytesOf(label.trim())))
    return { start: oneOf([...labels], END), unenforced: [] }
  }
  const { rule, unenforced } = readRules(constraint.type === 'schema' ? constraint.schema : { type: 'object' })
  const json = jsonValue(rule, space(SPACE, END))
  if (constraint.type === 'json' || !constraint.copied) return { start: json, unenforced }
  return { start: copyingFrom(question, constraint.copied, json), unenforced }
}

/** Any text up to the tag that closes a block of reasoning. `tail` is the end of the text so far. */
function restOfReasoning(close: Bytes, then: State, tail: Bytes = ''): State {
  if (tail === close) return then
  return {
    next: (byte) => restOfReasoning(close, then, (tail + byte).slice(-close.length)),
    closing: () => close + then.closing(),
  }
}

const ANY_TEXT: State = { next: () => ANY_TEXT, closing: () => '' }

export function replyGrammar(
  { constraint, prompt }: Pick<CompletionRequest, 'constraint' | 'prompt'>,
  tools: ToolCalls | undefined,
  { syntax: { open, close, header }, start }: Framing,
): ReplyGrammar {
  const question = 'text' in prompt ? prompt.text : prompt.messages.findLast(({ role }) => role === 'user')?.content
  const constrained = constraint && answerUnder(constraint, question ?? '')
  const unenforced = [...(constrained?.unenforced ?? []), ...(tools?.unenforced ?? [])]
  if (!tools && !constrained) return { start: undefined, unenforced }

  // Where an answer has a header, no call can follow its text.
  const words = constrained ? space(header ? SPACE : 0, constrained.start!) : header ? ANY_TEXT : undefined
  const choices = tools?.isRequired
    ? [tools.calls()]
    : words
      ? [literal(header, words), ...(tools ? [tools.calls()] : [])]
      : [tools!.textOrCalls()]
  const answer = space(SPACE, either(choices))
  if (start === 'none') return { start: answer, unenforced }
  if (start === 'opened') return { start: restOfReasoning(close, answer), unenforced }
  return { start: space(SPACE, either([...choices, literal(open, restOfReasoning(close, answer))])), unenforced }
}
