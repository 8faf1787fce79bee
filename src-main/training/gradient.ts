import { Graph } from '../tensor/graph'
import type { Parameters } from '../tensor/parameters'
import { evenRanges } from '../tensor/ranges'
import type { Gradient } from './loop'

/** The squares of a whole model's gradient would be as large as the model. */
const SQUARED_ROWS = 2048

/** The gradient of parameters on a device. It only comes to the host when it is read. */
export function gradientOf({ device, gradients: { whole } }: Parameters): Gradient {
  return {
    read: () => whole.read(),
    write: (values) => whole.write(values),
    async norm() {
      using graph = new Graph(device)
      const parts = evenRanges(whole.shape[1], SQUARED_ROWS).map(({ start, length }) =>
        graph.sumRows(graph.square(graph.slice(whole, 1, start, length))),
      )
      const rows = await graph.evaluate(graph.concatenate(parts, 1))
      return Math.sqrt(rows.reduce((total, row) => total + row, 0))
    },
  }
}
