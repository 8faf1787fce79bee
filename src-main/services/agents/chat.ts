import { randomInt } from 'node:crypto'
import type { z } from 'zod'
import type { ChatDelta, ChatReply, ChatRequest } from '../../contract/chat'
import type { Message } from '../../contract/dataset'
import { WhetstoneError } from '../../contract/errors'
import type { CallContext } from '../../contract/protocol'
import { traitsOf } from '../../contract/run-kinds'
import { templateSettingsOf } from '../../contract/template-settings'
import { samplerFiles } from '../../contract/workers/trainer'
import type { TurnWatcher } from '../../rl/common/episode-runner'
import { responseTo } from '../../rl/common/transcripts'
import { RolloutPool } from '../../rl/host/rollout-pool'
import type { Context } from '../../runtime/context'
import type { Target } from '../targets'

const UNANSWERED = 'No result came, but the call may have taken effect.'

/**
 * Answers a chat message by playing it as one episode, on newly started MCP servers. The recipe's reset tool is not
 * called, since a chat must not reset the user's data. Each call is reported as it is made, because it cannot be undone.
 */
export async function replyWithTools(
  context: Context,
  { run, model, trained }: Target,
  { messages, temperature, max_tokens, seed = randomInt(2 ** 32 - 1) }: z.output<typeof ChatRequest>,
  { signal, report }: CallContext<ChatDelta>,
): Promise<ChatReply> {
  if (!run || !traitsOf(run.recipe).hasEpisodes || run.recipe.environment !== 'mcp') {
    throw new WhetstoneError('bad_request', 'Only a run on MCP servers has tools to chat with.', 'Chat without tools.')
  }
  const max_length = Math.max(run.recipe.max_length, 4 * max_tokens)
  const max_new_tokens = Math.min(max_tokens, model.context_length >> 2)
  const recipe = {
    ...run.recipe,
    ...templateSettingsOf(run, model),
    temperature,
    seed: seed % 2 ** 32,
    max_new_tokens,
    max_length,
    sampler_weights: 'stored' as const,
    judge: undefined,
    mcp_reset: undefined,
    threads: undefined,
  }
  const request = { task: 1, round: 0, attempt: 0, content: { prompt: messages }, hint: undefined, draw: 'chat' }
  const files = samplerFiles(model.path, trained)

  const exchanges: Message[] = []
  function show(exchange: Message): void {
    exchanges.push(exchange)
    report({ text: '', exchange })
  }
  /** A chat template needs a result after each call, so a call that was cut short gets a stand-in. */
  function closeLastCall(): void {
    if (exchanges.at(-1)?.tool_calls) show({ role: 'tool', content: UNANSWERED })
  }
  const watcher: TurnWatcher = {
    onAction({ said }) {
      closeLastCall()
      if (said.tool_calls) show(said)
    },
    onResponse: (turn) => turn.said.tool_calls && show(responseTo(turn)),
  }

  try {
    await using pool = await RolloutPool.open(context, recipe, files.model, signal)
    const options = { adapter: files.adapter, temperature, watcher }
    const { turns, status, failure } = (await pool.collect([request], options, { signal, report: () => {} }))[0]!
    if (failure !== null) throw new WhetstoneError('environment_failed', failure, 'Mend that, and try again.')
    const last = turns.at(-1)!
    const text = last.said.tool_calls ? '' : last.action
    report({ text })
    return { text, stopped: status === 'finished', exchanges }
  } catch (error) {
    closeLastCall()
    if (signal.aborted) return { text: '', stopped: false, exchanges }
    throw error
  }
}
