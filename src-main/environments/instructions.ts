import type { Message } from '../contract/dataset'

/** An environment's system message: the task's own system prompt, where it has one, and then the rules of play. */
export function instructed(rules: string, prompt: Message[]): Message {
  const own = prompt.filter(({ role }) => role === 'system').map(({ content }) => content)
  return { role: 'system', content: [...own, rules].join('\n\n') }
}
