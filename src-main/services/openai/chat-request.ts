/** Reads a request to `/v1/chat/completions`, and fills in what a run's task implies. */
import { z } from 'zod'
import { JsonSchema } from '../../contract/agent'
import { isRawText } from '../../contract/methods'
import type { TaskSpec } from '../../contract/task'
import { type Constraint, MAX_TOP_LOGPROBS } from '../../contract/workers/completer'
import { withQuestion } from '../tasks/picture-prompts'
import type { Job } from './completers'
import { samplingOf } from './endpoint'
import { invalidValue, quoted } from './errors'
import { commonFields, fields, onlyNeutral, unsupported, unusedFields } from './fields'
import { sentPictures, toMessages, WireMessage } from './messages'
import type { Received } from './pictures'
import { unenforcedIn } from './schemas'
import type { ServedModel } from './served-model'

const MAX_TOOLS = 128

const functionType = z.literal('function', 'Only the type "function" is supported')
const described = { description: z.string().optional(), strict: z.boolean().optional() }

const Tool = fields({
  type: functionType,
  function: fields({
    name: z.string().regex(/^[\w.-]{1,128}$/, 'A name has up to 128 letters, digits, dots, dashes and underscores'),
    ...described,
    parameters: JsonSchema.optional(),
  }),
})
const NamedTool = z.strictObject({ type: functionType, function: z.strictObject({ name: z.string() }) })

const ToolChoice = z.union(
  [z.enum(['auto', 'none', 'required']), NamedTool],
  'Give "auto", "none", "required", or {"type": "function", "function": {"name": ...}}',
)

const ResponseFormat = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('text') }),
  z.strictObject({ type: z.literal('json_object') }),
  z.strictObject({
    type: z.literal('json_schema'),
    json_schema: fields({ name: z.string().optional(), ...described, schema: JsonSchema }),
  }),
])

export const ChatRequest = fields({
  ...commonFields,
  messages: z.array(WireMessage).min(1),
  max_completion_tokens: commonFields.max_tokens,
  logprobs: z.boolean().default(false),
  top_logprobs: z.int().min(0).max(MAX_TOP_LOGPROBS).default(0),
  response_format: ResponseFormat.optional(),
  tools: z.array(Tool).max(MAX_TOOLS).default([]),
  tool_choice: ToolChoice.default('auto'),
  parallel_tool_calls: z.boolean().optional(),
  /** Whetstone's own field, which asks for the calibrated confidence of a label. */
  confidence: z.boolean().default(false),
  functions: unsupported('Use "tools".', []),
  function_call: unsupported('Use "tool_choice".', 'none'),
  modalities: onlyNeutral(['text']),
  service_tier: onlyNeutral('auto', 'default'),
  store: onlyNeutral(false),
  verbosity: onlyNeutral('medium'),
  audio: onlyNeutral(),
  moderation: onlyNeutral(),
  prediction: onlyNeutral(),
  prompt_cache_options: onlyNeutral(),
  prompt_cache_retention: onlyNeutral('in_memory'),
  reasoning_effort: onlyNeutral(),
  web_search_options: onlyNeutral(),
})
export type ChatRequest = z.output<typeof ChatRequest>

export function unusedChatFields(request: ChatRequest): string[] {
  const unused = request.tools.flatMap(({ function: { parameters = {}, strict } }, index) =>
    unenforcedIn(`tools[${index}].function.parameters`, parameters, strict),
  )
  if (request.response_format?.type === 'json_schema') {
    const { schema, strict, description } = request.response_format.json_schema
    unused.push(...unenforcedIn('response_format.json_schema.schema', schema, strict))
    // The model is never shown the schema, nor what is said about it.
    if (description) unused.push('response_format.json_schema.description')
  }
  for (const { param, detail } of sentPictures(request.messages)) if (detail !== 'auto') unused.push(`${param}.detail`)
  return [...unusedFields(request), ...unused]
}

