/** Reads a reply as an action, and says what is wrong with one that is none. Nothing is ever mended or guessed. */
import { Ajv, type ValidateFunction } from 'ajv'
import { type JsonSchema, type Opening, type Tool, ToolCall } from '../contract/agent'
import type { Action } from '../contract/workers/sampler'
import { type Json, parseJson } from '../formats/json'
import { attempt, RowProblem } from '../formats/row-problem'
import { escapeRegExp } from '../tokenization/control-text'
import type { CallShape } from '../tokenization/tool-format'

type Reading = Pick<Action, 'call' | 'fault'>

const MAX_SCHEMAS = 256
const validators = new Map<string, ValidateFunction>()

/** A schema that Ajv cannot compile, as those of older drafts may be, is left to the environment to enforce. */
function compile({ $schema: _, ...schema }: JsonSchema): ValidateFunction {
  const ajv = new Ajv({
    strict: false,
    validateFormats: false,
    validateSchema: false,
    unicodeRegExp: JSON.stringify(schema).includes('\\\\p{'),
  })
  try {
    return ajv.compile(schema)
  } catch {
    return ajv.compile({})
  }
}

function validatorFor(schema: JsonSchema): ValidateFunction {
  const key = JSON.stringify(schema)
  if (validators.size > MAX_SCHEMAS) validators.clear()
  if (!validators.has(key)) validators.set(key, compile(schema))
  return validators.get(key)!
}

function misfit(value: Json, schema: JsonSchema, subject: string): string | null {
  const validate = validatorFor(schema)
  if (validate(value)) return null
  const { instancePath, message } = validate.errors![0]!
  return `${subject}${instancePath.replaceAll('/', '.')} ${message}.`
}

/** The JSON object that `text` starts with, and what follows it. */
function leadingObject(text: string): [Json, string] | undefined {
  let depth = 0
  for (const { 0: mark, index } of text.matchAll(/"(?:[^"\\]|\\.)*"|[{}]/gs)) {
    if (mark === '{') depth++
    if (mark !== '}' || --depth > 0) continue
    const value = attempt(() => parseJson(text.slice(0, index + 1), 'It'))
    return value instanceof RowProblem ? undefined : [value, text.slice(index + 1)]
  }
  return undefined
}

const loosely = (text: string) => [...text.replace(/\s/g, '')].map(escapeRegExp).join('\\s*')

function readCall(text: string, tools: readonly Tool[], { before, between, after }: CallShape): Reading {
  const names = tools.map((tool) => tool.function.name)
  const name = before === '' ? names.map(escapeRegExp).join('|') : '[^"\\s{}]+?'
  const head = new RegExp(`${loosely(before)}\\s*(${name})\\s*${loosely(between)}\\s*(?=\\{)`)
  const found = head.exec(text)
  const marker = before.split(/[\s{]/)[0]
  if (!found && !(marker ? text.includes(marker) : text.startsWith('{'))) return { call: null, fault: null }

  const [values, rest = ''] = (found && leadingObject(text.slice(found.index + found[0].length))) ?? []
  const call = ToolCall.safeParse({ name: found?.[1], arguments: values }).data
  if (!call || !values || !new RegExp(`^\\s*${loosely(after)}\\s*$`).test(rest)) {
    return { call: null, fault: `Make one call, as ${before}NAME${between}{...}${after}, with nothing after it.` }
  }
  const tool = tools.find((offered) => offered.function.name === call.name)
  if (!tool) return { call: null, fault: `There is no tool "${call.name}". The tools are ${names.join(', ')}.` }
  const fault = misfit(call.arguments, tool.function.parameters ?? {}, 'arguments')
  return { call: fault === null ? call : null, fault }
}

export function readAction(
  text: string,
  ended: boolean,
  { tools, actionSchema }: Omit<Opening, 'messages'>,
  shape: CallShape,
): Reading {
  if (!tools?.length && !actionSchema) return { call: null, fault: null }
  if (!ended) return { call: null, fault: 'The reply was too long, and was cut off.' }
  if (tools?.length) return text === '' ? { call: null, fault: 'The reply was empty.' } : readCall(text, tools, shape)
  const value = attempt(() => parseJson(text, 'The reply'))
  return { call: null, fault: value instanceof RowProblem ? value.message : misfit(value, actionSchema!, 'reply') }
}
