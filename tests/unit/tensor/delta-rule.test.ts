/** Holds the chunked forms of the gated delta rule to its definition, on trees that fork many times. */
import { describe, expect, test } from 'vitest'
import { Random } from '../../../src-main/formats/random'
import { Device, type DeviceOptions } from '../../../src-main/tensor/device'
import { Graph } from '../../../src-main/tensor/graph'
import { Operations, primitivesFor } from '../../../src-main/tensor/operations'
import { Storage } from '../../../src-main/tensor/storage'
import { parentsOf, type TokenTree } from '../../../src-main/tensor/token-tree'
import { pack } from '../../../src-main/training/packing'
import { gpuPaths, portablePath, randomValues, relativeError, tunedPaths } from '../../support/engine'
import { type Case, differentiate, dot } from './cases'

const [SIZE, KEY_HEADS, HEADS] = [12, 2, 6]
const WIDTH = (2 * KEY_HEADS + HEADS) * SIZE
const paths = [portablePath, ...tunedPaths, ...gpuPaths()]

function treeOf(sequences: number[][]): TokenTree {
  const example = (tokens: number[]) => ({
    tokens: Int32Array.of(...tokens, 0),
    trained: new Uint8Array(tokens.length + 1).fill(1, 1),
  })
  return pack(sequences.map(example)).tree
}

/** Forks within forks, up to three ways, with branches from one token to several chunks long. */
function bushyTree(): TokenTree {
  const random = new Random(0, 'tree')
  const branch = () => Array([1, 2, 31, 33, 70][Math.floor(5 * random.next())]).fill(Math.floor(3 * random.next()))
  return treeOf(Array.from({ length: 16 }, () => [...branch(), ...branch(), ...branch()]))
}

/** The first head hardly forgets, and the last forgets so fast that its decay underflows within a chunk. */
function randomInputs(tokens: number): Float32Array[] {
  const random = new Random(0, 'inputs')
  const rates = [0.001, 0.02, 0.1, 1, 5, 60]
  return [
    randomValues(random, WIDTH * tokens),
    randomValues(random, HEADS * tokens).map((value, index) => -Math.abs(value) * rates[index % HEADS]!),
    randomValues(random, HEADS * tokens).map(Math.abs),
  ]
}

/** The rule as it is defined, with a state for every token. A state is a list of columns. */
function byDefinition(tree: TokenTree, [mixed, logDecay, strength]: Float32Array[]): number[] {
  const parents = parentsOf(tree)
  const states: Float32Array[][] = []
  const zeros = Array.from({ length: SIZE }, () => new Float32Array(SIZE))
  const unit = (row: Float32Array) => row.map((value) => value / Math.sqrt(dot(row, row) + 1e-6))
  return Array.from(logDecay!, (_, gate) => {
    const [token, head] = [Math.floor(gate / HEADS), gate % HEADS]
    const row = (index: number) => mixed!.subarray(token * WIDTH + index * SIZE).subarray(0, SIZE)
    const [query, key] = [unit(row(head % KEY_HEADS)), unit(row(KEY_HEADS + (head % KEY_HEADS)))]
    const before = states[parents[token]! * HEADS + head] ?? zeros
    states[gate] = before.map((column, index) => {
      const decayed = column.map((value) => value * Math.exp(logDecay![gate]!))
      const written = strength![gate]! * (row(2 * KEY_HEADS + head)[index]! - dot(decayed, key))
      return decayed.map((value, place) => value + key[place]! * written)
    })
    return states[gate].map((column) => dot(column, query) / Math.sqrt(SIZE))
  }).flat()
}

const shapesOf = (tokens: number) => [WIDTH, HEADS, HEADS].map((width) => [width, tokens])