function promptOf(
  request: ChatRequest,
  { run, system: content, question }: ServedModel,
  pictures: Received,
): Job['prompt'] {
  const messages = withQuestion(toMessages(request.messages, pictures), question)
  if (isRawText(run?.recipe.method)) {
    if (request.tools.length > 0) throw invalidValue('tools', 'This run continues plain text, so it takes no "tools".')
    return { text: messages.map(({ content }) => content).join('') }
  }
  if (content && messages[0]!.role !== 'system') messages.unshift({ role: 'system', content })
  // `strict` is for the server, so the model is not shown it.
  const tools = request.tools.map(({ type, function: { strict: _, ...shown } }) => ({ type, function: shown }))
  return { messages, ...(tools.length > 0 && { tools }) }
}

function toolChoiceOf({ tools, tool_choice }: ChatRequest): Job['tool_choice'] {
  const names = tools.map((tool) => tool.function.name)
  const repeated = names.find((name, index) => names.indexOf(name) !== index)
  if (repeated) throw invalidValue('tools', `Two of the "tools" are named ${quoted(repeated)}.`)
  if (tool_choice === 'required' && names.length === 0)
    throw invalidValue('tool_choice', '"tool_choice" requires a call, but there are no "tools".')
  if (typeof tool_choice === 'string') return tool_choice
  const { name } = tool_choice.function
  if (names.includes(name)) return { name }
  throw invalidValue('tool_choice', `"tool_choice" names ${quoted(name)}, which is not among the "tools".`)
}

/** A request that gives a format or offers tools has said what it wants. Any other is held to the run's task. */
function constraintOf({ response_format: format, tools }: ChatRequest, task?: TaskSpec): Constraint | undefined {
  if (format?.type === 'json_schema') return { type: 'schema', schema: format.json_schema.schema }
  if (format?.type === 'json_object') return { type: 'json' }
  if (format || tools.length > 0) return undefined
  if (task?.kind === 'labels' && task.labels) return { type: 'labels', labels: task.labels.map(({ label }) => label) }
  return task?.schema && { type: 'schema', schema: task.schema, copied: task.copied }
}

function tokenLimitOf({ max_tokens, max_completion_tokens = max_tokens }: ChatRequest): number | undefined {
  if (max_tokens === undefined || max_tokens === max_completion_tokens) return max_completion_tokens
  throw invalidValue('max_tokens', '"max_tokens" and "max_completion_tokens" differ. Give only one of them.')
}

export function chatJobs(request: ChatRequest, served: ServedModel, pictures: Received = new Map()): Job[] {
  const { logprobs, top_logprobs, parallel_tool_calls, confidence } = request
  if (top_logprobs > 0 && !logprobs) throw invalidValue('top_logprobs', '"top_logprobs" needs "logprobs" to be true.')
  const job = {
    prompt: promptOf(request, served, pictures),
    max_tokens: tokenLimitOf(request),
    constraint: constraintOf(request, served.task),
    tool_choice: toolChoiceOf(request),
    parallel_tool_calls,
    logprobs: logprobs ? top_logprobs : undefined,
    confidence,
  }
  // A reply that is held to the run's own schema gets the room that it gets in scoring, and is closed when that ends.
  const isRunsSchema = job.constraint?.type === 'schema' && !request.response_format
  const room = isRunsSchema && !job.max_tokens && { max_tokens: served.task!.max_tokens, close_early: true }
  if (confidence && (job.constraint?.type !== 'labels' || request.temperature)) {
    const needs = 'a run on labels, with no "tools", no "response_format", and a "temperature" of 0'
    throw invalidValue('confidence', `"confidence" needs ${needs}.`)
  }
  // A task with one right answer was scored on the likeliest reply, which OpenAI's default of 1 would often miss.
  const hasRightAnswer = served.task !== undefined && served.task.kind !== 'text'
  return samplingOf(request, hasRightAnswer ? 0 : 1).map((sampling) => ({ ...job, ...room, ...sampling }))
}
