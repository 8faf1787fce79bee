import { expect, test } from 'vitest'
import { Epochs } from '../../../src-main/datasets/batches'
import { answerClasses } from '../../../src-main/training/rows'

const order = { batch_size: 4, epochs: 2, seed: 0 }
const inFileOrder = [
  [0, 1, 2, 3],
  [4, 5, 6, 7],
  [8, 9, 10, 11],
  [12, 13, 14, 15],
  [16, 17],
]

function epochsOf(changes: object) {
  const epochs = new Epochs(18, { ...order, shuffle: 'sample', ...changes })
  const all = Array.from({ length: epochs.steps }, (_, index) => epochs.batch(index + 1))
  return [all.slice(0, 5), all.slice(5)] as const
}

test('none keeps the order of the file, and a short last step is neither dropped nor padded', () => {
  expect(epochsOf({ shuffle: 'none' })).toEqual([inFileOrder, inFileOrder])
})

test.each(['sample', 'batch'])(
  '%s takes each example once an epoch, in a new order from the first epoch on',
  (shuffle) => {
    const [first, second] = epochsOf({ shuffle })
    for (const epoch of [first, second]) expect(epoch.flat().sort((a, b) => a - b)).toEqual(inFileOrder.flat())
    expect(first).not.toEqual(inFileOrder)
    expect(second).not.toEqual(first)
    expect(epochsOf({ shuffle, seed: 1 })[0]).not.toEqual(first)
  },
)

test('stratified gives each batch its share of each class, with other examples in each epoch', () => {
  const classes = [...Array(12).fill(0), ...Array(6).fill(1), ...Array(6).fill(2)]
  const epochs = new Epochs(24, { ...order, shuffle: 'stratified' }, classes)
  const batches = Array.from({ length: 12 }, (_, index) => epochs.batch(index + 1))
  for (const batch of batches) expect(batch.map((index) => classes[index]).sort()).toEqual([0, 0, 1, 2])
  expect(new Set(batches.slice(0, 6).flat()).size).toBe(24)
  expect(batches.slice(6)).not.toEqual(batches.slice(0, 6))
})

test('stratified is an ordinary shuffle if no two answers are the same', () => {
  const epochs = new Epochs(18, { ...order, shuffle: 'stratified' }, inFileOrder.flat())
  expect(epochs.batch(2)).toEqual(epochsOf({})[0][1])
})

test("a row's class is its answer, whatever its prompt", () => {
  const sequences = [
    [1, 7, 8],
    [2, 7, 9],
    [3, 7, 8],
  ]
  const read = (index) => ({
    index,
    examples: [{ tokens: Int32Array.from(sequences[index]), trained: Uint8Array.of(0, 1, 1) }],
  })
  expect([...answerClasses({ count: 3, read, length: () => 3 })]).toEqual([0, 1, 0])
})

test('batch keeps each batch whole, and sample does not', () => {
  expect(epochsOf({ shuffle: 'batch' })[0]).toEqual(expect.arrayContaining(inFileOrder))
  expect(inFileOrder).not.toContainEqual(epochsOf({})[0][0])
})

test("a step's batch does not depend on which steps were asked for before", () => {
  expect(new Epochs(18, { ...order, shuffle: 'sample' }).batch(8)).toEqual(epochsOf({})[1][2])
})

test('max_steps shortens a run, and never lengthens it', () => {
  expect(epochsOf({ max_steps: 7 }).flat()).toHaveLength(7)
  expect(epochsOf({ max_steps: 70 }).flat()).toHaveLength(10)
})
