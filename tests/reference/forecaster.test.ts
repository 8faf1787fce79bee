/**
 * Compares the forecaster with PyTorch and neuraloperator, whose results `tests/fixtures/scripts/make_forecaster.py`
 * recorded.
 */
import '@tensorflow/tfjs-backend-cpu'
import { describe, expect, test } from 'vitest'
import { architectureOf, type ForecasterCard, keptModes } from '../../src-main/contract/forecaster'
import { parseRecipe } from '../../src-main/contract/recipe-rules'
import { record } from '../../src-main/forecast/backend/backend'
import * as tf from '../../src-main/forecast/backend/tf'
import { Forecaster } from '../../src-main/forecast/forecaster'
import { fourierFor } from '../../src-main/forecast/fourier'
import { spectralConvolution } from '../../src-main/forecast/layers'
import { ForecastLearner } from '../../src-main/forecast/learner'
import { Operator, weightSpecs } from '../../src-main/forecast/operator'
import { asTensors, differentiate } from '../../src-main/forecast/rollout'
import { forecasts } from '../../src-main/forecast/scores'
import { windowAt } from '../../src-main/forecast/windows'
import { Random } from '../../src-main/formats/random'
import { Device } from '../../src-main/tensor/device'
import { Graph } from '../../src-main/tensor/graph'
import { steps } from '../../src-main/training/loop'
import { gpuPaths, portablePath, randomValues, relativeError, tunedPaths } from '../support/engine'
import { range } from '../support/grids'
import { readValues } from './fixtures'

const recorded = await readValues('forecaster.safetensors')
const known = (name: string) => recorded.get(name)!
const card = {
  settings: { width: 6, modes: 5, layers: 2, local_branch: true, input_steps: 2 },
  grid: {
    channels: [{}, {}],
    height: { values: range(7), periodic: false },
    width: { values: range(10), periodic: true },
  },
  statistics: { mean: [280, -1], deviation: [4, 0.5] },
} as ForecasterCard
const architecture = architectureOf(card.settings, card.grid)
const frames = { read: (index: number) => known('frames').subarray(140 * index, 140 * (index + 1)) }
const recipe = parseRecipe({ method: 'forecast', data: 'data', rollout_steps: 3 })
const STARTS = [0, 1, 3]

function recordedModel(device: Device, of = card): Forecaster {
  const model = new Forecaster(device, of)
  for (const [name, weight] of model.parameters.byName) weight.write(known(`weight.${name}`))
  return model
}

function expectGradients(read: (name: string) => Float32Array, count: number, allowed: number) {
  for (const name of weightSpecs(architecture).keys()) {
    expect(
      relativeError(
        read(name).map((value) => value / count),
        known(`gradient.${name}`),
      ),
      name,
    ).toBeLessThan(allowed)
  }
}

async function spectral(device: Device, [height, width, modes]: number[], input: Float32Array, weights: Float32Array) {
  using graph = new Graph(device)
  const fourier = fourierFor(height!, width!, modes!)
  let output!: Float32Array
  record(graph, (on) => {
    const mixed = spectralConvolution(
      tf.tensor(input, [input.length / 3, 3]),
      tf.tensor(weights, [fourier.modes, 3, 8]),
      fourier,
    )
    graph.observe(on.node(mixed), (values) => (output = values))
  })
  await graph.run()
  return output
}

/** A reference spectral convolution from 3 channels to 4, as a direct sum over each kept frequency and its negative. */
function plainDft([height, width, modes]: [number, number, number], input: Float32Array, weights: Float32Array) {
  const [modesY, modesX] = keptModes(height, width, modes)
  const output = new Float64Array(height * width * 4)
  for (const mode of range(modesY * modesX)) {
    const [ky, kx] = [Math.floor(mode / modesX) - (modesY >> 1), mode % modesX]
    const phase = (cell: number) =>
      2 * Math.PI * ((ky * Math.floor(cell / width)) / height + (kx * (cell % width)) / width)
    const copies = kx === 0 || 2 * kx === width ? 1 : 2
    for (const [from, to] of range(height * width).flatMap((one) =>
      range(height * width).map((other) => [one, other] as const),
    )) {
      const angle = phase(to) - phase(from)
      for (const pair of range(12)) {
        const [channel, out] = [pair >> 2, pair & 3]
        const at = (mode * 3 + channel) * 8 + out
        output[4 * to + out]! +=
          (copies *
            input[3 * from + channel]! *
            (weights[at]! * Math.cos(angle) - weights[at + 4]! * Math.sin(angle))) /
          (height * width)
      }
    }
  }
  return output
}

// The forecaster's kernels multiply in f32 on every CPU.
const paths = [
  ...[portablePath, ...tunedPaths].map((path) => ({ ...path, allowed: 2e-5 })),
  ...gpuPaths().map((path) => ({ ...path, allowed: 1e-2 })),
]

