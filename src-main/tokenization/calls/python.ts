/** LFM2's list of Python calls, `<|tool_call_start|>[f(a=1, b='text'), g()]<|tool_call_end|>`. */
import { type CallSyntax, JSON_QUOTING, type Notation } from './syntax'

const quoting = [{ mark: "'", escapes: true }, JSON_QUOTING]

const notation: Notation = {
  brackets: ['(', ')'],
  key: ['', '='],
  ending: '',
  separator: ',',
  quoting,
  nested: { quoting, quotesKeys: true },
}

export const python: CallSyntax = {
  notation,
  joiner: ',',
  standIn: {
    sign: 'List of tools: ',
    writer: `
  {{- '<|tool_call_start|>[' }}
  {%- for call in calls %}
    {{- ('' if loop.first else ', ') + call.function.name + '(' }}
    {%- for name, value in (call.function.arguments or {}) | items %}
      {{- ('' if loop.first else ', ') + name + '=' }}
      {%- if value is none %}None{% elif value is boolean %}{{ 'True' if value else 'False' }}
      {%- else %}{{ value | tojson }}{% endif %}
    {%- endfor %}
    {{- ')' }}
  {%- endfor %}
  {{- ']<|tool_call_end|>' }}`,
  },
}

/** LFM2.5's first templates put an argument between quotes as it is, even if it holds a quote or a backslash. */
export const unescapedPython: CallSyntax = {
  notation: { ...notation, quoting: quoting.map(({ mark }) => ({ mark, escapes: false, endsBefore: [',', ')'] })) },
  joiner: ',',
}
