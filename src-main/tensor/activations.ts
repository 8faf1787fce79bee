/** The curves of caps and gates, in stock operations. Each comes with its way back. */
import type { Graph } from './graph'
import type { Tensor } from './tensor'

export interface Activation {
  value: Tensor
  /** Multiplies a gradient by the slope. */
  back: (gradient: Tensor) => Tensor
}

/** cap · tanh(input / cap). With no cap, the input as it is. */
export function softCap(graph: Graph, input: Tensor, cap: number | undefined): Activation {
  if (!cap) return { value: input, back: (gradient) => gradient }
  const unit = graph.tanh(graph.scale(input, 1 / cap))
  return {
    value: graph.scale(unit, cap),
    back: (gradient) => graph.multiply(gradient, graph.scale(graph.square(unit), -1, 1)),
  }
}

/** x · sigmoid(a·x + b·x³), as [a, b]. */
export type GateActivation = readonly [number, number]

const ROOT = 2 * Math.sqrt(2 / Math.PI)
export const SILU: GateActivation = [1, 0]
/** In its tanh form. On the CPU, ggml's own looks it up in a table of f16. */
export const GELU: GateActivation = [ROOT, 0.044715 * ROOT]

export function gateActivation(graph: Graph, input: Tensor, [linear, cubic]: GateActivation): Activation {
  const square = graph.square(input)
  const sigmoid = graph.sigmoid(cubic ? graph.multiply(input, graph.scale(square, cubic, linear)) : input)
  const value = graph.multiply(input, sigmoid)
  function back(gradient: Tensor) {
    const rest = graph.scale(sigmoid, -1, 1)
    const bend = cubic ? graph.multiply(rest, graph.scale(square, 3 * cubic, linear)) : rest
    return graph.multiply(gradient, graph.add(sigmoid, graph.multiply(value, bend)))
  }
  return { value, back }
}
