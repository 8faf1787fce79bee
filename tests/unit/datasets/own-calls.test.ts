/** Templates of our own, in the styles of families whose published templates no test can fetch. */
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { comparePrompts } from '../../../src-main/models/serving/prompt-check'
import { servedTemplate } from '../../../src-main/models/serving/served-template'
import { compileTemplate } from '../../../src-main/tokenization/jinja'
import { temporaryFolder } from '../../support/app'
import { checkConstraints, checkRoundTrips, ScriptedModel } from '../../support/call-round-trip'
import { openFamily } from '../../support/published-templates'
import { requests, user } from '../../support/serving'

const folder = temporaryFolder()
afterAll(() => folder[Symbol.dispose]())

/** Phi-4-mini's style: the tools are a field of the system message, and calls are not written at all. */
const toolsInSystem = `
{%- for message in messages %}
  {{- '<|' + message.role + '|>' + message.content }}
  {%- if message['tools'] %}{{ '<|tool|>' + message['tools'] + '<|/tool|>' }}{% endif %}
  {{- '<|end|>' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|assistant|>' }}{% endif %}`

test("a template in Phi-4-mini's style is given its tools, and its calls are one JSON list", async () => {
  const control = ['<s>', '<|endoftext|>', '<|end|>', '<|tool|>', '<|/tool|>', '<|tool_call|>', '<|/tool_call|>']
  using family = await openFamily(join(folder.path, 'phi'), toolsInSystem, { control })
  using model = new ScriptedModel(family)
  const { format } = model
  const tool_calls = [1, 2].map((id) => ({ type: 'function', function: { name: 'get', arguments: { id } } }))
  const messages = [user('Go'), { role: 'assistant' as const, content: '', tool_calls }]
  expect(format.promptText({ messages, tools: [{ type: 'function', function: { name: 'get' } }] })).toBe(
    '<|system|><|tool|>[{"name": "get"}]<|/tool|><|end|><|user|>Go<|end|><|assistant|><|tool_call|>' +
      '[{"name": "get", "arguments": {"id": 1}}, {"name": "get", "arguments": {"id": 2}}]<|/tool_call|><|end|><|assistant|>',
  )
  checkRoundTrips(model, '', 5)
  checkConstraints(model, 2)

  const served = servedTemplate(format, { tools: requests[2]!.tools, isAgent: false, forOllama: false })
  const expected = requests.map((chat) => ({ chat, tokens: format.prompt(chat) }))
  expect(comparePrompts(served, family.tokenizer, expected).matching).toBe(requests.length)
})

test.each([
  ['{{ value }}', `{'a': [True, None, 1.5], 'b': "it's\\n"}`],
  ["{{ 'x' ~ value.a[0] }} {{ value.a[1] | string }}", 'xTrue None'],
  ['{{ value is iterable }} {{ 1 is iterable }} {{ missing }}', 'True False '],
  ["[{{ '\\n a \\n'.strip('\\n') }}] [{{ 'xax'.lstrip('x') }}]", '[ a ] [ax]'],
])('%s renders as in Python', (source, expected) => {
  expect(compileTemplate(source)({ value: { a: [true, null, 1.5], b: "it's\n" } })).toBe(expected)
})
