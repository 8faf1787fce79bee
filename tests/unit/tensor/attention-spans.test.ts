/** Attention that is not causal within spans, against its definition, both packed and through a KV cache. */
import { describe, expect, test } from 'vitest'
import { PrefixCache } from '../../../src-main/sampling/prefix-cache'
import type { Slot } from '../../../src-main/sampling/slot'
import { Device, type DeviceOptions } from '../../../src-main/tensor/device'
import { Graph } from '../../../src-main/tensor/graph'
import { KeyValueCache } from '../../../src-main/tensor/key-value-cache'
import { parentsOf } from '../../../src-main/tensor/token-tree'
import { portablePath, relativeError, tunedPaths } from '../../support/engine'
import { type Case, differentiate, dot, forkedTree, inputsFor, spansIn } from './cases'

// The second branch's span crosses the edges of the kernels' blocks, and of the portable path's.
const [size, heads, count] = [4, 2, 300]
const [tree, spans] = [forkedTree(count), spansIn(count)]
const parents = parentsOf(tree)
const shapes = [heads, 1, 1].map((each) => [size, each, count])
const packed = (window?: number, within = spans): Case => ({
  shapes,
  compute: (ops, query, key, value) => ops.attention({ query, key, value, tree, spans: within, scale: 2, window }),
})
const [queries, keys, values] = inputsFor(packed()) as [Float32Array, Float32Array, Float32Array]
const row = (all: Float32Array, index: number, width = size) => all.subarray(index * width, (index + 1) * width)

function byDefinition(window = Infinity): Float32Array {
  return Float32Array.from(
    Array.from({ length: heads * count }, (_, index) => {
      const token = Math.floor(index / heads)
      const span = spans.find(({ start, length }) => token >= start && token < start + length)
      const seen: number[] = []
      for (let key = span ? span.start + span.length - 1 : token; key >= 0; key = parents[key]!) {
        if (tree.positions[key]! > tree.positions[token]! - window) seen.push(key)
      }
      const weights = seen.map((key) => Math.exp(2 * dot(row(queries, index), row(keys, key))))
      const sum = (of: (key: number) => number) => seen.reduce((total, key, at) => total + weights[at]! * of(key), 0)
      return Array.from({ length: size }, (_, at) => sum((key) => row(values, key)[at]!) / sum(() => 1))
    }).flat(),
  )
}

/** Computes the tree in passes that end at `cuts`. Each token's id is its index in the tree. */
async function throughCache(options: DeviceOptions, cuts: number[], window?: number): Promise<Float32Array> {
  using device = new Device(options)
  using cache = new KeyValueCache(device)
  await cache.reserve(count)
  const [prefixes, output] = [new PrefixCache(), new Float32Array(queries.length)]
  prefixes.limit = count
  const slots: Slot[] = []
  parents.forEach((parent, token) => prefixes.extend(slots[parent] ?? prefixes.root, [token], slots))
  for (const [pass, end] of cuts.entries()) {
    const layout = prefixes.plan(prefixes.root, new Set(slots.slice(cuts[pass - 1] ?? 0, end)), undefined as never)
    const tokens = [...layout.tree.tokens]
    using graph = new Graph(device)
    const input = (all: Float32Array, each: number) =>
      graph.input(Float32Array.from(tokens.flatMap((token) => [...row(all, token, size * each)])), [
        size,
        each,
        tokens.length,
      ])
    const own = spans
      .map(({ start, length }) => ({ start: tokens.indexOf(start), length }))
      .filter(({ start }) => start >= 0)
    const inputs = { query: input(queries, heads), key: input(keys, 1), value: input(values, 1), tree: layout.tree }
    const result = await graph.evaluate(
      cache.attend(graph, 0, { ...inputs, spans: own, scale: 2, window }, { ...layout, cache }),
    )
    tokens.forEach((token, place) => output.set(row(result, place, size * heads), token * size * heads))
  }
  return output
}

describe.each([undefined, 20])('with a window of %s', (window) => {
  const expected = byDefinition(window)

  test.each([portablePath, ...tunedPaths])('$name lets a token see its whole span', async ({ options }) => {
    expect(relativeError((await differentiate(options, packed(window))).output, expected)).toBeLessThan(1e-5)
    expect(relativeError(await throughCache(options, [75, 76, count], window), expected)).toBeLessThan(1e-5)
  })

  test.each(tunedPaths)('$name gives the same bits however the passes are cut between spans', async ({ options }) => {
    expect(await throughCache(options, [75, 150, 262, count], window)).toEqual(
      await throughCache(options, [count], window),
    )
  })
})

test('a span in which the tree forks is refused', async () => {
  const forked = packed(undefined, [{ start: 70, length: 10 }])
  await expect(differentiate(portablePath.options, forked)).rejects.toThrow('forks in the span at 70')
})
