/** Compares the picture encoders' CPU kernels with the portable path. */
import { describe, expect, test } from 'vitest'
import { elementCount, GgmlType } from '../../../src-main/formats/ggml-types'
import { Random } from '../../../src-main/formats/random'
import { Device, type DeviceOptions } from '../../../src-main/tensor/device'
import type { FrozenOperations } from '../../../src-main/tensor/frozen'
import { frozenOperations } from '../../../src-main/tensor/frozen-operations'
import { Graph } from '../../../src-main/tensor/graph'
import type { Tensor } from '../../../src-main/tensor/tensor'
import { portablePath, randomValues, relativeError, tunedPaths } from '../../support/engine'

type Work = (ops: FrozenOperations, input: (...shape: number[]) => Tensor, graph: Graph) => Tensor

async function compute(options: DeviceOptions, work: Work): Promise<Float32Array> {
  using device = new Device(options)
  using graph = new Graph(device)
  const random = new Random(0, 'frozen')
  const input = (...shape: number[]) => graph.input(randomValues(random, elementCount(shape), 2), shape)
  return await graph.evaluate(work(frozenOperations(graph), input, graph))
}

describe.each(tunedPaths)('$name', ({ options, precision }) => {
  async function expectAlike(work: Work, tolerance = 1e-5) {
    const ours = await compute(options, work)
    expect(relativeError(ours, await compute(portablePath.options, work))).toBeLessThan(tolerance)
    return ours
  }

  test.each([
    [1, 1, 1, undefined],
    [37, 9, 13, 'gelu_erf'],
    [588, 300, 7, 'gelu_tanh'],
    [64, 33, 5, 'quick_gelu'],
    [40, 16, 12, 'silu'],
  ] as const)('a linear layer of %i by %i, on %i tokens, with %s', async (inputs, outputs, tokens, activation) => {
    const whole: Work = (ops, input) =>
      ops.linear(input(inputs, tokens), input(inputs, outputs), {
        bias: input(outputs),
        activation,
        residual: input(outputs, tokens),
      })
    // A single result has no others to average its rounding with, and its terms may nearly cancel.
    const allowed = outputs * tokens === 1 ? 4 * precision : precision
    await expectAlike(whole, allowed)
    const inHalves: Work = (ops, input, graph) => {
      const weight = graph.copyInto(graph.leaf([inputs, outputs], GgmlType.F16), input(inputs, outputs))
      return ops.linear(input(inputs, tokens), weight, { residual: input(outputs, tokens) })
    }
    await expectAlike(inHalves, Math.max(allowed, 1e-3))
  })

  test.each([2, 7, 32, 45])('a layer norm %i wide, of rows far from zero', async (width) => {
    await expectAlike(
      (ops, input, graph) => ops.layerNorm(graph.scale(input(width, 5), 1, 30), input(width), input(width), 1e-2),
      1e-4,
    )
  })

  test.each([
    [1, 1, 1, 1],
    [7, 3, 17, 5],
    [64, 2, 33, 97],
    [72, 1, 500, 200],
    [512, 1, 70, 3],
  ])('attention in heads of %i × %i, from %i queries to %i keys', async (size, heads, queries, keys) => {
    for (const mayRound of [false, true]) {
      const work: Work = (ops, input) => {
        const [key, value] = [input(size, heads, keys), input(size, heads, keys)]
        return ops.attention({ query: input(size, heads, queries), key, value, mayRound })
      }
      await expectAlike(work, mayRound ? 1e-3 : 1e-5)
    }
  })

  test('equal weights on equal values, which give the largest sums, do not overflow', async () => {
    await expectAlike((ops, input, graph) => {
      const same = graph.scale(input(16, 1, 192), 0, 3)
      return ops.attention({ query: same, key: same, value: same, mayRound: true })
    }, 1e-3)
  })

  test('attention in windows has the same bits on any number of threads', async () => {
    const work: Work = (ops, input) => {
      const [query, key, value] = [input(10, 2, 150), input(10, 2, 150), input(10, 2, 150)]
      const windows = Int32Array.of(0, 1, 40, 150)
      return ops.linear(ops.attention({ query, key, value, windows, mayRound: true }), input(20, 300))
    }
    expect(await compute({ ...options, threads: 3 }, work)).toEqual(await expectAlike(work, Math.max(precision, 1e-3)))
  })
})