describe.each(paths)('$name', ({ options, allowed }) => {
  test('a forecast of three steps matches PyTorch, and is missing just where that is', async () => {
    using device = new Device(options)
    using model = recordedModel(device)
    const made: number[] = []
    for await (const lead of forecasts(model, frames, STARTS, 3)) made.push(...lead.flatMap((frame) => [...frame]))
    expect(made.map(Number.isNaN)).toEqual([...known('forecast')].map(Number.isNaN))
    const normalised = (values: number[]) =>
      values.map((value, at) => (value - card.statistics.mean[at % 2]!) / card.statistics.deviation[at % 2]! || 0)
    expect(relativeError(normalised(made), normalised([...known('forecast')]))).toBeLessThan(allowed)
  })

  test.each([
    { windows: 3, segmentSteps: 3 },
    { windows: 1, segmentSteps: 3 },
    { windows: 2, segmentSteps: 1 },
    { windows: 3, segmentSteps: 2 },
  ])('every gradient matches, with $windows windows in a pass and $segmentSteps steps kept at once', async (pass) => {
    using device = new Device(options)
    using model = recordedModel(device)
    using learner = new ForecastLearner(model, frames, recipe)
    Object.assign(learner.pass, pass)
    const { loss, count } = await learner.accumulate(STARTS)
    expect(relativeError([loss / count], [known('losses')[0]!])).toBeLessThan(allowed)
    expectGradients((name) => model.parameters.gradients.byName.get(name)!.read(), count, allowed)
  })

  test('ten losses match', async () => {
    using device = new Device(options)
    using model = recordedModel(device)
    using learner = new ForecastLearner(model, frames, recipe)
    const source = { steps: 10, batch: (step: number) => (step % 2 ? STARTS : [2]) }
    for await (const { step, loss } of steps({ source, learner, rate: () => 5e-3, maxNorm: 1 })) {
      expect(relativeError([loss!], [known('losses')[step - 1]!]), `step ${step}`).toBeLessThan(allowed)
    }
  })

  test.each(['12.10.6', '8.9.5', '4.6.16', '1.16.8'])(
    "the spectral layer matches neuraloperator's at %s",
    async (size) => {
      using device = new Device(options)
      const [input, weights, output] = ['input', 'weights', 'output'].map((part) => known(`spectral.${size}.${part}`))
      expect(
        relativeError(await spectral(device, size.split('.').map(Number), input!, weights!), output!),
      ).toBeLessThan(allowed)
    },
  )

  test.each<[number, number, number]>([
    [7, 7, 4],
    [6, 6, 6],
    [5, 8, 3],
    [4, 9, 99],
    [1, 5, 2],
  ])('the spectral layer matches a plain DFT on %i × %i cells, with %i modes', async (...size) => {
    using device = new Device(options)
    const random = new Random(0, 'spectral')
    const [input, weights] = [size[0] * size[1] * 3, fourierFor(...size).modes * 24].map((count) =>
      randomValues(random, count),
    )
    expect(
      relativeError(await spectral(device, size, input!, weights!), plainDft(size, input!, weights!)),
    ).toBeLessThan(allowed)
  })
})

test("the same model has the same gradients on tfjs's stock backend", async () => {
  await tf.setBackend('cpu')
  const weights = new Map(
    [...weightSpecs(architecture)].map(([name, { shape }]) => [name, tf.tensor(known(`weight.${name}`), shape)]),
  )
  const window = windowAt(frames, STARTS, { card, architecture }, 3)
  expect.assertions(1 + 2 * weights.size)
  differentiate(new Operator(architecture), weights, asTensors(window, 2), 3, (loss, gradients) => {
    expect(loss.dataSync()[0]! / window.count / known('losses')[0]!).toBeCloseTo(1, 4)
    expectGradients((name) => gradients.get(name)!.dataSync<'float32'>(), window.count, 2e-5)
  })
})

test('computing steps again keeps the memory of a long rollout near that of one step', () => {
  using device = new Device((tunedPaths[0] ?? portablePath).options)
  using model = new Forecaster(device, { ...card, settings: { ...card.settings, width: 64, modes: 2, layers: 4 } })
  const bytes = (steps: number, segmentSteps: number) => {
    using graph = new Graph(device)
    model.addGradientPass(
      graph,
      windowAt({ read: () => frames.read(0) }, range(16), model, steps),
      segmentSteps,
      () => {},
    )
    return graph.measure()
  }
  expect(bytes(12, 1)).toBeLessThan(1.3 * bytes(1, 1))
  expect(bytes(12, 12)).toBeGreaterThan(5 * bytes(1, 1))

  const axis = (length: number) => ({ ...card.grid.width, values: range(length) })
  using large = new Forecaster(device, { ...model.card, grid: { ...card.grid, height: axis(256), width: axis(512) } })
  expect(large.planPass(12)).toEqual({ windows: 1, segmentSteps: 1 })
  expect(model.planPass(12).segmentSteps).toBe(12)
})
