import type { Message } from '../contract/dataset'
import { fromParts, partsOf } from '../contract/picture'

/** Builds an environment's system message: the task's own system prompt, if any, and then the environment's rules. */
export function systemMessage(rules: string, prompt: Message[]): Message {
  const own = prompt.filter(({ role }) => role === 'system').flatMap((message) => [...partsOf(message), '\n\n'])
  return { role: 'system', ...fromParts([...own, rules]) }
}
