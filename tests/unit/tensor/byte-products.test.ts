/** The 8-bit products of each build of the kernels, against its own 16-bit ones. */
import { describe, expect, test, vi } from 'vitest'
import { GgmlType } from '../../../src-main/formats/ggml-types'
import { Random } from '../../../src-main/formats/random'
import { Lora } from '../../../src-main/models/adapters/lora'
import { LanguageModel } from '../../../src-main/models/language-model'
import { BYTE_BUILDS } from '../../../src-main/tensor/backends/cpu/library'
import { Device } from '../../../src-main/tensor/device'
import { Graph } from '../../../src-main/tensor/graph'
import { primitivesFor } from '../../../src-main/tensor/operations'
import { Storage } from '../../../src-main/tensor/storage'
import { portablePath, randomAdapter, randomValues, relativeError, training, tunedPaths } from '../../support/engine'
import { tinyModel } from '../../support/models'
import { quantize } from './quantize'

const paths = tunedPaths.filter(({ name }) => BYTE_BUILDS.includes(name))
const cases = paths.flatMap((path) => ['project', 'projectBackward'].map((pass) => ({ ...path, pass })))
const ROUNDING = 0.02
const random = (count) => randomValues(new Random(0, 'bytes'), count)

/** Multiplies by a quantized matrix and by a small f32 one, as a layer with an adapter does. */
async function multiply({ pass, options, shape, type = GgmlType.Q4_0, weights, inputs, ...more }) {
  const { inBytes = true, threads = 1, rank = 4, lowRank = (count) => new Float32Array(count).fill(1) } = more
  const [depth, width] = pass === 'project' ? shape : shape.toReversed()
  using device = new Device({ ...options, threads })
  using storage = new Storage(device, 1)
  const weight = storage.leaf(shape, type)
  storage.allocate('a weight')
  weight.write(quantize(type, shape, weights))
  using graph = new Graph(device)
  graph.byteProducts = { forward: inBytes, backward: inBytes }
  const tokens = inputs.length / depth
  const adapter = {
    input: graph.input(lowRank(rank * tokens), [rank, tokens]),
    weight: graph.input(random(rank * width), pass === 'project' ? [rank, width] : [width, rank]),
  }
  return await graph.evaluate(
    primitivesFor(graph)[pass]([{ input: graph.input(inputs, [depth, tokens]), weight }, adapter]),
  )
}

const errorOf = async (product) =>
  relativeError(await multiply(product), await multiply({ ...product, inBytes: false }))

describe.runIf(cases.length > 0).each(cases)('$name, $pass', ({ pass, options, precision }) => {
  const depthOf = (shape) => shape[pass === 'project' ? 0 : 1]

  test.each([
    { shape: [672, 101], tokens: 13, type: GgmlType.Q4_0 },
    { shape: [96, 1301], tokens: 1, type: GgmlType.Q8_0 },
    { shape: [1280, 67], tokens: 7, type: GgmlType.Q4_K },
    { shape: [256, 640], tokens: 6, type: GgmlType.Q6_K },
  ])('is within its rounding on $shape, whose sides end inside a run or a tile', async ({ shape, tokens, type }) => {
    const error = await errorOf({ pass, options, shape, type, inputs: random(depthOf(shape) * tokens) })
    expect(error).toBeLessThan(ROUNDING)
    expect(error, 'it was rounded to 8 bits').toBeGreaterThan(1e-3)
  })

  const shape = [256, 256]

  test.each([1, 2, 7, 8, 64])('no sum overflows when one value in %i is large, and all signs agree', async (step) => {
    const pattern = (at) => (at % step === 0 ? 1 : 0)
    const weights = new Float32Array(256 * 256).map((_, at) => pattern(pass === 'project' ? at % 256 : at >> 8))
    const inputs = new Float32Array(512).map((_, at) => (at < 256 ? 1 : -1) * pattern(at % 256))
    expect(await errorOf({ pass, options, shape, weights, inputs })).toBeLessThan(ROUNDING)
  })

  test('an outlier spoils only its own run, of at most 128 values', async () => {
    const weights = random(256 * 256).map((value, at) => ((pass === 'project' ? at % 256 : at >> 8) < 128 ? 0 : value))
    const without = await multiply({ pass, options, shape, weights, inputs: random(256), inBytes: false })
    const result = await multiply({ pass, options, shape, weights, inputs: random(256).with(3, 1e4) })
    expect(relativeError(result, without)).toBeLessThan(ROUNDING)
  })

  test('zeros give zeros', async () => {
    const zeros = { pass, options, shape, inputs: new Float32Array(256), lowRank: (count) => new Float32Array(count) }
    expect(await multiply(zeros)).toEqual(new Float32Array(256))
  })

  test.each([1, 16, 64, 65])('an adapter of rank %i is added once, and is not rounded to 8 bits', async (rank) => {
    const shape = pass === 'project' ? [1312, 67] : [96, 1301]
    const product = { pass, shape, rank, inputs: new Float32Array(depthOf(shape) * 14), lowRank: random }
    const expected = await multiply({ ...product, options: portablePath.options })
    expect(relativeError(await multiply({ ...product, options }), expected)).toBeLessThan(rank > 64 ? precision : 1e-6)
  })

  test.each([0, 2, 255])('a NaN at place %i reaches its own token, and no other', async (at) => {
    const result = await multiply({ pass, options, shape, inputs: random(512).with(at, NaN) })
    expect([...result].map(Number.isNaN)).toEqual([...result.keys()].map((place) => place < 256))
  })

  test("a token's result does not depend on the threads, or on the tokens beside it", async () => {
    const inputs = random(256 * 20)
    const all = await multiply({ pass, options, shape, inputs })
    expect(await multiply({ pass, options, shape, inputs, threads: 3 })).toEqual(all)
    expect(await multiply({ pass, options, shape, inputs: inputs.slice(256 * 9, 256 * 10) })).toEqual(
      all.slice(256 * 9, 256 * 10),
    )
  })
})

test.runIf(BYTE_BUILDS.includes(tunedPaths[0]?.name))(
  'the passes that choose experts round as the training pass does',
  async () => {
    using model = await LanguageModel.load(await tinyModel('f32', 'qwen35moe'), {
      device: 'cpu',
      kernels: 'auto',
      threads: 1,
    })
    const example = { tokens: Int32Array.from([5, 6, 7, 8]), trained: Uint8Array.from([0, 1, 1, 1]) }
    using run = training(model, new Lora(model, randomAdapter(model)), [example], { batch_size: 1 })
    using passes = vi.spyOn(Graph.prototype, 'run')
    await run.learner.accumulate(run.source.batch(1))
    expect(passes.mock.contexts.length).toBeGreaterThan(2)
    expect(passes.mock.contexts.filter(({ byteProducts }) => !byteProducts.forward)).toEqual([])
  },
)
