/** Times the kernels on matrices of gpt-oss's size. Timings are noisy, so this is not among the quick tests. */
import { expect, test } from 'vitest'
import { byteSize, GgmlType } from '../../src-main/formats/ggml-types'
import { Random } from '../../src-main/formats/random'
import { Device } from '../../src-main/tensor/device'
import { ggml } from '../../src-main/tensor/ggml/functions'
import { Graph } from '../../src-main/tensor/graph'
import { primitivesFor } from '../../src-main/tensor/operations'
import { Storage } from '../../src-main/tensor/storage'
import type { Tensor } from '../../src-main/tensor/tensor'
import { randomValues, tunedPaths } from '../support/engine'

const [WIDTH, EXPERTS, REPEATS] = [2880, 8, 5]
const row = randomValues(new Random(0, 'row'), WIDTH)

function fill(stack: Tensor): void {
  const packed = Buffer.alloc(byteSize(stack.type, [WIDTH]))
  ggml().quantize(stack.type, row, packed, 0, 1, WIDTH, null)
  stack.write(Buffer.alloc(byteSize(stack.type, stack.shape), packed))
}

test.skipIf(tunedPaths.length === 0).each([1, 4, 32, 128])(
  'MXFP4 experts with %i tokens each are about as fast as Q4_0',
  async (tokens) => {
    using device = new Device(tunedPaths[0]!.options)
    using storage = new Storage(device, 2)
    const stacks = [GgmlType.MXFP4, GgmlType.Q4_0].map((type) => storage.leaf([WIDTH, WIDTH, EXPERTS], type))
    storage.allocate('experts')
    stacks.forEach(fill)
    const groups = Int32Array.from({ length: EXPERTS + 1 }, (_, expert) => expert * tokens)
    const values = randomValues(new Random(0, 'input'), WIDTH * EXPERTS * tokens)

    for (const pass of ['project', 'projectBackward'] as const) {
      const fastest = [Infinity, Infinity]
      for (let turn = 0; turn < 2 * REPEATS; turn++) {
        using graph = new Graph(device)
        const term = { input: graph.input(values, [WIDTH, EXPERTS * tokens]), weight: stacks[turn % 2]!, groups }
        graph.keep(primitivesFor(graph)[pass]([term]))
        const before = process.cpuUsage()
        await graph.run()
        const { user, system } = process.cpuUsage(before)
        fastest[turn % 2] = Math.min(fastest[turn % 2]!, (user + system) / 1000 / EXPERTS)
      }
      const [mxfp4, q4] = fastest as [number, number]
      console.log(
        `${pass}, ${tokens} tokens: MXFP4 ${mxfp4.toFixed(1)} ms and Q4_0 ${q4.toFixed(1)} ms for each expert`,
      )
      expect.soft(mxfp4 / q4, pass).toBeLessThan(1.3)
    }
  },
)
