import { tunedFrozen } from './backends/cpu/frozen'
import { portableFrozen } from './backends/portable/frozen'
import type { FrozenOperations } from './frozen'
import type { Graph } from './graph'
import { check, MAX_HEAD_SIZE, sameShape } from './operations'

/** Checks shapes, and then uses the CPU kernels if the graph's device has them. */
export function frozenOperations(graph: Graph): FrozenOperations {
  const { kernels } = graph.device
  const path = kernels ? tunedFrozen(graph, kernels) : portableFrozen(graph)
  return {
    linear(input, weight, epilogue = {}) {
      const [[inputs, outputs], tokens] = [weight.shape, input.shape[1]]
      check(input.size === inputs * tokens && weight.size === inputs * outputs, 'linear', input, weight)
      if (epilogue.bias) check(epilogue.bias.size === outputs, 'linear', weight, epilogue.bias)
      if (epilogue.residual) check(epilogue.residual.size === outputs * tokens, 'linear', weight, epilogue.residual)
      return path.linear(input, weight, epilogue)
    },
    layerNorm(input, weight, bias, epsilon) {
      check(weight.size === input.shape[0] && bias.size === weight.size, 'layerNorm', input, weight, bias)
      return path.layerNorm(input, weight, bias, epsilon)
    },
    rmsNorm(input, weight, epsilon) {
      check(weight.size === input.shape[0], 'rmsNorm', input, weight)
      return path.rmsNorm(input, weight, epsilon)
    },
    attention(attention) {
      const { query, key, value, windows } = attention
      const [size, heads, count] = query.shape
      const hasHeads = size <= MAX_HEAD_SIZE && key.shape[0] === size && key.shape[1] === heads
      const rises = windows?.every((bound, index) => (index === 0 ? bound === 0 : bound > windows[index - 1]!))
      const isCovered = !windows || (rises! && windows.at(-1) === count && key.shape[2] === count)
      check(hasHeads && isCovered && sameShape(key, value), 'attention', query, key, value)
      return path.attention(attention)
    },
  }
}
