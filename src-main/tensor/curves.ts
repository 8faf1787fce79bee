/** Gemma's two curves, in stock operations. Each comes with its way back. */
import type { Graph } from './graph'
import type { Tensor } from './tensor'

export interface Curve {
  value: Tensor
  /** Multiplies a gradient by the slope. */
  back: (gradient: Tensor) => Tensor
}

/** cap · tanh(input / cap). With no cap, the input as it is. */
export function softCap(graph: Graph, input: Tensor, cap: number | undefined): Curve {
  if (!cap) return { value: input, back: (gradient) => gradient }
  const unit = graph.tanh(graph.scale(input, 1 / cap))
  return {
    value: graph.scale(unit, cap),
    back: (gradient) => graph.multiply(gradient, graph.scale(graph.square(unit), -1, 1)),
  }
}

const LINEAR = 2 * Math.sqrt(2 / Math.PI)
const CUBIC = 0.044715 * LINEAR

/** The tanh form of GELU, as x · sigmoid(a·x + b·x³). On the CPU, ggml's own looks it up in a table of f16. */
export function tanhGelu(graph: Graph, input: Tensor): Curve {
  const square = graph.square(input)
  const sigmoid = graph.sigmoid(graph.multiply(input, graph.scale(square, CUBIC, LINEAR)))
  const value = graph.multiply(input, sigmoid)
  function back(gradient: Tensor) {
    const bend = graph.multiply(graph.scale(sigmoid, -1, 1), graph.scale(square, 3 * CUBIC, LINEAR))
    return graph.multiply(gradient, graph.add(sigmoid, graph.multiply(value, bend)))
  }
  return { value, back }
}
