/**
 * Training prepares a conversation before the model's template sees it. Each preamble here does one of those steps in
 * Jinja: it writes nothing, and sets the variables that the template after it reads.
 */
import { isObject, type Json, spacedJson } from '../../formats/json'
import { functionOf, PLAIN_TOOLS } from '../../tokenization/plain-tools'
import { jinjaLiteral } from './jinja-literal'

/** Gives a system prompt to a conversation that has none. */
export const defaultSystem = (system: string) => `
{%- if not messages or messages[0].role != 'system' %}
  {%- set messages = [{ 'role': 'system', 'content': ${jinjaLiteral(system)} }] + messages %}
{%- endif %}`

/** Does as `withoutSystemRole` does. Left to itself, llama.cpp would join the two with one line break. */
export const SYSTEM_IN_USER_MESSAGE = `
{%- set whetstone = namespace(messages=[], waiting='') %}
{%- for message in messages %}
  {%- if message.role == 'system' %}
    {%- set whetstone.waiting = whetstone.waiting + message.content + '\\n\\n' %}
  {%- elif message.role == 'user' and whetstone.waiting %}
    {%- set whetstone.messages = whetstone.messages + [{ 'role': 'user', 'content': whetstone.waiting + message.content }] %}
    {%- set whetstone.waiting = '' %}
  {%- else %}
    {%- set whetstone.messages = whetstone.messages + [message] %}
  {%- endif %}
{%- endfor %}
{%- set messages = whetstone.messages %}`

/** Does as `withPlainTools` does. llama.cpp works out how to parse a call from the way that this writes one. */
export const TOOLS_AS_PLAIN_TEXT = `
{%- macro whetstone_parameter(schema) %}
  {%- set rest = namespace(fields=[]) %}
  {%- for key in (schema if schema is mapping else []) %}
    {%- if key != 'description' and key != 'title' %}
      {%- set rest.fields = rest.fields + [(key | tojson) + ': ' + (schema[key] | tojson)] %}
    {%- endif %}
  {%- endfor %}
  {%- if rest.fields | length == 1 and schema['type'] is string %}{{ schema['type'] }}
  {%- else %}{{ '{' + (rest.fields | join(', ')) + '}' }}{% endif %}
  {%- if schema is mapping and schema['description'] is string %}{{ ' (' + schema['description'] + ')' }}{% endif %}
{%- endmacro %}
{%- macro whetstone_tool(tool) %}
  {%- set parameters = tool['parameters'] or {} %}
  {%- set properties = parameters['properties'] or {} %}
  {{- tool['name'] + '(' }}
  {%- for name in properties %}
    {{- ('' if loop.first else ', ') + name + (': ' if name in (parameters['required'] or []) else '?: ') }}
    {{- whetstone_parameter(properties[name]) }}
  {%- endfor %}
  {{- ')' + (': ' + tool['description'] if tool['description'] else '') }}
{%- endmacro %}
{%- set whetstone = namespace(messages=[], lines=[]) %}
{%- for message in messages %}
  {%- if message.role == 'tool' %}
    {%- set plain = { 'role': 'user', 'content': ${jinjaLiteral(PLAIN_TOOLS.result)} + message.content } %}
  {%- elif message.tool_calls %}
    {%- set whetstone.lines = [message.content] if message.content else [] %}
    {%- for each in message.tool_calls %}
      {%- set given = each.function.arguments %}
      {%- set given = given if given is string else (given or {}) | tojson %}
      {%- set whetstone.lines = whetstone.lines + ['{"name": ' + (each.function.name | tojson) + ', "arguments": ' + given + '}'] %}
    {%- endfor %}
    {%- set text = whetstone.lines | join('\\n') %}
    {%- set plain = { 'role': 'assistant', 'content': text, 'reasoning_content': message.reasoning_content or '' } %}
  {%- else %}
    {%- set plain = message %}
  {%- endif %}
  {%- set whetstone.messages = whetstone.messages + [plain] %}
{%- endfor %}
{%- set messages = whetstone.messages %}
{%- if tools %}
  {%- set whetstone.lines = [${jinjaLiteral(PLAIN_TOOLS.heading)}] %}
  {%- for tool in tools %}
    {%- set whetstone.lines = whetstone.lines + [whetstone_tool(tool['function'])] %}
  {%- endfor %}
  {%- set whetstone_offer = (whetstone.lines + [${jinjaLiteral(PLAIN_TOOLS.instruction)}]) | join('\\n') %}
  {%- if messages[0].role == 'system' %}
    {%- set messages = [{ 'role': 'system', 'content': messages[0].content + '\\n\\n' + whetstone_offer }] + messages[1:] %}
  {%- else %}
    {%- set messages = [{ 'role': 'system', 'content': whetstone_offer }] + messages %}
  {%- endif %}
  {%- set tools = whetstone_undefined %}
{%- endif %}`

/**
 * Ollama puts `required` before `properties`. For a tool that was not seen in training, this restores the usual order.
 */
const IN_USUAL_ORDER = `
    {%- elif given['parameters'] | length == 3 and given['parameters']['required'] and given['parameters']['properties'] %}
      {%- set schema = given['parameters'] %}
      {%- set schema = { 'type': schema['type'], 'properties': schema['properties'], 'required': schema['required'] } %}
      {%- set given = { 'name': given['name'], 'description': given['description'] or '', 'parameters': schema } %}
      {%- set whetstone.tools = whetstone.tools + [{ 'type': 'function', 'function': given }] %}`

/**
 * Servers rebuild each tool's definition from the fields that they know. This puts the trained definition back, for a
 * tool with the same name and description and, unless it is `forOllama`, with the same parameters too.
 */
export function trainedDefinitions(tools: readonly Json[], forOllama: boolean): string {
  const branches = tools.map((tool, index) => {
    const { name = '', description = '', parameters } = functionOf(tool)
    const conditions = [
      `given['name'] == ${jinjaLiteral(name)}`,
      `(given['description'] or '') == ${jinjaLiteral(description)}`,
      ...(!forOllama
        ? [
            `(given['parameters'] or {}) | tojson == ${jinjaLiteral(spacedJson(isObject(parameters) ? parameters : {}))}`,
          ]
        : []),
    ]
    return `
    {%- ${index ? 'elif' : 'if'} ${conditions.join(' and ')} %}
      {%- set whetstone.tools = whetstone.tools + [${jinjaLiteral(tool)}] %}`
  })
  return `
{%- if tools %}
  {%- set whetstone = namespace(tools=[]) %}
  {%- for tool in tools %}
    {%- set given = tool['function'] %}${branches.join('')}${forOllama ? IN_USUAL_ORDER : ''}
    {%- else %}
      {%- set whetstone.tools = whetstone.tools + [tool] %}
    {%- endif %}
  {%- endfor %}
  {%- set tools = whetstone.tools %}
{%- endif %}`
}

/** llama.cpp turns thinking on, and transformers leaves it unset. These give it the value that it had in training. */
export const THINKING = {
  onByDefault: `\n{%- if enable_thinking is not defined %}{% set enable_thinking = true %}{% endif %}`,
  off: `\n{%- set enable_thinking = false %}`,
  unset: `\n{%- set enable_thinking = whetstone_undefined %}`,
}

/** From version 0.30, Ollama searches a Jinja template for these words to tell whether it handles tools. */
export const HANDLES_TOOLS = `\n{#- tool_calls, message.role == 'tool' #}`
