import type { Message } from '../contract/dataset'

/** Builds an environment's system message: the task's own system prompt, if any, and then the environment's rules. */
export function systemMessage(rules: string, prompt: Message[]): Message {
  const own = prompt.filter(({ role }) => role === 'system').map(({ content }) => content)
  return { role: 'system', content: [...own, rules].join('\n\n') }
}
