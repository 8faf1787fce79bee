import type { Convolution, ConvolutionPrimitives } from '../../convolution'
import type { Graph } from '../../graph'
import { parentsOf } from '../../token-tree'
import type { Kernels } from './library'

export function tunedConvolution(graph: Graph, kernels: Kernels): ConvolutionPrimitives {
  const operands = ({ input, weight, tree }: Convolution) => [
    input,
    graph.once(weight, 'taps', () => graph.transpose(weight)),
    graph.once(tree, 'parents', () => graph.input(parentsOf(tree))),
  ]
  const settings = ({ form }: Convolution) => [Number(form === 'gated')]

  return {
    convolve(convolution) {
      const shape = [convolution.weight.shape[1], convolution.input.shape[1]]
      return graph.kernel(kernels.convolve, shape, operands(convolution), settings(convolution))
    },

    convolveBackward(convolution, gradient) {
      const { input, weight } = convolution
      const [taps, channels] = weight.shape
      const inputs = [...operands(convolution), gradient]
      const both = graph.kernel(kernels.convolve_backward, [input.size + weight.size], inputs, settings(convolution))
      return {
        input: graph.section(both, 0, input.shape),
        weight: graph.transpose(graph.section(both, input.size, [channels, taps])),
      }
    },
  }
}
