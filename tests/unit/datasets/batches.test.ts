import { expect, test } from 'vitest'
import { Epochs } from '../../../src-main/datasets/batches'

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
