import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { Variations } from '../../../src-main/datasets/task/variations'
import { Random } from '../../../src-main/formats/random'
import { versionsOf } from '../../../src-main/training/rows'
import { numbersOf, openRuns } from '../../support/runs'

const { app, recipe, train, filesOf } = await openRuns()

const example = (prompt: string, answer: string) => ({
  messages: [{ role: 'user' as const, content: prompt }],
  answer: { role: 'assistant' as const, content: answer },
  place: { row: 1 },
})
const order = (item: string, town: string, aisle: string) =>
  example(
    `Send ${item} to ${town} today`,
    `{"item" : ${JSON.stringify(item)}, "to": [{"town": "${town}"}], "aisle": "${aisle}"}`,
  )
const orders = Array.from({ length: 40 }, (_, index) =>
  index % 2 ? order(`fruit "${index}"`, `North${index}`, 'food') : order(`tool ${index}`, `South${index}`, 'hardware'),
)
const copied = { paths: [['item'], ['to', null, 'town']], whole_words: true }

test("a variation keeps its row's wording and layout, and takes values only from rows with the same other fields", () => {
  const [variations, random] = [new Variations(orders, copied), new Random(0, 'test')]
  const prompts = orders.map((original, index) => {
    const [question, answer] = variations.of(index, random)!.messages
    const { item, to, aisle } = JSON.parse(answer!.content)
    const rebuilt = order(item, to[0].town, aisle)
    expect([question, answer]).toEqual([rebuilt.messages[0], rebuilt.answer])
    expect([aisle, item[0], to[0].town[0]]).toEqual(index % 2 ? ['food', 'f', 'N'] : ['hardware', 't', 'S'])
    return question!.content === original.messages[0]!.content
  })
  expect(prompts.filter(Boolean).length).toBeLessThan(3)
})

test.each([
  ['has too few rows like it', order('a kite', 'Ayr', 'toys')],
  [
    'names its values twice',
    { ...order('figs', 'Ayr', 'food'), messages: example('figs, figs, Ayr, Ayr', '').messages },
  ],
  ['has values that overlap', example('Send Ayr figs', order('Ayr figs', 'Ayr', 'food').answer.content)],
  ['is not JSON', example('Send figs to Ayr', 'figs')],
  [
    'has earlier turns',
    { ...orders[1]!, messages: [...orders[0]!.messages, orders[0]!.answer, ...orders[1]!.messages] },
  ],
])('a row that %s is not varied', (_, row) => {
  expect(new Variations([row, ...orders], copied).of(0, new Random(0, 'test'))).toBeUndefined()
})

test('answers with a single copied field are not varied', () => {
  expect(new Variations(orders, { ...copied, paths: [['item']] }).count).toBe(0)
})

test('each row is read once as it is, and otherwise as one of its own variations', () => {
  const numbered = (count: number, from: number) => ({
    count,
    read: (index: number) => ({ index: from + index, examples: [] }),
    length: () => 0,
  })
  const readIn = (epochs: number, row: number) => {
    const read = versionsOf(numbered(10, 0), numbered(50, 100), epochs)
    return Array.from({ length: epochs }, (_, epoch) => read(row, epoch).index)
  }
  expect([readIn(1, 7), readIn(3, 0), readIn(3, 7)]).toEqual([[7], [0, 100, 110], [107, 117, 7]])
})

test('a run says that it varies its rows, and `augment: false` trains on them as written', async () => {
  const data = join(app.folder, 'orders.jsonl')
  const lines = orders.map(({ messages, answer }) => JSON.stringify({ messages: [...messages, answer] }))
  writeFileSync(data, lines.join('\n'))
  const settings = { ...recipe, data, epochs: 2, batch_size: 16 }
  const [varied, plain] = [await train(settings), await train({ ...settings, augment: false })]
  expect(varied.warnings.join()).toContain('32 rows will be trained on once as written')
  expect([varied.steps, existsSync(filesOf(plain.run).variations)]).toEqual([plain.steps, false])
  expect(numbersOf(varied)).not.toEqual(numbersOf(plain))
  expect(varied.before).toEqual(plain.before)
})