describe('on a tree with many forks', () => {
  const tree = bushyTree()
  const values = randomInputs(tree.ends.length)
  const subject: Case = {
    shapes: shapesOf(tree.ends.length),
    compute: (ops, mixed, logDecay, strength) =>
      ops.deltaRule({ mixed, logDecay, strength, keyHeads: KEY_HEADS, tree }),
  }
  const expected = byDefinition(tree, values)

  test.each(paths)("$name has the rule's output, and the portable gradients", async ({ options, precision }) => {
    const { output, gradients } = await differentiate(options, subject, values)
    expect(relativeError(output, expected)).toBeLessThan(precision)
    const portable = await differentiate(portablePath.options, subject, values)
    gradients.forEach((gradient, index) =>
      expect(relativeError(gradient, portable.gradients[index]!), `gradient ${index + 1}`).toBeLessThan(2 * precision),
    )
  })
})

describe('from saved states', () => {
  // A stem of 70 tokens, then branches of 9 and of 40.
  const tree = treeOf([1, 2].map((branch) => [...Array(70).fill(0), ...Array(branch === 1 ? 9 : 40).fill(branch)]))
  const values = randomInputs(tree.ends.length)

  /** Each pass is a list of runs, whose tokens are numbered as in the tree. */
  async function inPasses(options: DeviceOptions, passes: number[][][]): Promise<number[]> {
    using device = new Device(options)
    using storage = new Storage(device, 1)
    const states = storage.leaf([SIZE * SIZE * HEADS, 4])
    storage.allocate('states')
    const outputs: number[] = []
    for (const pass of passes) {
      const [first, end] = [pass[0]![0]!, pass.at(-1)![1]!]
      using graph = new Graph(device)
      const [mixed, logDecay, strength] = shapesOf(end - first).map((shape, index) =>
        graph.input(values[index]!.subarray(first * shape[0]!, end * shape[0]!), shape),
      )
      const runs = Int32Array.from(pass.flat(), (value, index) => (index % 4 < 2 ? value - first : value))
      const rule = { mixed, logDecay, strength, keyHeads: KEY_HEADS, tree: treeOf([Array(end - first).fill(0)]) }
      outputs.push(...(await graph.evaluate(new Operations(graph).deltaRule(rule, { states, runs }))))
    }
    return outputs
  }

  // prettier-ignore
  const [atOnce, inPieces] = [
    [[[0, 70, 0, 1], [70, 79, 1, 2], [79, 119, 1, 1]]],
    [[[0, 3, 0, 2]], [[3, 4, 2, 2]], [[4, 70, 2, 3], [70, 75, 3, 2]], [[75, 79, 2, 2], [79, 119, 3, 1]]],
  ]

  test.each(paths)("$name has the rule's output, however the passes are cut", async ({ options, precision }) => {
    const expected = byDefinition(tree, values)
    for (const passes of [atOnce, inPieces])
      expect(relativeError(await inPasses(options, passes), expected)).toBeLessThan(precision)
  })

  test.each(tunedPaths)('$name gives the same bits for any cut and number of threads', async ({ options }) => {
    expect(await inPasses({ ...options, threads: 4 }, inPieces)).toEqual(await inPasses(options, atOnce))
  })
})

test.each([portablePath, ...tunedPaths])('$name needs far less than a state for each token', ({ options }) => {
  const [size, heads] = [128, 16]
  function bytesFor(tokens: number): number {
    using device = new Device(options)
    using graph = new Graph(device, true)
    const [mixed, logDecay, strength] = [3 * size * heads, heads, heads].map((width) => graph.leaf([width, tokens]))
    const tree = treeOf([Array(tokens).fill(0)])
    const { output, backward } = primitivesFor(graph).deltaRule({ mixed, logDecay, strength, keyHeads: heads, tree })
    for (const gradient of Object.values(backward(output))) graph.keep(gradient)
    return graph.measure()
  }
  const [short, long] = [bytesFor(2048), bytesFor(8192)]
  expect(long).toBeLessThan(4.1 * short)
  expect(long).toBeLessThan((8192 * 4 * size * size * heads) / 4)
})
