import { describe, expect, test, vi } from 'vitest'
import * as devices from '../../../src-main/tensor/device-selection'
import { Nodes } from '../../../src-main/tensor/ggml/nodes'
import type { Graph } from '../../../src-main/tensor/graph'
import { openModel } from '../../../src-main/training/open-model'
import { gpuPaths } from '../../support/engine'
import { failureOf } from '../../support/model-files'
import { tinyModel } from '../../support/models'

const engine = { model: await tinyModel(), device: 'vulkan', kernels: 'auto', threads: 1 } as const

/** Stands in for a driver whose narrow products, such as an adapter's, are wrong. */
function faultyDriver() {
  const { matmul } = Nodes.prototype
  return vi.spyOn(Nodes.prototype, 'matmul').mockImplementation(function (this: Graph, left, right) {
    const product = matmul.call(this, left, right)
    return this.device.isCpu || left.shape[1] > 8 ? product : this.scale(product, 0.5)
  })
}

describe.runIf(gpuPaths().length > 0)('a GPU', () => {
  test('is used when it agrees with the CPU', async () => {
    using model = await openModel(engine)
    expect(model.device).toMatchObject({ isCpu: false, warnings: [] })
  })

  test('that gives wrong numbers is refused when it was asked for', async () => {
    using _driver = faultyDriver()
    const failure = await failureOf(openModel(engine))
    expect(failure).toMatchObject({ code: 'device_unavailable', message: expect.stringContaining('wrong results') })
  })

  test("is refused for a fault that only a hybrid's second kind of layer shows", async () => {
    // The first layer of this model is Gated DeltaNet, and the second is attention.
    const hybrid = { ...engine, model: await tinyModel('f32', 'qwen35') }
    using sound = await openModel(hybrid)
    expect(sound.device.isCpu).toBe(false)

    const { rope } = Nodes.prototype
    using _driver = vi.spyOn(Nodes.prototype, 'rope').mockImplementation(function (this: Graph, ...operands) {
      return this.scale(rope.apply(this, operands), this.device.isCpu ? 1 : 2)
    })
    expect((await failureOf(openModel(hybrid))).message).toContain('wrong results')
  })

  test('that gives wrong numbers is passed over by auto, with a warning', async () => {
    using _driver = faultyDriver()
    const asCards = devices.findDevices('vulkan').map((found) => ({ ...found, discrete: found.kind !== 'cpu' }))
    using _found = vi
      .spyOn(devices, 'findDevices')
      .mockReturnValue(asCards.map((card) => ({ ...card, freeBytes: 4e9 })))
    using model = await openModel({ ...engine, device: 'auto' })
    expect(model.device).toMatchObject({ isCpu: true, warnings: [expect.stringContaining('wrong results')] })
  })
})
