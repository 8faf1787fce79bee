/** The grammar of a whole reply: any reasoning, and then an answer under its constraint, or tool calls. */
import type { CompletionRequest, Constraint } from '../../contract/workers/completer'
import { copyingFrom } from '../../formats/grammar/copy'
import { jsonValue } from '../../formats/grammar/json'
import { readRules } from '../../formats/grammar/schema'
import { type Bytes, bytesOf, either, END, literal, oneOf, space, type State } from '../../formats/grammar/state'
import { THINK_TAGS } from '../../tokenization/reasoning'
import type { ToolCalls } from './tool-calls'

const [OPEN, CLOSE] = THINK_TAGS
/** The most white space around an answer. */
const SPACE = 4

/** Whether a reply starts inside a block of reasoning, may open one, or has none. */
export type Reasoning = 'opened' | 'possible' | 'none'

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
function restOfReasoning(then: State, tail: Bytes = ''): State {
  if (tail === CLOSE) return then
  return {
    next: (byte) => restOfReasoning(then, (tail + byte).slice(-CLOSE.length)),
    closing: () => CLOSE + then.closing(),
  }
}

export function replyGrammar(
  { constraint, prompt }: Pick<CompletionRequest, 'constraint' | 'prompt'>,
  tools: ToolCalls | undefined,
  reasoning: Reasoning,
): ReplyGrammar {
  const question = 'text' in prompt ? prompt.text : prompt.messages.findLast(({ role }) => role === 'user')?.content
  const constrained = constraint && answerUnder(constraint, question ?? '')
  const unenforced = [...(constrained?.unenforced ?? []), ...(tools?.unenforced ?? [])]
  const choices = tools?.isRequired
    ? [tools.calls()]
    : constrained
      ? [constrained.start!, ...(tools ? [tools.calls()] : [])]
      : tools && [tools.textOrCalls()]
  if (!choices) return { start: undefined, unenforced }

  const answer = space(SPACE, either(choices))
  if (reasoning === 'none') return { start: answer, unenforced }
  if (reasoning === 'opened') return { start: restOfReasoning(answer), unenforced }
  return { start: space(SPACE, either([...choices, literal(OPEN, restOfReasoning(answer))])), unenforced }
}
