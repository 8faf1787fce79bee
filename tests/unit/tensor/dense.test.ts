/** Compares the forecaster's CPU kernels with the portable path. */
import { describe, expect, test } from 'vitest'
import { elementCount } from '../../../src-main/formats/ggml-types'
import { Random } from '../../../src-main/formats/random'
import { type Dense, denseOn } from '../../../src-main/tensor/dense'
import { Device, type DeviceOptions } from '../../../src-main/tensor/device'
import { Graph } from '../../../src-main/tensor/graph'
import type { Tensor } from '../../../src-main/tensor/tensor'
import { portablePath, randomValues, relativeError, tunedPaths } from '../../support/engine'

type Work = (dense: Dense, input: (...shape: number[]) => Tensor) => Tensor

async function compute(options: DeviceOptions, work: Work): Promise<Float32Array> {
  using device = new Device(options)
  using graph = new Graph(device)
  const random = new Random(0, 'dense')
  return await graph.evaluate(
    work(denseOn(graph), (...shape) => graph.input(randomValues(random, elementCount(shape), 4), shape)),
  )
}

describe.each(tunedPaths)('$name', ({ options }) => {
  async function expectAlike(work: Work) {
    const ours = await compute(options, work)
    expect(relativeError(ours, await compute(portablePath.options, work))).toBeLessThan(1e-5)
    expect(await compute({ ...options, threads: 3 }, work)).toEqual(ours)
  }

  test.each([
    [1, 1, 1, 1, 1],
    [5, 3, 7, 4, 4],
    [13, 129, 33, 1, 3],
    [100, 40, 127, 2, 1],
    [8, 4500, 64, 1, 1],
    [3, 2100, 9, 2, 2],
  ])('%i rows, %i deep, by %i columns, in %i and %i batches', async (rows, depth, columns, left, right) => {
    await expectAlike((dense, input) => dense.product(input(depth, rows, left), input(columns, depth, right), false))
    await expectAlike((dense, input) => dense.product(input(rows, depth, left), input(columns, depth, right), true))
  })

  test.each([1, 7, 32, 45])('GELU and its gradient, %i wide', async (width) => {
    await expectAlike((dense, input) => dense.gelu(input(width), [input(width, 11)]))
    await expectAlike((dense, input) => dense.gelu(input(width), [input(width, 11), input(width, 11)]))
    await expectAlike((dense, input) =>
      dense.geluBackward(input(width), [input(width, 11), input(width, 11)], input(width, 11)),
    )
  })
})
