/** An agent calls the tools of MCP servers until it answers in words. Then its task's expectations are checked. */
import { closest } from 'fastest-levenshtein'
import { type ServedTool, ToolCall } from '../../contract/agent'
import type { TaskRow } from '../../contract/dataset'
import { WhetstoneError } from '../../contract/errors'
import type { EnvironmentSettings } from '../../contract/workers/environment'
import { RowProblem } from '../../formats/row-problem'
import type { Environment, OpenProvider } from '../environment'
import { columnsOf, problemOf } from '../task-columns'
import { callProblem, incompleteCall } from './call-check'
import { Connection } from './connection'
import { checkConfined, checkFolder, openOnCopy } from './folder-copy'
import { observationOf, withinLimit } from './observation'
import { type Exchange, Expectations, needsJudge, unmetExpectation } from './rewards'
import { resettingSessions, type Session, sessionPerEpisode, type Sessions, sharedSession } from './sessions'

const BLIND_JUDGE = 'The judge is sent only text. It is told where each picture stood, and does not see it.'
/** The limit on parallel episodes with `mcp_folder`, where each episode has its own server processes. */
const MAX_PARALLEL_COPIES = 8

/** Returns the tools that the agent may call: those that the recipe names, or by default the read-only ones. */
function enabledTools(served: ServedTool[], { tools: chosen, mcp_reset }: EnvironmentSettings): ServedTool[] {
  const names = served.map(({ name }) => name)
  const unknown = [...(chosen ?? []), ...(mcp_reset ? [mcp_reset] : [])].find((name) => !names.includes(name))
  if (unknown !== undefined) {
    const hint = names.length > 0 ? `Did you mean "${closest(unknown, names)}"?` : 'They offer no tools at all.'
    throw new WhetstoneError('bad_recipe', `No server has a tool "${unknown}".`, hint)
  }
  return served.filter(({ name, read_only }) => chosen?.includes(name) ?? (read_only && name !== mcp_reset))
}

export const openProvider: OpenProvider = async (settings, judge) => {
  const { servers, tool_seconds, mcp_folder, mcp_reset, scratch, sees } = settings
  if (mcp_folder) await checkFolder(mcp_folder)
  const open = () =>
    mcp_folder ? openOnCopy(servers, tool_seconds, mcp_folder, scratch) : Connection.open(servers, tool_seconds)
  const first = await open()
  const served = first.tools
  const enabled = enabledTools(served, settings)
  const enabledNames = enabled.map(({ name }) => name)
  const tools = enabled.map(({ name, description, parameters }) => ({ name, description, parameters }))

  /** Chooses how episodes are isolated from one another, and how many may run at once. */
  function chooseIsolation(): { sessions: Sessions; parallel: number | null; warnings?: string[] } {
    const writers = enabled.filter(({ read_only }) => !read_only)
    if (writers.length === 0 && !mcp_reset) return { sessions: sharedSession(first, open), parallel: null }
    const sessions = mcp_reset ? resettingSessions(first, open, mcp_reset) : sessionPerEpisode(first, open)
    if (mcp_folder) {
      const warnings = [...new Set(writers.map(({ server }) => server))].flatMap((name) =>
        checkConfined(name, servers[name]!, mcp_folder),
      )
      return { sessions, warnings, parallel: warnings.length === 0 ? MAX_PARALLEL_COPIES : 1 }
    }
    const warning = `What ${writers.map(({ name }) => name).join(', ')} may change outside the server's own memory is not undone between episodes. Set \`mcp_folder\` or \`mcp_reset\`.`
    // Separate server processes may still share external state, so episodes run one at a time.
    return { sessions, parallel: 1, warnings: mcp_reset ? [] : [warning] }
  }
  const { sessions, parallel, warnings = [] } = chooseIsolation()

  function checkTask(task: TaskRow): void {
    const expected = columnsOf(task, Expectations)
    if (enabled.length === 0)
      throw new RowProblem('No tool is switched on. Only those marked read-only start on: name others in `tools`.')
    if (needsJudge(expected) && !settings.judge) {
      throw new RowProblem(
        `It has ${expected.criteria ? '"criteria"' : 'no "answer", "calls" or "check"'}, and there is no \`judge\`.`,
      )
    }
    const { calls = [], check } = expected
    const checkable = served.filter((tool) => tool.read_only || enabled.includes(tool)).map(({ name }) => name)
    const problem =
      calls.map((call) => callProblem(call, served, enabledNames)).find(Boolean) ??
      (check && (callProblem(check, served, checkable) ?? incompleteCall(check, served)))
    if (problem) throw new RowProblem(problem)
  }

  function create(): Environment {
    let episode: { task: TaskRow; expected: Expectations; exchanges: Exchange[]; session: Session } | undefined
    return {
      async reset(task) {
        episode = { task, expected: columnsOf(task, Expectations), exchanges: [], session: await sessions.acquire() }
        return { messages: task.prompt, tools }
      },
      async step(action, { isCall }) {
        if (!isCall) {
          const reason = await unmetExpectation({ ...episode!, reply: action }, settings.judge ? judge : undefined)
          const success = Number(reason === undefined)
          return { reward: success, success, done: true, reason }
        }
        const call = ToolCall.parse(JSON.parse(action))
        const result = enabledNames.includes(call.name)
          ? await episode!.session.call(call)
          : { text: `There is no tool ${call.name}.`, isError: true }
        episode!.exchanges.push({ ...call, text: withinLimit([result.text]).join(''), isError: result.isError })
        return { ...(await observationOf(result, sees)), reward: 0, success: 0, done: false }
      },
      solution() {
        const { calls, answer = 'Done.' } = episode!.expected
        return calls
          ? [
              ...calls.map((call) => ({ action: JSON.stringify(call), isCall: true })),
              { action: answer, isCall: false },
            ]
          : []
      },
      close: () => episode?.session.close(),
    }
  }

  return {
    parallel,
    warnings: sees && settings.judge ? [...warnings, BLIND_JUDGE] : warnings,
    tools: served,
    create,
    unfit: (task) => problemOf(() => checkTask(task)),
    close: () => sessions.close(),
  }
}
