/**
 * Arguments as a JSON object, in any wrapper: `<tool_call>{"name": "f", "arguments": {"a": 1}}</tool_call>` for Qwen3,
 * Granite and SmolLM3, and `[TOOL_CALLS]f[ARGS]{"a": 1}` for Ministral.
 */
import type { CallSyntax } from './syntax'

export const json: CallSyntax = {
  standIn: {
    sign: '<tool_call>\n{"name": ',
    writer: String.raw`
  {%- for call in calls %}
    {%- set given = call.function.arguments %}
    {{- ('' if loop.first else '\n') + '<tool_call>\n{"name": "' + call.function.name + '", "arguments": ' }}
    {{- (given if given is string else (given or {}) | tojson) + '}\n</tool_call>' }}
  {%- endfor %}`,
  },
}
