import { describe, expect, test } from 'vitest'
import { pictureFromFile } from '../../../src-main/formats/picture-file'
import { tileTokens } from '../../../src-main/formats/tile-tokens'
import { LanguageModel } from '../../../src-main/models/language-model'
import { encodePictures } from '../../../src-main/models/vision/encode-pictures'
import { Graph } from '../../../src-main/tensor/graph'
import { mropePositions } from '../../../src-main/tensor/mrope'
import { Operations } from '../../../src-main/tensor/operations'
import { tileRanges } from '../../../src-main/tensor/token-tree'
import { tilesOf } from '../../../src-main/tokenization/pictures/tiles'
import { withTextForTiles } from '../../../src-main/training/jobs/estimate-pictures'
import { microBatches, pack, packedLength } from '../../../src-main/training/packing'
import { relativeError } from '../../support/engine'
import { tinyVision, visionFixture } from '../../support/vision'

const HALF = { share: 0.5, seed: 0, step: 1 }
const tile = (hash: string) => tileTokens(hash.padEnd(64, '0'), { rows: 3, columns: 7 })

function example(picture: number[], dropout?: typeof HALF) {
  const tokens = Int32Array.from([5, 6, ...picture, 7, 8, 9])
  return { tokens, trained: new Uint8Array(tokens.length).fill(1, -2), dropout }
}

const keptOf = (...examples) => [...pack(examples).tree.positions]

test('a step keeps all the text, and half of each tile in its own positions', () => {
  const { tree, places } = pack([example([...tile('a'), 4, ...tile('a')], HALF)])
  expect(tileRanges(tree)).toEqual([
    { start: 2, length: 11 },
    { start: 14, length: 11 },
  ])
  expect([...tree.positions.filter((_, at) => tree.tokens[at] >= 0)]).toEqual([0, 1, 23, 45, 46])
  expect([...places].map((place) => tree.tokens[place])).toEqual([7, 8])
  const [first, second] = [tree.positions.slice(2, 13), tree.positions.slice(14, 25)]
  expect(
    second.map((position) => position - 22),
    'a repeated tile loses other tokens',
  ).not.toEqual(first)
})

test('the tokens that are left out change with the step and the seed, and not with the rows beside them', () => {
  const alone = keptOf(example(tile('a'), HALF))
  expect(keptOf(example(tile('a'), { ...HALF, step: 2 }))).not.toEqual(alone)
  expect(keptOf(example(tile('a'), { ...HALF, seed: 1 }))).not.toEqual(alone)
  expect(keptOf(example(tile('a'), HALF), example(tile('b'), HALF)).slice(-13)).toEqual(alone.slice(-13))
})

test('micro-batches and estimates count only the tokens that are kept', () => {
  const rows = ['a', 'a', 'b', 'c'].map((hash, index) => ({ index, examples: [example(tile(hash), HALF)] }))
  const { length } = pack(rows.flatMap(({ examples }) => examples)).tree.tokens
  expect([packedLength(rows[0]), length]).toEqual([15, 2 + 3 * 13])
  expect([length, length - 1].map((tokens) => microBatches(rows, { tokens, rows: 4 }).length)).toEqual([1, 2])

  const stored = { count: 1, read: () => ({ index: 0, examples: [example(tile('a'))] }), length: () => 26 }
  expect(packedLength(withTextForTiles(stored, 100, 0.5).read(0))).toBe(15)
})

describe.each(['smolvlm', 'qwen3vl', 'qwen35'])('%s', (name) => {
  test('gives what the whole sequence gives when no token can see those that were left out', async () => {
    const { model: path, vision } = await tinyVision(name)
    const picture = await pictureFromFile(visionFixture('wide.png'))
    using model = await LanguageModel.load(path, { device: 'cpu', kernels: 'portable', threads: 1 })
    await encodePictures([picture], vision, model.device, {})
    async function logProbabilities(predictions) {
      using graph = new Graph(model.device)
      return await graph.evaluate(await model.logProbabilities(new Operations(graph), predictions))
    }
    const [{ tokens }] = tilesOf(picture, vision)
    const [thinned, whole] = [pack([example(tokens, HALF)]), pack([example(tokens)])]
    // A token that has no descendants is seen by no other.
    const ends = whole.tree.ends.map((end, token) => (thinned.tree.positions.includes(token) ? end : token + 1))
    const times = mropePositions(whole.tree)
    const hidden = { ...whole.tree, ends, lags: whole.tree.positions.map((position, at) => position - times[at]) }

    const ours = await logProbabilities(thinned)
    expect(relativeError(ours, await logProbabilities({ ...whole, tree: hidden }))).toBeLessThan(1e-5)
    expect(relativeError(ours, await logProbabilities(whole))).toBeGreaterThan(1e-4)
  })
})
