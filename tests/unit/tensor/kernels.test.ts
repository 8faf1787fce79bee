/** Compares each build of the CPU kernels with the portable path. */
import { describe, expect, test } from 'vitest'
import { blockSize, GgmlType } from '../../../src-main/formats/ggml-types'
import { Random } from '../../../src-main/formats/random'
import { Device } from '../../../src-main/tensor/device'
import { ggml } from '../../../src-main/tensor/ggml/functions'
import { Graph } from '../../../src-main/tensor/graph'
import { primitivesFor } from '../../../src-main/tensor/operations'
import { Storage } from '../../../src-main/tensor/storage'
import { unpackedRows } from '../../../src-main/tensor/unpacked-rows'
import { portablePath, randomValues, relativeError, tunedPaths } from '../../support/engine'
import { type Case, cases, differentiate } from './cases'
import { quantize } from './quantize'

/** Sizes just below and above the kernels' boundaries: a vector, a tile, a block of depth and a block of keys. */
const sizes = [
  { tokens: 1, width: 3, outputs: 2 },
  { tokens: 5, width: 17, outputs: 33 },
  { tokens: 13, width: 31, outputs: 15 },
  { tokens: 32, width: 64, outputs: 96 },
  { tokens: 97, width: 289, outputs: 47 },
  { tokens: 263, width: 45, outputs: 611 },
  { tokens: 601, width: 593, outputs: 19 },
]
const withKernels = ['project', 'rmsNorm', 'gate', 'convolve', 'deltaRule', 'attention', 'logProbabilities'] as const

async function expectAlike(actual: ReturnType<typeof differentiate>, expected: typeof actual, allowed: number) {
  const [ours, theirs] = [await actual, await expected]
  expect(relativeError(ours.output, theirs.output), 'output').toBeLessThan(allowed)
  theirs.gradients.forEach((gradient, index) => {
    // A lone token's attention does not depend on its query or key.
    if (gradient.every((value) => value === 0)) expect(Math.max(...ours.gradients[index]!)).toBeLessThan(allowed)
    else expect(relativeError(ours.gradients[index]!, gradient), `gradient ${index + 1}`).toBeLessThan(allowed)
  })
}

test.runIf(process.arch === 'x64' && process.env.WHETSTONE_REQUIRE_ALL)('the kernels are built', () => {
  expect(tunedPaths.map(({ name }) => name)).toContain('avx2')
})

/** Returns the squared norms of a gradient's rows, then the weights and both moments after one AdamW update. */
async function updated(options) {
  const [random, shape] = [new Random(0, 'update'), [37, 5]]
  using device = new Device(options)
  using storage = new Storage(device, 4)
  const [weights, gradient, first, second] = [0, 1, 2, 3].map(() => storage.leaf(shape))
  storage.allocate('an update')
  ggml().setParameter(weights.pointer)
  for (const tensor of [weights, gradient, first]) tensor.write(randomValues(random, 37 * 5))
  second.write(randomValues(random, 37 * 5).map(Math.abs))
  using graph = new Graph(device)
  const lengths = await graph.evaluate(primitivesFor(graph).squaredNorms(gradient))
  using update = new Graph(device)
  primitivesFor(update).adamw(weights, gradient, [first, second], [0.3, 0.8, 0.9, 0.01, 0.5, 2, 3, 0.7])
  await update.run()
  return [lengths, weights.read(), first.read(), second.read()]
}

/** Adds 37 tokens, which three experts share unevenly, to a gradient that is not zero. */
async function factorGradient(options, { inputs, outputs }) {
  const random = new Random(0, 'factor')
  using device = new Device(options)
  using storage = new Storage(device, 1)
  const total = storage.leaf([inputs, outputs, 3])
  storage.allocate('a gradient')
  total.write(randomValues(random, total.size))
  using graph = new Graph(device)
  const [input, gradient] = [inputs, outputs].map((width) => graph.input(randomValues(random, width * 37), [width, 37]))
  primitivesFor(graph).addOuterProduct(total, { input, gradient, groups: Int32Array.of(0, 35, 35, 37) })
  await graph.run()
  return total.read()
}

