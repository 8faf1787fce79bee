/** The short convolution in stock ggml operations, as a series of gathers of each token's parent. */
import { gateActivation, SILU } from '../../activations'
import type { Convolution, ConvolutionPrimitives } from '../../convolution'
import type { Graph } from '../../graph'
import { scatterAdd } from '../../scatter-add'
import type { Tensor } from '../../tensor'
import { parentsOf, type TokenTree } from '../../token-tree'

export function portableConvolution(graph: Graph): ConvolutionPrimitives {
  /** Gathers rows, with a row of zeros for an index of −1. The indices are shared among layers by their `name`. */
  function gather(rows: Tensor, tree: TokenTree, name: string, indices: () => Int32Array): Tensor {
    const count = rows.shape[1]
    const shared = graph.once(tree, name, () => graph.input(indices().map((index) => (index < 0 ? count : index))))
    return graph.getRows(graph.padTo(rows, 1, count + 1), shared)
  }

  const fromParents = (rows: Tensor, tree: TokenTree) => gather(rows, tree, 'parents or zeros', () => parentsOf(tree))

  /** The transpose of `fromParents`. A first child directly follows its parent, so only the others need scattering. */
  function sumOfChildren(rows: Tensor, tree: TokenTree): Tensor {
    const parents = parentsOf(tree)
    const next = () => parents.map((_, token) => (parents[token + 1] === token ? token + 1 : -1))
    const ofFirst = gather(rows, tree, 'first children', next)
    const later = parents
      .map((_, token) => token)
      .filter((token) => parents[token]! >= 0 && parents[token] !== token - 1)
    if (later.length === 0) return ofFirst
    const theirParents = later.map((token) => parents[token]!)
    const forks = Int32Array.from(new Set(theirParents))
    const ofLater = gather(rows, tree, 'later children', () => later)
    const sums = scatterAdd(graph, ofLater, theirParents, forks)
    return graph.add(
      ofFirst,
      gather(sums, tree, 'forks', () => parents.map((_, token) => forks.indexOf(token))),
    )
  }

  /** `taps[d]` and `shifted[d]` belong to the ancestor at distance d. `parts` are the gated form's B, C and x. */
  function expand({ input, weight, tree, form }: Convolution) {
    const [count, channels] = weight.shape
    const byTap = graph.transpose(weight)
    const taps = Array.from({ length: count }, (_, distance) => graph.slice(byTap, 1, count - 1 - distance, 1))
    const part = (index: number) => graph.copy(graph.slice(input, 0, index * channels, channels))
    const parts = form === 'gated' ? { b: part(0), c: part(1), x: part(2) } : undefined
    const shifted = [parts ? graph.multiply(parts.b, parts.x) : input]
    while (shifted.length < count) shifted.push(fromParents(shifted.at(-1)!, tree))
    return {
      taps,
      parts,
      shifted,
      sum: graph.sum(taps.map((tap, distance) => graph.multiply(shifted[distance]!, tap))),
    }
  }

  return {
    convolve(convolution) {
      const { parts, sum } = expand(convolution)
      return parts ? graph.multiply(sum, parts.c) : gateActivation(graph, sum, SILU).value
    },

    convolveBackward(convolution, gradient) {
      const { taps, parts, shifted, sum } = expand(convolution)
      const ofSum = parts ? graph.multiply(gradient, parts.c) : gateActivation(graph, sum, SILU).backward(gradient)
      const ofTaps = shifted.map((rows) => graph.sumRows(graph.transpose(graph.multiply(rows, ofSum))))
      // Horner's scheme: the farthest tap's share is passed up the tree once for each tap that is nearer.
      const ofOperand = taps
        .map((tap) => graph.multiply(ofSum, tap))
        .reduceRight((farther, share) => graph.add(share, sumOfChildren(farther, convolution.tree)))
      const ofParts = parts
        ? [graph.multiply(ofOperand, parts.x), graph.multiply(gradient, sum), graph.multiply(ofOperand, parts.b)]
        : [ofOperand]
      return { input: graph.concatenate(ofParts, 0), weight: graph.concatenate(ofTaps.toReversed(), 0) }
    },
  }
}
