import { randomInt } from 'node:crypto'
import type { z } from 'zod'
import type { ChatReply, ChatRequest } from '../../contract/chat'
import type { Message } from '../../contract/dataset'
import { WhetstoneError } from '../../contract/errors'
import type { CallContext } from '../../contract/protocol'
import { traitsOf } from '../../contract/run-kinds'
import { samplerFiles } from '../../contract/workers/trainer'
import { conversationAfter } from '../../rl/common/transcripts'
import type { Context } from '../../runtime/context'
import type { Target } from '../targets'
import { playStandalone } from './trials'

/**
 * Answers a chat message by playing it as one episode, on newly started MCP servers. The recipe's reset tool is not
 * called, since a chat must not reset the user's data.
 */
export async function replyWithTools(
  context: Context,
  { run, model, trained }: Target,
  { messages, temperature, max_tokens, seed = randomInt(2 ** 32 - 1) }: z.output<typeof ChatRequest>,
  { signal, report }: CallContext<{ text: string }>,
): Promise<ChatReply> {
  if (!run || !traitsOf(run.recipe).hasEpisodes || run.recipe.environment !== 'mcp') {
    throw new WhetstoneError('bad_request', 'Only a run on MCP servers has tools to chat with.', 'Chat without tools.')
  }
  const max_length = Math.max(run.recipe.max_length, 4 * max_tokens)
  const max_new_tokens = Math.min(max_tokens, model.context_length >> 2)
  const recipe = {
    ...run.recipe,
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
  try {
    const [episode] = await playStandalone(context, recipe, samplerFiles(model.path, trained), [request], {
      signal,
      report: () => {},
    })
    const { turns, status } = episode!
    const last = turns.at(-1)!
    const isText = !last.said.tool_calls
    const text = isText ? last.action : ''
    report({ text })
    return {
      text,
      stopped: status === 'finished',
      exchanges: turns.filter(({ said }) => said.tool_calls).reduce<Message[]>(conversationAfter, []),
    }
  } catch (error) {
    if (signal.aborted) return { text: '', stopped: false }
    throw error
  }
}