describe.each(tunedPaths)('$name', ({ options, precision }) => {
  test('measures a gradient and makes an update as stock operations do, on any number of threads', async () => {
    const [ours, theirs] = [await updated(options), await updated(portablePath.options)]
    ours.forEach((values, index) => expect(relativeError(values, theirs[index])).toBeLessThan(1e-6))
    expect(await updated({ ...options, threads: 3 })).toEqual(ours)
  })

  test.each([
    { inputs: 16, outputs: 112 },
    { inputs: 80, outputs: 16 },
    { inputs: 96, outputs: 64 },
    { inputs: 8, outputs: 40 },
  ])("adds to a LoRA factor's gradient of $inputs by $outputs, on any number of threads", async (size) => {
    const ours = await factorGradient(options, size)
    expect(relativeError(ours, await factorGradient(portablePath.options, size))).toBeLessThan(precision)
    expect(await factorGradient({ ...options, threads: 3 }, size)).toEqual(ours)
  })

  describe.each(withKernels)('%s', (name) => {
    test.each(sizes)('matches on $tokens tokens, $width wide, with $outputs outputs', async (size) => {
      const subject = cases(size)[name]
      await expectAlike(differentiate(options, subject), differentiate(portablePath.options, subject), 2 * precision)
    })

    test('gives the same bits on any number of threads', async () => {
      const subject = cases({ tokens: 75, width: 70, outputs: 130 })[name]
      const alone = await differentiate(options, subject)
      for (const threads of [2, 5]) expect(await differentiate({ ...options, threads }, subject)).toEqual(alone)
    })
  })
})

const weightTypes = Object.entries(GgmlType).filter(([name]) => !/^(I\d+|F64|Q8_[1K])$/.test(name))

test.each(weightTypes)('every path multiplies by %s weights, forward and backward', async (_, type) => {
  // The rows are longer than the kernels' block of depth, whose end then falls inside a quantization block.
  const shape = [Math.ceil(611 / blockSize(type)) * blockSize(type), 37]
  using device = new Device(portablePath.options)
  using storage = new Storage(device, 1)
  const weight = storage.leaf(shape, type)
  storage.allocate('a weight')
  weight.write(quantize(type, shape))
  using graph = new Graph(device)
  const floats = await graph.evaluate(graph.getRows(weight, graph.input(new Int32Array(37).map((_, row) => row))))

  const shapes = [[shape[0]!, 7]]
  const packed: Case = { shapes, compute: (ops, input) => ops.project({ input, weight }) }
  const unpacked: Case = {
    shapes,
    compute: (ops, input) => ops.project({ input, weight: ops.graph.input(floats, shape) }),
  }
  const expected = differentiate(portablePath.options, unpacked)
  // ggml rounds the input to 8 bits for its own product with a quantized matrix.
  await expectAlike(differentiate(portablePath.options, packed), expected, 1e-2)
  // The kernels round a quantized matrix, and its input, to 16-bit integers.
  for (const { options, precision } of tunedPaths)
    await expectAlike(differentiate(options, packed), expected, Math.max(precision, blockSize(type) > 1 ? 4e-4 : 0))
})

test.each([
  { start: 0, length: 16 },
  { start: 4, length: 8 },
  { start: 5, length: 6 },
])('$length rows of MXFP4 from row $start are the same when they are read four at a time', async (range) => {
  const shape = [320, 16]
  using device = new Device(portablePath.options)
  using storage = new Storage(device, 1)
  const weight = storage.leaf(shape, GgmlType.MXFP4)
  storage.allocate('a weight')
  weight.write(quantize(GgmlType.MXFP4, shape))
  using joined = new Graph(device)
  const actual = await joined.evaluate(unpackedRows(joined, weight, range))
  using plain = new Graph(device)
  const indices = plain.input(new Int32Array(range.length).map((_, row) => range.start + row))
  expect(actual).toEqual(await plain.evaluate(plain.getRows(weight, indices)))
})
