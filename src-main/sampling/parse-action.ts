/**
 * Parses a reply as an agent's action, or says why it is invalid. A malformed reply is never repaired or guessed at.
 */
import { type ResetResult, type Tool, ToolCall } from '../contract/agent'
import type { Action } from '../contract/workers/sampler'
import { type Json, parseJson } from '../formats/json'
import { schemaViolation } from '../formats/json-schema'
import { attempt, RowProblem } from '../formats/row-problem'
import { escapeRegExp } from '../tokenization/control-text'
import type { CallShape } from '../tokenization/tool-format'

type ParsedAction = Pick<Action, 'call' | 'fault'>

/** Parses the JSON object at the start of `text`, and returns it with the text that follows. */
export function leadingObject(text: string): [Json, string] | undefined {
  let depth = 0
  for (const { 0: mark, index } of text.matchAll(/"(?:[^"\\]|\\.)*"|[{}]/gs)) {
    if (mark === '{') depth++
    if (mark !== '}' || --depth > 0) continue
    const value = attempt(() => parseJson(text.slice(0, index + 1), 'It'))
    return value instanceof RowProblem ? undefined : [value, text.slice(index + 1)]
  }
  return undefined
}

/** A regular expression that matches `text` with any whitespace between its characters. */
export const ignoringWhitespace = (text: string) => [...text.replace(/\s/g, '')].map(escapeRegExp).join('\\s*')

function parseCall(text: string, tools: readonly Tool[], { before, between, after }: CallShape): ParsedAction {
  const names = tools.map((tool) => tool.function.name)
  const name = before === '' ? names.map(escapeRegExp).join('|') : '[^"\\s{}]+?'
  const head = new RegExp(`${ignoringWhitespace(before)}\\s*(${name})\\s*${ignoringWhitespace(between)}\\s*(?=\\{)`)
  const found = head.exec(text)
  const marker = before.split(/[\s{]/)[0]
  if (!found && !(marker ? text.includes(marker) : text.startsWith('{'))) return { call: null, fault: null }

  const [values, rest = ''] = (found && leadingObject(text.slice(found.index + found[0].length))) ?? []
  const call = ToolCall.safeParse({ name: found?.[1], arguments: values }).data
  if (!call || !values || !new RegExp(`^\\s*${ignoringWhitespace(after)}\\s*$`).test(rest)) {
    return { call: null, fault: `Make one call, as ${before}NAME${between}{...}${after}, with nothing after it.` }
  }
  const tool = tools.find((offered) => offered.function.name === call.name)
  if (!tool) return { call: null, fault: `There is no tool "${call.name}". The tools are ${names.join(', ')}.` }
  const fault = schemaViolation(call.arguments, tool.function.parameters ?? {}, 'arguments')
  return { call: fault === null ? call : null, fault }
}

/** `ended` is false if the reply was cut off. If there are neither tools nor a schema, every reply is valid. */
export function parseAction(
  text: string,
  ended: boolean,
  { tools, actionSchema }: Omit<ResetResult, 'messages'>,
  shape: CallShape,
): ParsedAction {
  if (!tools?.length && !actionSchema) return { call: null, fault: null }
  if (!ended) return { call: null, fault: 'The reply was too long, and was cut off.' }
  if (tools?.length) return text === '' ? { call: null, fault: 'The reply was empty.' } : parseCall(text, tools, shape)
  const value = attempt(() => parseJson(text, 'The reply'))
  return {
    call: null,
    fault: value instanceof RowProblem ? value.message : schemaViolation(value, actionSchema!, 'reply'),
  }
}
