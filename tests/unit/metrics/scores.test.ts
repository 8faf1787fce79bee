/** The metrics that no other program defines. The rest are in tests/reference/task-metrics.test.ts. */
import { describe, expect, test } from 'vitest'
import type { Message } from '../../../src-main/contract/dataset'
import type { TaskRules } from '../../../src-main/metrics/task/metric'
import type { BuiltInMetricName } from '../../../src-main/metrics/task/registry'
import { classReport, coverageCurve, differingFields } from '../../../src-main/metrics/task/report'
import { measure, rowScores, unreadableAnswers } from '../../../src-main/metrics/task/score'
import { answered, calling } from '../../support/answers'

const score = (name: BuiltInMetricName, answer: string | Message, reply: string | Message, task?: TaskRules) =>
  rowScores(measure([name], answered([[answer, reply]]), task), 0)[name]
const fenced = (text: string) => `\`\`\`json\n${text}\n\`\`\``

describe('JSON', () => {
  test.each([
    [
      'keys in another order',
      '{"a": 1, "b": {"c": "北京", "d": null}}',
      ' {"b":{"d":null,"c":"\\u5317京"},\n"a":1.0}',
      1,
    ],
    ['a wrong value', '{"a": 1, "b": 2}', '{"a": 1, "b": 3}', 1 / 2],
    ['a missing field', '{"a": 1, "b": 2}', '{"a": 1}', 2 / 3],
    ['an extra null', '{"a": 1}', '{"a": 1, "b": null}', 2 / 3],
    ['a list in another order', '[1, 2, 3]', '[3, 2, 1]', 1 / 3],
    ['a number as text', '{"a": 1}', '{"a": "1"}', 0],
    ['a key that looks like a path', '{"a": {"b": 1}}', '{"a.b": 1}', 0],
    ['a key that looks like a position', '["x"]', '{"0": "x"}', 0],
    ['an empty object', '{}', '{ }', 1],
    ['an empty list for an empty object', '{"a": {}}', '{"a": []}', 0],
    ['the key __proto__', '{"__proto__": 1}', '{"__proto__": 2}', 0],
    [
      'long ids that round alike',
      '[12345678901234567891, "12345678901234567891"]',
      '[12345678901234567892, "12345678901234567891"]',
      1 / 2,
    ],
    ['a code block', '{"a": 1}', fenced('{"a": 1}'), 1],
    ['an empty reply', '{"a": 1}', '', 0],
    ['a reply that was cut off', '{"a": 1}', '{"a": 1', 0],
    ['endless nesting', '[]', '['.repeat(50_000) + ']'.repeat(50_000), 0],
    ['an answer that is not JSON', 'yes', 'yes', 0],
  ])('%s', (_name, answer, reply, f1) => {
    expect([score('json_f1', answer, reply), score('json_exact', answer, reply)]).toEqual([f1, Number(f1 === 1)])
  })

  test('a valid reply parses strictly, and fits the schema', () => {
    const schema = { type: 'object', properties: { a: { type: 'number' } }, required: ['a'] }
    const replies = ['{"a": 2}', '{"a": "2"}', '{}', '{"a": 2,}', '{"a": NaN}', '', fenced('{"a": 2}')]
    expect(replies.map((reply) => score('json_valid', '{"a": 1}', reply, { schema }))).toEqual([1, 0, 0, 0, 0, 0, 0])
    expect(score('json_valid', '{"a": 1}', 'null')).toBe(1)
    expect(score('json_valid', fenced('{"a": 1}'), fenced('{"a": 2}'), { schema })).toBe(1)
  })

  const rows = answered([
    ['{"intent": "buy", "items": [{"n": 1}, {"n": 2}]}', '{"intent": "sell", "items": [{"n": 1}], "x": true}'],
    ['{"intent": "buy"}', '{"intent": "sell"}'],
    ['{"intent": "sell"}', '{"intent": "sell"}'],
    ['{"intent": "sell"}', 'no'],
  ])

  test('the report scores each field, and pools the items of a list', () => {
    expect(classReport('json', rows)).toEqual({
      classes: [
        { name: 'x', rows: 0, precision: 0, recall: 0, f1: 0 },
        { name: 'intent', rows: 4, precision: 1 / 3, recall: 1 / 4, f1: 2 / 7 },
        { name: 'items[].n', rows: 1, precision: 1, recall: 1 / 2, f1: 2 / 3 },
      ],
      confusions: [{ answer: 'intent: "buy"', reply: 'intent: "sell"', rows: 2 }],
    })
  })

  test('a wrong row lists the fields that differ', () => {
    expect(differingFields(rows[0]!)).toEqual([
      { field: 'intent', answer: '"buy"', reply: '"sell"' },
      { field: 'items[].n', answer: '2' },
      { field: 'x', reply: 'true' },
    ])
  })
})

