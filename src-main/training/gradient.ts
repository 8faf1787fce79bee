import { Graph } from '../tensor/graph'
import type { Parameters } from '../tensor/parameters'
import type { Gradient } from './loop'

/** The gradient of parameters on a device. It only comes to the host when it is read. */
export function gradientOf({ device, gradient }: Parameters): Gradient {
  return {
    read: () => gradient.read(),
    write: (values) => gradient.write(values),
    async norm() {
      using graph = new Graph(device)
      const rows = await graph.evaluate(graph.sumRows(graph.square(gradient)))
      return Math.sqrt(rows.reduce((total, row) => total + row, 0))
    },
  }
}
