/**
 * Parses a reply as an agent's action, or says why it is invalid. A malformed reply is never repaired or guessed at.
 */
import { type ResetResult, type Tool, ToolCall } from '../contract/agent'
import type { Action } from '../contract/workers/sampler'
import { parseJson } from '../formats/json'
import { schemaViolation } from '../formats/json-schema'
import { escapeRegExp } from '../formats/regexp'
import { attempt, RowProblem } from '../formats/row-problem'
import { readArguments } from '../tokenization/calls/read-arguments'
import { type CallShape, headsOf } from '../tokenization/calls/syntax'

type ParsedAction = Pick<Action, 'call' | 'fault'>

/** A regular expression that matches `text` with any whitespace between its characters. */
export const ignoringWhitespace = (text: string) => [...text.replace(/\s/g, '')].map(escapeRegExp).join('\\s*')

/** The bracket that a call's arguments start with. It is empty if they have none. */
export const bracketOf = ({ notation }: CallShape) => notation?.brackets[0] ?? '{'

/** Matches any head of a call, up to its arguments. The one group that has matched holds the tool's name. */
export function headPattern(shape: CallShape, name = '[^"\\s{}]+?'): RegExp {
  const heads = headsOf(shape).map(
    ({ before, between }) => `${ignoringWhitespace(before)}\\s*(${name})\\s*${ignoringWhitespace(between)}`,
  )
  return new RegExp(`(?:${heads.join('|')})\\s*(?=${escapeRegExp(bracketOf(shape))})`)
}

export const nameIn = (head: RegExpExecArray) => head.slice(1).find(Boolean)!

function parseCall(text: string, tools: readonly Tool[], shape: CallShape): ParsedAction {
  const { before, between, after, notation } = shape
  const names = tools.map((tool) => tool.function.name)
  const found = headPattern(shape, before === '' ? names.map(escapeRegExp).join('|') : undefined).exec(text)
  const markers = headsOf(shape).map((head) => head.before.split(/[\s{]/)[0])
  const looksLikeCall = markers.some((marker) => (marker ? text.includes(marker) : text.startsWith('{')))
  if (!found && !looksLikeCall) return { call: null, fault: null }

  const name = found && nameIn(found)
  const tool = tools.find((offered) => offered.function.name === name)
  const written = found && text.slice(found.index + found[0].length)
  const [values, rest = ''] = (written && readArguments(written, notation, tool?.function.parameters)) || []
  const call = ToolCall.safeParse({ name, arguments: values }).data
  if (!call || !values || !new RegExp(`^\\s*${ignoringWhitespace(after)}\\s*$`).test(rest)) {
    const form = `${before}NAME${between}${(notation?.brackets ?? ['{', '}']).join('...')}${after}`
    return { call: null, fault: `Make one call, as ${form}, with nothing after it.` }
  }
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
