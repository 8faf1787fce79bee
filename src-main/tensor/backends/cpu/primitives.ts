import type { Graph } from '../../graph'
import type { Primitives, Term } from '../../primitives'
import { evenRanges } from '../../ranges'
import { firstReaders } from '../../token-tree'
import { tunedConvolution } from './convolution'
import { tunedCachedDeltaRule, tunedDeltaRule } from './delta-rule'
import type { Kernels } from './library'

/**
 * The terms of one kernel call. A custom ggml operation has at most nine inputs: two per term, and the group bounds.
 */
const MAX_TERMS = 4

/** Implements the primitives on our own CPU kernels. The C sources in `kernels/` describe the layout of each result. */
export function tuned(graph: Graph, kernels: Kernels): Primitives {
  const bounds = (groups: Int32Array | undefined) =>
    groups ? [graph.once(groups, 'bounds', () => graph.input(groups))] : []

  function sumOfProducts(kernel: bigint, width: number, terms: readonly Term[], inBytes: boolean) {
    const last = bounds(terms[0]!.groups)
    const parts = evenRanges(terms.length, MAX_TERMS).map(({ start, length }) => {
      const inputs = terms.slice(start, start + length).flatMap(({ input, weight }) => [input, weight])
      return graph.kernel(kernel, [width, inputs[0]!.shape[1]], [...inputs, ...last], [Number(inBytes)])
    })
    return graph.sum(parts)
  }

  return {
    project: (terms) => sumOfProducts(kernels.project, terms[0]!.weight.shape[1], terms, graph.byteProducts.forward),
    projectBackward: (terms) =>
      sumOfProducts(kernels.project_backward, terms[0]!.weight.shape[0], terms, graph.byteProducts.backward),
    addOuterProduct: (into, { input, gradient, groups }) =>
      graph.keep(graph.kernel(kernels.add_outer_product, into, [input, gradient, ...bounds(groups)])),

    rmsNorm: (input, weight, epsilon) => graph.kernel(kernels.rms_norm, input.shape, [input, weight], [epsilon]),
    rmsNormBackward: (input, weight, epsilon, gradient) =>
      graph.kernel(kernels.rms_norm_backward, input.shape, [input, weight, gradient], [epsilon]),

    gate: (activation, gate, up) => graph.kernel(kernels.gate, gate.shape, [gate, up], activation),
    gateBackward(activation, gate, up, gradient) {
      const both = graph.kernel(kernels.gate_backward, [2 * gate.size], [gate, up, gradient], activation)
      return { gate: graph.section(both, 0, gate.shape), up: graph.section(both, gate.size, up.shape) }
    },

    crossEntropy(logits, targets, cap = 0) {
      const targetIds = graph.input(targets)
      const forward = graph.kernel(kernels.log_probabilities, [2 * targets.length], [logits, targetIds], [cap])
      const logitGradients = graph.kernel(kernels.logit_gradients, logits, [targetIds, forward], [cap])
      return { output: graph.section(forward, 0, [1, targets.length]), logitGradients }
    },

    ...tunedConvolution(graph, kernels),
    deltaRule: (rule) => tunedDeltaRule(graph, kernels, rule),
    cachedDeltaRule: (rule, cached) => tunedCachedDeltaRule(graph, kernels, rule, cached),

    squaredNorms: (rows) => graph.kernel(kernels.squared_norms, [1, rows.shape[1]], [rows]),
    adamw: (weights, gradient, moments, step) =>
      graph.keep(graph.kernel(kernels.adamw, weights, [gradient, ...moments], step)),

    cachedAttention({ query, key, value, keys, tree, scale, window = 0, cap = 0, sinks }) {
      const entries = graph.once(keys, 'entries', () => graph.input(keys, [4, keys.length / 4]))
      const positions = graph.once(tree, 'positions', () => graph.input(tree.positions))
      const inputs = [query, key, value, entries, positions, ...(sinks ? [sinks] : [])]
      return graph.kernel(kernels.cached_attention, query.shape, inputs, [scale, window, cap])
    },

    attention({ query, key, value, tree, spans = [], scale, window = 0, cap = 0, sinks }) {
      const [, heads, tokens] = query.shape
      const readers = graph.once(tree, `readers ${JSON.stringify(spans)}`, () =>
        graph.input(Int32Array.from([...firstReaders(tokens, spans), ...tree.ends])),
      )
      const positions = graph.once(tree, 'positions as floats', () => graph.input(Float32Array.from(tree.positions)))
      const [inputs, settings] = [
        [query, key, value, readers, positions],
        [scale, window, cap],
      ]
      const last = sinks ? [sinks] : []
      const result = graph.kernel(kernels.attention, [query.size + heads * tokens], [...inputs, ...last], settings)
      return {
        output: graph.section(result, 0, query.shape),
        backward(gradient) {
          const all = graph.kernel(
            kernels.attention_backward,
            [3 * query.size + heads],
            [...inputs, result, gradient, ...last],
            settings,
          )
          // The kernel writes key and value gradients per query head, so sum the heads that share a KV head.
          const sumOverGroup = (start: number) =>
            graph.sum(
              Array.from({ length: heads / key.shape[1] }, (_, member) =>
                graph.section(all, start + member * key.size, key.shape),
              ),
            )
          return {
            query: graph.section(all, 0, query.shape),
            key: sumOverGroup(query.size),
            value: sumOverGroup(2 * query.size),
            sinks: sinks && graph.section(all, 3 * query.size, sinks.shape),
          }
        },
      }
    },
  }
}
