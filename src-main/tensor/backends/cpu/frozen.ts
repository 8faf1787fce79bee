import { type ActivationName, type FrozenOperations, sigmoidForms } from '../../frozen'
import type { Graph } from '../../graph'
import type { Kernels } from './library'
import { tuned } from './primitives'

/** An activation's kind and coefficients, as `kernels/frozen.c` reads them. */
function activationArguments(activation: ActivationName | undefined): number[] {
  if (!activation) return [0, 0, 0]
  return activation === 'gelu_erf' ? [2, 0, 0] : [1, ...sigmoidForms[activation].slice(0, 2)]
}

export function tunedFrozen(graph: Graph, kernels: Kernels): FrozenOperations {
  return {
    linear(input, weight, { bias, activation, residual } = {}) {
      const inputs = [input, weight, bias, residual].filter((tensor) => tensor !== undefined)
      const settings = [...activationArguments(activation), Number(Boolean(bias))]
      return graph.kernel(kernels.frozen_linear, [weight.shape[1], input.shape[1]], inputs, settings)
    },
    layerNorm: (input, weight, bias, epsilon) =>
      graph.kernel(kernels.layer_norm, input.shape, [input, weight, bias], [epsilon]),
    rmsNorm: (input, weight, epsilon) => tuned(graph, kernels).rmsNorm(input, weight, epsilon),
    attention({ query, key, value, windows, mayRound = false }) {
      const [size, heads, count] = query.shape
      const bounds = windows ? [graph.once(windows, 'bounds', () => graph.input(windows))] : []
      const inputs = [query, key, value, ...bounds]
      return graph.kernel(kernels.full_attention, [size * heads, count], inputs, [Number(mayRound)])
    },
  }
}
