/** Soft capping and gate activations, built from stock ggml operations, each with its backward pass. */
import type { Graph } from './graph'
import type { Tensor } from './tensor'

export interface Activation {
  value: Tensor
  /** Turns the gradient of `value` into the gradient of the input. */
  backward: (gradient: Tensor) => Tensor
}

const unchanged = (value: Tensor): Activation => ({ value, backward: (gradient) => gradient })

/** Soft capping, as in Gemma 2: cap · tanh(input / cap). Without a cap, the input is returned unchanged. */
export function softCap(graph: Graph, input: Tensor, cap: number | undefined): Activation {
  if (!cap) return unchanged(input)
  const tanh = graph.tanh(graph.scale(input, 1 / cap))
  return {
    value: graph.scale(tanh, cap),
    backward: (gradient) => graph.multiply(gradient, graph.scale(graph.square(tanh), -1, 1)),
  }
}

/**
 * The activation x · sigmoid(linear·x + cubic·x³), a form that covers both SiLU and GELU. With a `limit`, the gate is
 * first clamped from above, and the other operand is clamped on both sides and then has `offset` added.
 */
export type GateActivation =
  readonly [linear: number, cubic: number] | readonly [linear: number, cubic: number, limit: number, offset: number]

const GELU_SCALE = 2 * Math.sqrt(2 / Math.PI)
export const SILU: GateActivation = [1, 0]
/** The tanh approximation of GELU. ggml's own is not used, because on the CPU it is read from a table of f16. */
export const GELU: GateActivation = [GELU_SCALE, 0.044715 * GELU_SCALE]

function clamp(graph: Graph, input: Tensor, least: number, most: number): Activation {
  const value = graph.clamp(input, least, most)
  function backward(gradient: Tensor) {
    const isClamped = graph.square(graph.sign(graph.subtract(input, value)))
    return graph.multiply(gradient, graph.scale(isClamped, -1, 1))
  }
  return { value, backward }
}

/** The two factors of a gated linear unit, whose product is its output. */
export function gateFactors(graph: Graph, activation: GateActivation, gate: Tensor, up: Tensor) {
  const [, , limit, offset] = activation
  if (!limit) return { gate: gateActivation(graph, gate, activation), up: unchanged(up) }
  const [clampedGate, clampedUp] = [clamp(graph, gate, -Infinity, limit), clamp(graph, up, -limit, limit)]
  const { value, backward } = gateActivation(graph, clampedGate.value, activation)
  return {
    gate: { value, backward: (gradient: Tensor) => clampedGate.backward(backward(gradient)) },
    up: { ...clampedUp, value: graph.scale(clampedUp.value, 1, offset) },
  }
}

export function gateActivation(graph: Graph, input: Tensor, [linear, cubic]: GateActivation): Activation {
  const square = graph.square(input)
  const isSilu = linear === 1 && cubic === 0
  const sigmoid = graph.sigmoid(isSilu ? input : graph.multiply(input, graph.scale(square, cubic, linear)))
  const value = graph.multiply(input, sigmoid)
  function backward(gradient: Tensor) {
    const complement = graph.scale(sigmoid, -1, 1)
    const chainFactor = isSilu ? complement : graph.multiply(complement, graph.scale(square, 3 * cubic, linear))
    return graph.multiply(gradient, graph.add(sigmoid, graph.multiply(value, chainFactor)))
  }
  return { value, backward }
}
