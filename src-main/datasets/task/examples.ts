/** Divides a conversation into the prompt and the answer that it is scored on. */
import { type ChatRow, type Message, trainedReplies } from '../../contract/dataset'
import { picturesIn } from '../../contract/picture'
import type { TaskExample } from '../../contract/task'
import { extractReasoning } from '../../tokenization/reasoning'
import type { Place } from '../cells'
import { fingerprint } from '../held-out'

/**
 * The answer is the last trained reply. If any trained reply calls a tool, it is the last that does, since what follows
 * a call mostly repeats the tool's result.
 */
export function exampleOf({ messages, tools }: ChatRow, place: Place): TaskExample {
  const replies = trainedReplies(messages)
  const at = replies.findLast((index) => messages[index]!.tool_calls?.length) ?? replies.at(-1)!
  return { messages: messages.slice(0, at), ...(tools && { tools }), answer: extractReasoning(messages[at]!), place }
}

/** A fingerprint of an answer to the prompt whose key is `key`. */
export function answeredKey(key: number, { content, tool_calls }: Message): number {
  return fingerprint([{ tokens: JSON.stringify([key, content.trim(), tool_calls]) }])
}

/**
 * A fingerprint of a prompt and its pictures that ignores case, spacing and the punctuation of sentences. It leaves out `system`, the
 * recipe's system prompt, so that a text has the same key in every run.
 */
export function promptKey(messages: Message[], system?: string): number {
  const text = messages
    .filter(({ role, content }) => role !== 'system' || content !== system)
    .map(({ content }) => content)
    .join(' ')
  const plain = text.toLowerCase().replace(/(?:\s|[.,?!](?!\d))+/g, ' ')
  const pictures = picturesIn(messages).map(({ sha256 }) => ({ tokens: sha256 }))
  return fingerprint([{ tokens: plain.trim() || text }, ...pictures])
}
