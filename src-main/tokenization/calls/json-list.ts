/**
 * One JSON list of all calls, as in `<|tool_call|>[{"name": "f", "arguments": {"a": 1}}]`. Phi-4-mini closes it with a
 * token, and Granite 3 does not. Neither's template writes a call.
 */
import { JSON_CALL } from './json'
import type { CallSyntax } from './syntax'

const jsonList = (sign: string, closing: string): CallSyntax => ({
  marker: '<|tool_call|>[{',
  joiner: '}, {"name": "',
  standIn: {
    sign,
    writer: `
  {{- '<|tool_call|>[' }}
  {%- for call in calls %}{{ '' if loop.first else ', ' }}${JSON_CALL}{% endfor %}
  {{- ']${closing}' }}`,
  },
})

export const phi = jsonList('<|/tool|>', '<|/tool_call|>')
export const granite3 = jsonList('<|tool_call|>', '')
