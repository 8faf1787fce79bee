/** Soft capping and gate activations, built from stock ggml operations, each with its backward pass. */
import type { Graph } from './graph'
import type { Tensor } from './tensor'

export interface Activation {
  value: Tensor
  /** Turns the gradient of `value` into the gradient of the input. */
  backward: (gradient: Tensor) => Tensor
}

/** Soft capping, as in Gemma 2: cap · tanh(input / cap). Without a cap, the input is returned unchanged. */
export function softCap(graph: Graph, input: Tensor, cap: number | undefined): Activation {
  if (!cap) return { value: input, backward: (gradient) => gradient }
  const tanh = graph.tanh(graph.scale(input, 1 / cap))
  return {
    value: graph.scale(tanh, cap),
    backward: (gradient) => graph.multiply(gradient, graph.scale(graph.square(tanh), -1, 1)),
  }
}

/** The coefficients [a, b] of the activation x · sigmoid(a·x + b·x³), a form that covers both SiLU and GELU. */
export type GateActivation = readonly [number, number]

const GELU_SCALE = 2 * Math.sqrt(2 / Math.PI)
export const SILU: GateActivation = [1, 0]
/** The tanh approximation of GELU. ggml's own is not used, because on the CPU it is read from a table of f16. */
export const GELU: GateActivation = [GELU_SCALE, 0.044715 * GELU_SCALE]

export function gateActivation(graph: Graph, input: Tensor, [linear, cubic]: GateActivation): Activation {
  const square = graph.square(input)
  const sigmoid = graph.sigmoid(cubic ? graph.multiply(input, graph.scale(square, cubic, linear)) : input)
  const value = graph.multiply(input, sigmoid)
  function backward(gradient: Tensor) {
    const complement = graph.scale(sigmoid, -1, 1)
    const chainFactor = cubic ? graph.multiply(complement, graph.scale(square, 3 * cubic, linear)) : complement
    return graph.multiply(gradient, graph.add(sigmoid, graph.multiply(value, chainFactor)))
  }
  return { value, backward }
}
