/**
 * Arguments as a JSON object, in any wrapper: `<tool_call>{"name": "f", "arguments": {"a": 1}}</tool_call>` for Qwen3,
 * Granite and SmolLM3, and `[TOOL_CALLS]f[ARGS]{"a": 1}` for Ministral.
 */
import type { CallSyntax } from './syntax'

/** The Jinja that writes `call` as a JSON object. */
export const JSON_CALL = `
    {%- set given = call.function.arguments %}
    {{- '{"name": "' + call.function.name + '", "arguments": ' + (given if given is string else (given or {}) | tojson) + '}' }}`

export const json: CallSyntax = {
  standIn: {
    sign: '<tool_call>\n{"name": ',
    writer: String.raw`
  {%- for call in calls %}{{ ('' if loop.first else '\n') + '<tool_call>\n' }}${JSON_CALL}{{ '\n</tool_call>' }}{% endfor %}`,
  },
}
