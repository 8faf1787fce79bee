import type { Message } from '../../src-main/contract/dataset'
import type { AnsweredRow } from '../../src-main/metrics/task/metric'

type Said = string | Message

const message = (said: Said): Message => (typeof said === 'string' ? { role: 'assistant', content: said } : said)

/** Rows to score, from pairs of an answer and a reply. */
export const answered = (pairs: (readonly [Said, Said])[]): AnsweredRow[] =>
  pairs.map(([answer, reply]) => ({ answer: message(answer), reply: message(reply) }))

/** A reply that only calls tools, each given as its name and its arguments. */
export const calling = (...calls: [string, string | Record<string, string | number>][]): Message => ({
  role: 'assistant',
  content: '',
  tool_calls: calls.map(([name, given], id) => ({ id, type: 'function', function: { name, arguments: given } })),
})
