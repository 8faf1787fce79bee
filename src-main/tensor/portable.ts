import { GgmlType } from '../formats/ggml-types'
import type { Graph } from './graph'
import { portableAttention } from './portable-attention'
import type { Primitives, Term } from './primitives'
import { evenRanges } from './ranges'
import type { Tensor } from './tensor'

/** How many weights are unpacked at once on the way back through a matrix: 32 MB. */
const UNPACKED_FLOATS = 2 ** 23

/** The primitives in stock ggml operations: what GPUs run, and the reference for the kernels. */
export function portable(graph: Graph): Primitives {
  /** ggml multiplies along rows only, so the way back needs the transpose, which a quantized matrix does not have. */
  function back({ input, weight }: Term): Tensor {
    const [inputs, outputs] = weight.shape
    const ranges = evenRanges(outputs, Math.ceil(UNPACKED_FLOATS / inputs))
    if (weight.type === GgmlType.F32 && ranges.length === 1) return graph.dotRows(graph.transpose(weight), input)

    let total: Tensor | undefined
    for (const { start, length } of ranges) {
      const indices = graph.once(evenRanges, `${start}+${length}`, () =>
        graph.input(Int32Array.from({ length }, (_, index) => start + index)),
      )
      const columns = ranges.length === 1 ? input : graph.copy(graph.slice(input, 0, start, length))
      const part = graph.dotRows(graph.transpose(graph.getRows(weight, indices)), columns)
      total = total ? graph.add(total, part) : part
    }
    return total!
  }

  return {
    project: (terms) => graph.sum(terms.map(({ input, weight }) => graph.dotRows(weight, input))),
    projectBack: (terms) => graph.sum(terms.map(back)),

    addOuterProduct: (into, input, gradient) =>
      graph.addInPlace(into, graph.dotRows(graph.transpose(input), graph.transpose(gradient))),

    rmsNorm: (input, weight, epsilon) => graph.multiply(graph.rmsNorm(input, epsilon), weight),

    rmsNormBack(input, weight, epsilon, gradient) {
      const mean = (values: Tensor, offset = 0) => graph.scale(graph.sumRows(values), 1 / input.shape[0], offset)
      const rms = graph.squareRoot(mean(graph.square(input), epsilon))
      const unit = graph.divide(input, rms)
      const weighted = graph.multiply(gradient, weight)
      const along = graph.multiply(unit, mean(graph.multiply(weighted, unit)))
      return graph.divide(graph.subtract(weighted, along), rms)
    },

    swigluBack(gate, up, gradient) {
      const sigmoid = graph.sigmoid(gate)
      const silu = graph.multiply(gate, sigmoid)
      const slope = graph.add(sigmoid, graph.multiply(silu, graph.scale(sigmoid, -1, 1)))
      return { gate: graph.multiply(graph.multiply(gradient, up), slope), up: graph.multiply(gradient, silu) }
    },

    attention: (attention) => portableAttention(graph, attention),
  }
}