test.each([
  ['1200', 'It costs $1,200.', 1],
  ['0.5', '1/2', 1],
  ['3 and 4 make 7.\n#### 7', 'I think 3, or rather 7', 1],
  ['7', '7, or perhaps 8', 0],
  ['-5', '5', 0],
  ['12.05.2024', '30.11.2024', 0],
  ['12.05.2024', '12.05.2024', 1],
  ['555 1234', '999 1234', 0],
  ['1, 2, 3', '9, 3', 0],
  ['1, 2, 3', '1,2,3', 1],
  ['42', '答案是42。', 1],
  ['0', '', 0],
  ['none', 'none', 0],
])('number: the answer %j and the reply %j score %i', (answer, reply, expected) => {
  expect(score('number', answer, reply)).toBe(expected)
})

describe('tool calls', () => {
  const answer = calling(['find', { city: '北京', days: 2 }], ['time', {}])

  test.each([
    ['in another order, with arguments as text', calling(['time', ''], ['find', '{"days":2,"city":"北京"}']), 1],
    ['with a wrong argument', calling(['find', { city: '北京', days: 3 }], ['time', {}]), 0],
    ['with another tool', calling(['find', { city: '北京', days: 2 }], ['date', {}]), 0],
    ['with one missing', calling(['time', {}]), 0],
    ['with one repeated', calling(['find', { city: '北京', days: 2 }], ['time', {}], ['time', {}]), 0],
    ['with broken arguments', calling(['find', '{"city":'], ['time', {}]), 0],
    ['with none', 'It is sunny.', 0],
  ])('%s', (_name, reply, expected) => {
    expect(score('tool_call', answer, reply)).toBe(expected)
  })

  test('where the answer calls nothing, a reply must call nothing', () => {
    expect([score('tool_call', 'Hello.', 'Hi!'), score('tool_call', 'Hello.', answer)]).toEqual([1, 0])
  })

  test('a metric of text tells two calls apart, though neither has content', () => {
    expect(score('exact', answer, calling(['date', {}]))).toBe(0)
  })

  test('the report names the tools that were mixed up', () => {
    expect(classReport('tool_calls', answered([[answer, 'No.']])).confusions).toEqual([
      { answer: 'find + time', reply: '(no call)', rows: 1 },
    ])
  })
})

test('the answers that a metric cannot read are counted', () => {
  const answers = answered(['{"a": true}', 'yes', '12'].map((text) => [text, ''])).map(({ answer }) => answer)
  expect((['json_exact', 'number', 'chrf'] as const).map((name) => unreadableAnswers(name, answers))).toEqual([1, 2, 0])
})

test('the coverage curve keeps the rows at or above each threshold, and ends where none is left', () => {
  const curve = coverageCurve([0.2, 0.5, 0.5, 0.9].map((confidence, row) => ({ confidence, score: row % 2 })))
  expect(curve.filter(({ threshold }) => [0, 0.5, 0.51].includes(threshold))).toEqual([
    { threshold: 0, kept: 1, accuracy: 1 / 2 },
    { threshold: 0.5, kept: 3 / 4, accuracy: 2 / 3 },
    { threshold: 0.51, kept: 1 / 4, accuracy: 1 },
  ])
  expect([curve.at(-1)!.threshold, coverageCurve([])]).toEqual([0.9, []])
})
