import { expect, test } from 'vitest'
import { fingerprint } from '../../../src-main/datasets/held-out'
import { tilesIn, tileTokens } from '../../../src-main/formats/tile-tokens'
import { pack } from '../../../src-main/training/packing'

const [QUESTION, GRID] = [[1, 2], { rows: 2, columns: 3 }]

function example(hash: string, answer = 9) {
  const tokens = Int32Array.from([...QUESTION, ...tileTokens(hash.padEnd(64, '0'), GRID), 3, answer])
  return { tokens, trained: new Uint8Array(tokens.length).fill(1, -1) }
}

test.each([
  ['from their first bit', 'a', 'b'],
  ['only after their first token', 'aaaaaaaaa', 'aaaaaaaab'],
])('rows whose pictures have hashes that differ %s share only the text before them', (_, one, other) => {
  const { tree, places } = pack([example(one), example(other)])
  expect(tree.tokens).toHaveLength(QUESTION.length + 2 * 7)
  expect(new Set(tilesIn(tree.tokens).map(({ name }) => name)).size).toBe(2)
  expect(places[0]).not.toBe(places[1])
  expect(fingerprint([example(one)])).not.toBe(fingerprint([example(other)]))
})

test('two replies to one picture share it', () => {
  expect(tilesIn(pack([example('a', 8), example('a', 9)]).tree.tokens)).toMatchObject([
    { start: 2, length: 6, ...GRID },
  ])
})

test.each([
  [0, 4],
  [0, 7],
  [3, 10],
  [6, 10],
])('tokens %i to %i cut a tile, and are refused', (from, to) => {
  expect(() => tilesIn(example('a').tokens.subarray(from, to))).toThrow('is not whole')
})
