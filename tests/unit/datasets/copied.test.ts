import { expect, test } from 'vitest'
import { CopyInference } from '../../../src-main/datasets/task/copied'
import { SpecBuilder } from '../../../src-main/datasets/task/spec'
import type { Json } from '../../../src-main/formats/json'

function copiedIn(count: number, row: (index: number) => [prompt: string, answer: Json]) {
  const inference = new CopyInference()
  for (let index = 0; index < count; index++) inference.add(row(index)[1], row(index)[0])
  return inference.copied
}

test('only the fields whose values stand in their prompts are copied, however deep', () => {
  const copied = copiedIn(40, (index) => [
    `Fly Ann${index} to 東京${index}です, on Monday`,
    {
      intent: 'Travel',
      people: [{ name: `Ann${index}` }],
      city: '東京',
      day: index === 7 ? 'monday' : 'Monday',
      note: index % 2 ? 'Fly' : '',
      ...(index < 3 && { rare: 'to' }),
      ...(index < 2 && { rarer: 'on' }),
    },
  ])
  expect(copied).toEqual({ paths: [['people', null, 'name'], ['city'], ['rare']], whole_words: true })
})

test('a few rows are no evidence, and one slip in hundreds is none against', () => {
  const row = (index: number): [string, Json] => [`Call Ann${index}`, { name: index === 100 ? 'Bob' : `Ann${index}` }]
  expect(copiedIn(19, row)).toBeUndefined()
  expect(copiedIn(200, row)?.paths).toEqual([['name']])
})

test('values that are parts of words are still copied, and may then be parts of words', () => {
  expect(copiedIn(20, (index) => [`It weighs ${index}kg`, { unit: 'kg' }])).toEqual({
    paths: [['unit']],
    whole_words: false,
  })
})

test.each([
  ['an inferred schema', { isWrapped: false }, [['name']]],
  ['a given schema', { isWrapped: false, given: { schema: {}, violation: () => null } }, [['name']]],
  ['no schema', { isWrapped: true }, undefined],
])('a task has copied fields only beside a schema: %s', (_, options, paths) => {
  const builder = new SpecBuilder({ kind: 'json', ...options })
  for (let row = 0; row < 20; row++) {
    const messages = [{ role: 'user' as const, content: `Call Ann${row}` }]
    const answer = { role: 'assistant' as const, content: `{"name": "Ann${row}"}` }
    builder.add({ messages, answer, place: { row: row + 1 } }, row, 8)
  }
  expect(builder.spec.copied?.paths).toEqual(paths)
})
