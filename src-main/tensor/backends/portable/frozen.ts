import { gateActivation } from '../../activations'
import { type FrozenOperations, sigmoidForms } from '../../frozen'
import type { Graph } from '../../graph'
import { evenRanges, type Range } from '../../ranges'
import type { Tensor } from '../../tensor'
import { portable } from './primitives'

/** Scores are held for this many queries at a time. */
const QUERIES = 256

export function portableFrozen(graph: Graph): FrozenOperations {
  return {
    linear(input, weight, { bias, activation, residual } = {}) {
      let result = graph.matmul(weight, input)
      if (bias) result = graph.add(result, bias)
      if (activation === 'gelu_erf') result = graph.gelu(result)
      else if (activation) result = gateActivation(graph, result, sigmoidForms[activation]).value
      return residual ? graph.add(result, residual) : result
    },

    layerNorm(input, weight, bias, epsilon) {
      const centred = graph.subtract(input, graph.scale(graph.sumRows(input), 1 / input.shape[0]))
      return graph.add(graph.multiply(graph.rmsNorm(centred, epsilon), weight), bias)
    },

    rmsNorm: (input, weight, epsilon) => portable(graph).rmsNorm(input, weight, epsilon),

    attention({ query, key, value, windows }) {
      const [size, heads, count] = query.shape
      const byHead = (source: Tensor, { start, length }: Range) =>
        graph.swapAxes(graph.slice(source, 2, start, length), 1, 2)
      function attend(asking: Range, seen: Range): Tensor[] {
        const [keys, values] = [byHead(key, seen), graph.transpose(byHead(value, seen))]
        return evenRanges(asking.length, QUERIES).map(({ start, length }) => {
          const scores = graph.matmul(keys, byHead(query, { start: asking.start + start, length }))
          return graph.swapAxes(graph.matmul(values, graph.softmax(scores, null, size ** -0.5)), 1, 2)
        })
      }
      const parts = windows
        ? [...windows.subarray(1)].flatMap((end, index) => {
            const window = { start: windows[index]!, length: end - windows[index]! }
            return attend(window, window)
          })
        : attend({ start: 0, length: count }, { start: 0, length: key.shape[2] })
      return graph.reshape(graph.concatenate(parts, 2), [size * heads, count])
    },
  }
}
