import { Graph } from '../tensor/graph'
import { primitivesFor } from '../tensor/operations'
import type { Parameters } from '../tensor/parameters'
import type { Gradient } from './loop'

/** Wraps the gradient of parameters on a device. On a GPU, it is copied to main memory only when read or edited. */
export function gradientOf({ device, gradients: { whole } }: Parameters): Gradient {
  let shared: Float32Array | undefined
  return {
    read: () => whole.read(),
    async edit(change) {
      if (device.isCpu) return change((shared ??= whole.borrow()))
      const values = whole.read()
      await change(values)
      whole.write(values)
    },
    async norm() {
      using graph = new Graph(device)
      const rows = await graph.evaluate(primitivesFor(graph).squaredNorms(whole))
      return Math.sqrt(rows.reduce((total, row) => total + row, 0))
    },
  }
}

/** The gradients of two sets of parameters, as one. */
export function joinGradients(first: Gradient, second: Gradient): Gradient {
  return {
    read: () => Float32Array.from([...first.read(), ...second.read()]),
    async edit(change) {
      await first.edit(change)
      await second.edit(change)
    },
    norm: async () => Math.hypot(await first.norm(), await second.norm()),
  }
}
