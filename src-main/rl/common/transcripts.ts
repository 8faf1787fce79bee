/** Reads conversations and training rows back from stored episodes. */
import { isDeepStrictEqual } from 'node:util'
import type { ChatRow, Message, PairRow } from '../../contract/dataset'
import type { EpisodeRecord, TurnRecord } from '../../contract/episode-record'
import { distinctPictures, type Picture, picturesIn } from '../../contract/picture'
import type { TrainedTurn } from '../../contract/workers/trainer'

/** A turn's observation as a message. */
export function responseTo({ said, observation, pictures }: TurnRecord): Message {
  return { role: said.tool_calls ? 'tool' : 'user', content: observation ?? '', ...(pictures && { pictures }) }
}

/** Returns the conversation after a turn. An invalid action that was retried leaves no trace in it. */
export function conversationAfter(messages: Message[], turn: TurnRecord): Message[] {
  const { said, observation, replaced, valid } = turn
  if (replaced) return replaced
  if (observation === null) return valid ? [...messages, said] : messages
  return [...messages, said, responseTo(turn)]
}

/** The different pictures in the prompts of these episodes. No prompt has what the last turn brought. */
export function picturesSeen(episodes: readonly EpisodeRecord[]): Picture[] {
  const messages = episodes.flatMap(({ opening, turns }) => [
    ...(turns.length > 0 ? opening!.messages : []),
    ...turns.slice(0, -1).flatMap((turn) => turn.replaced ?? responseTo(turn)),
  ])
  return distinctPictures(picturesIn(messages))
}

/**
 * Returns the turns to train on. A turn that was sampled with a hint is trained on the prompt without it, so the
 * sampler's log-probabilities do not apply and are left out.
 */
export function trainedTurns({ turns }: EpisodeRecord): TrainedTurn[] {
  return turns.map(({ prompt, unhinted, tokens, log_probabilities, valid, reward }) => ({
    prompt: unhinted ?? prompt,
    tokens,
    sampled: unhinted ? null : log_probabilities,
    valid,
    reward,
  }))
}

/** Each valid action with the conversation before it, as if no action had been invalid. */
function decisions({ opening, turns }: EpisodeRecord): { prompt: Message[]; said: Message }[] {
  let messages = opening!.messages
  return turns
    .filter(({ valid }) => valid)
    .map((turn) => {
      const prompt = messages
      messages = conversationAfter(messages, turn)
      return { prompt, said: turn.said }
    })
}

const toolsOf = ({ opening }: EpisodeRecord) =>
  opening!.tools?.length ? { tools: opening!.tools as ChatRow['tools'] } : {}

/** Converts an episode to chat rows for SFT. There is one row, unless the environment replaced the conversation. */
export function asChats(episode: EpisodeRecord): ChatRow[] {
  const chats: Message[][] = []
  for (const { prompt, said } of decisions(episode)) {
    const earlier = chats.at(-1)
    if (earlier && isDeepStrictEqual(prompt.slice(0, earlier.length), earlier)) chats.pop()
    chats.push([...prompt, said])
  }
  return chats.map((messages) => ({ messages, ...toolsOf(episode) }))
}

/** Returns a preference row for the first turn at which two episodes had the same prompt and took different actions. */
export function asPair(better: EpisodeRecord, worse: EpisodeRecord): PairRow | undefined {
  const others = decisions(worse)
  for (const [index, { prompt, said }] of decisions(better).entries()) {
    const other = others[index]
    if (!other || !isDeepStrictEqual(prompt, other.prompt)) return undefined
    if (!isDeepStrictEqual(said, other.said))
      return { prompt, chosen: [said], rejected: [other.said], ...toolsOf(better) }
  }
  return undefined
}
