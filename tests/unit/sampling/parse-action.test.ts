import { expect, test } from 'vitest'
import { parseAction } from '../../../src-main/sampling/parse-action'
import { plainCall } from '../../../src-main/tokenization/plain-tools'

const parameters = { type: 'object', properties: { n: { type: 'integer', minimum: 1 } }, required: ['n'] }
const tools = [{ type: 'function' as const, function: { name: 'add', parameters } }]
const wrapped = { before: '<tool_call>\n{"name": "', between: '", "arguments": ', after: '}\n</tool_call>' }
const call = { name: 'add', arguments: { n: 2 } }

test.each([
  ['{"name":"add","arguments":{"n":2}}', plainCall, call],
  ['{"name": "add", "arguments": {"n": 2, "s": "}\\"{"}}', plainCall, { ...call, arguments: { n: 2, s: '}"{' } }],
  ['<think>Hm.</think>\n<tool_call>{"name": "add", "arguments": {"n": 2}}</tool_call>', wrapped, call],
  ['add{"n": 2}', { before: '', between: '', after: '' }, call],
  ['The set is {2}.', plainCall, null],
  ['{"total": 2}', wrapped, null],
])('%s is a valid action', (text, shape, expected) => {
  expect(parseAction(text, true, { tools }, shape)).toEqual({ call: expected, fault: null })
})

test.each([
  ['{"name": "sub", "arguments": {}}', plainCall, 'There is no tool "sub". The tools are add.'],
  ['{"name": "add", "arguments": {"n": 0}}', plainCall, 'arguments.n must be >= 1.'],
  ['{"name": "add", "arguments": {"n": 2}', plainCall, 'Make one call'],
  ['{"name": "add", "arguments": {"n": 2}} and so it is 4', plainCall, 'Make one call'],
  ['<tool_call>add(2)</tool_call>', wrapped, 'Make one call'],
  ['', plainCall, 'empty'],
])('%s is refused, and nothing is made of it', (text, shape, fault) => {
  expect(parseAction(text, true, { tools }, shape)).toEqual({ call: null, fault: expect.stringContaining(fault) })
})

test('a schema is checked, and a reply that was cut off is invalid only where there is a form to keep to', () => {
  const fault = (text: string, ended: boolean, opening: object) => parseAction(text, ended, opening, plainCall).fault
  expect(fault('{"n": 1}', true, { actionSchema: parameters })).toBeNull()
  expect(fault('{}', true, { actionSchema: parameters })).toContain("required property 'n'")
  expect(fault('n is 1', true, { actionSchema: parameters })).toContain('not valid JSON')
  expect([fault('So', false, { tools }), fault('So', false, {})]).toEqual([expect.stringContaining('cut off'), null])
})

test.each([
  { pattern: '^[\\w-.]+$' },
  { pattern: '^\\p{L}+$' },
  { nullable: true },
  { minimum: 0, exclusiveMinimum: true },
])('a tool whose schema has %j can be called', (s) => {
  const odd = [{ type: 'function' as const, function: { name: 'add', parameters: { properties: { s } } } }]
  expect(parseAction('{"name": "add", "arguments": {"s": "a"}}', true, { tools: odd }, plainCall).fault).toBeNull()
})
