/** Has a model write tasks for MCP tools. Each draft's tool calls are executed, and a draft that fails is discarded. */
import { z } from 'zod'
import { type ServedTool, ToolCall } from '../../contract/agent'
import type { TaskRow } from '../../contract/dataset'
import { WhetstoneError } from '../../contract/errors'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Recipe } from '../../contract/recipe'
import type { JudgeRequest } from '../../contract/workers/environment'
import { mentions } from '../../metrics/answers'
import { approvedServers } from '../../rl/host/consent'
import { EnvironmentProcess, startingProgress } from '../../rl/host/environment-process'
import { type JudgeModel, openJudgeModel } from '../../rl/host/judge-model'
import type { Context } from '../../runtime/context'
import { SolutionPlayer } from './warm-start'

const TRIES_PER_TASK = 3
/**
 * How many earlier drafts the model is shown, and how much of each tool result. They give it real values to use, and
 * keep it from repeating itself.
 */
const SHOWN = { drafts: 4, characters: 300 }

const Draft = z.object({ request: z.string().trim().min(1), calls: z.array(ToolCall).min(1).max(4) })
const Answer = z.object({ answer: z.string().trim().min(1) })

const object = (properties: JudgeRequest['schema']) => ({
  type: 'object',
  properties,
  required: Object.keys(properties),
})
const questionFor = (instructions: string, facts: object, schema: JudgeRequest['schema']): JudgeRequest => ({
  messages: [
    { role: 'system', content: instructions },
    { role: 'user', content: JSON.stringify(facts) },
  ],
  schema,
})

function draftQuestion(tools: ServedTool[], focus: string, earlier: object[]): JudgeRequest {
  const call = { anyOf: tools.map(({ name, parameters }) => object({ name: { const: name }, arguments: parameters })) }
  return questionFor(
    `Write a new request that a person might make of an assistant with these tools, and the calls that meet it, in order. Use ${focus}. Reply as {"request": ..., "calls": [{"name": ..., "arguments": {...}}]}.`,
    { tools: tools.map(({ name, description, parameters }) => ({ name, description, parameters })), earlier },
    object({ request: { type: 'string' }, calls: { type: 'array', items: call } }),
  )
}

/** Asks the model for the answer to a request, and returns it only if it appears in one of the tool results. */
async function answerFrom(
  author: JudgeModel,
  request: string,
  results: string[],
  signal: AbortSignal,
): Promise<string | undefined> {
  const instructions = 'Give the shortest answer to the request, copied from the results. Reply as {"answer": ...}.'
  const question = questionFor(instructions, { request, results }, object({ answer: { type: 'string' } }))
  const answer = Answer.safeParse(await author.ask(question, { signal })).data?.answer
  return answer !== undefined && results.some((result) => mentions(result, answer)) ? answer : undefined
}

export async function draftTasks(
  context: Context,
  recipe: Recipe,
  { author: name, author_model, count }: { author: string; author_model?: string | undefined; count: number },
  { signal, report }: CallContext<Progress>,
): Promise<{ tasks: TaskRow[]; discarded: number }> {
  const unjudged = { ...recipe, judge: undefined }
  await approvedServers(context, { ...unjudged, author: name })
  report(startingProgress(recipe))
  await using environment = await EnvironmentProcess.open(context, unjudged, signal)
  const tools = environment.traits.tools.filter(({ name, read_only }) => recipe.tools?.includes(name) ?? read_only)
  if (tools.length === 0) throw new WhetstoneError('bad_recipe', 'No tool is switched on.', 'Name some in `tools`.')
  await using author = await openJudgeModel(context, name, author_model, signal)

  const player = new SolutionPlayer(environment)
  const tasks = new Map<string, TaskRow>()
  const earlier: object[] = []
  let tries = 0
  for (; tasks.size < count && tries < TRIES_PER_TASK * count && !player.isDown; tries++) {
    report({ label: 'Drafting tasks', done: tasks.size, total: count, unit: 'rows' })
    const question = draftQuestion(tools, tools[tries % tools.length]!.name, earlier.slice(-SHOWN.drafts))
    // On a failure, return the tasks drafted so far, if any. The user's next request will report the error.
    const reply = await author.ask(question, { signal, variation: recipe.seed + tries }).catch((error: unknown) => {
      if (tasks.size === 0 || signal.aborted) throw error
    })
    if (reply === undefined) break
    const draft = Draft.safeParse(reply).data
    if (!draft || tasks.has(draft.request)) continue

    const task: TaskRow = { prompt: [{ role: 'user', content: draft.request }], calls: draft.calls }
    const episode = await player.play(task, signal)
    const results = episode?.turns.flatMap(({ observation }) => observation?.slice(0, SHOWN.characters) ?? []) ?? []
    earlier.push({ ...draft, results })
    if (!episode?.reward) continue
    const answer = await answerFrom(author, draft.request, results, signal)
    tasks.set(draft.request, answer === undefined ? task : { ...task, answer })
  }
  if (tasks.size > 0) return { tasks: [...tasks.values()], discarded: tries - tasks.size }
  player.checkEnvironment()
  throw new WhetstoneError(
    'no_usable_rows',
    `None of the ${tries} drafts had calls that worked.${player.fault}`,
    player.fault
      ? 'Mend the server if it is at fault, or else draft with another model.'
      : 'Choose a stronger model to draft with.',
  )
}
