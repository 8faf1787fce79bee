/** Checks the calls that a task expects against the schemas of their tools, before any episode is played. */
import { closest } from 'fastest-levenshtein'
import type { JsonSchema, ServedTool, ToolCall } from '../../contract/agent'
import { isObject, type Json } from '../../formats/json'
import { schemaViolation } from '../../formats/json-schema'
import { quoted } from '../../formats/row-problem'

/** Keywords through which a schema may accept more keys than its `properties` lists. */
const WIDENING = ['additionalProperties', 'patternProperties', 'allOf', 'anyOf', 'oneOf', '$ref', 'then']

const suggestion = (name: string, known: string[]) =>
  known.length > 0 ? `Did you mean "${closest(name, known)}"?` : 'There are none.'

/** Finds a key that the schema does not list. Most schemas allow those, and the server would silently ignore them. */
function unknownKey(value: Json, schema: Json | undefined): { key: string; known: string[] } | undefined {
  if (!isObject(schema)) return undefined
  if (Array.isArray(value)) return value.map((item) => unknownKey(item, schema.items)).find(Boolean)
  const { properties } = schema
  if (!isObject(value) || !isObject(properties)) return undefined
  const known = Object.keys(properties)
  const key = Object.keys(value).find((name) => !known.includes(name))
  if (key !== undefined && !WIDENING.some((keyword) => schema[keyword])) return { key, known }
  return Object.entries(value)
    .map(([name, item]) => unknownKey(item, properties[name]))
    .find(Boolean)
}

/** Relaxes a schema so that any key may be left out, as a task need give only the arguments that matter to it. */
function withOptionalKeys(schema: JsonSchema): JsonSchema {
  return JSON.parse(JSON.stringify(schema), (key, value: Json) => {
    if (key === 'required' && Array.isArray(value)) return undefined
    if (!isObject(value) || !Array.isArray(value.oneOf)) return value
    const { oneOf, ...rest } = value
    return { ...rest, anyOf: oneOf }
  }) as JsonSchema
}

/** Says why no real call could match `call`. `usable` names those of the `served` tools that it may use. */
export function callProblem(call: ToolCall, served: ServedTool[], usable: string[]): string | undefined {
  const tool = served.find(({ name }) => name === call.name)
  if (!tool) return `No server has a tool ${quoted(call.name)}. ${suggestion(call.name, usable)}`
  if (!usable.includes(tool.name)) return `The tool ${tool.name} is not among those that are switched on.`
  const unknown = unknownKey(call.arguments, tool.parameters)
  if (unknown)
    return `The tool ${tool.name} has no argument ${quoted(unknown.key)}. ${suggestion(unknown.key, unknown.known)}`
  const violation = schemaViolation(call.arguments, withOptionalKeys(tool.parameters), 'arguments')
  return violation === null ? undefined : `In the call of ${tool.name}, ${violation}`
}

/** Says why a call cannot itself be made, as when it leaves out a required argument. */
export function incompleteCall(call: ToolCall, served: ServedTool[]): string | undefined {
  const schema = served.find(({ name }) => name === call.name)?.parameters ?? {}
  const violation = schemaViolation(call.arguments, schema, 'arguments')
  return violation === null ? undefined : `In the call of ${call.name}, ${violation}`
}

/** Warns of an expected call that can be matched, but cannot itself be made. */
export function callWarning(call: ToolCall, served: ServedTool[]): string | undefined {
  const problem = incompleteCall(call, served)
  return problem && `${problem} Any value will earn the reward, and the task cannot serve in a warm start.`
}
