/** The table of gradient rules. `tape.ts` walks it. */
import type { GateActivation } from './activations'
import type { Rotary } from './ggml/nodes'
import type { Graph } from './graph'
import type { Predicted } from './log-probabilities'
import { pooled } from './pooling'
import type { Attended, Attention, OuterProduct, Primitives, Term } from './primitives'
import type { Tensor } from './tensor'
import type { TokenTree } from './token-tree'

/** What each operation keeps for its rule. */
export interface Saved {
  add: { left: Tensor; right: Tensor }
  bias: { input: Tensor; bias: Tensor }
  scale: { input: Tensor; factor: number }
  reshape: { input: Tensor }
  rows: { table: Tensor; indices: Int32Array }
  pool: { input: Tensor; indices: Int32Array }
  weigh: { input: Tensor; factors: Tensor }
  sigmoid: { input: Tensor; output: Tensor }
  softmax: { input: Tensor; output: Tensor }
  project: { terms: readonly Term[] }
  rmsNorm: { input: Tensor; weight: Tensor; epsilon: number }
  rope: { input: Tensor; tree: TokenTree; rotary: Rotary }
  gate: { activation: GateActivation; gate: Tensor; up: Tensor }
  attention: Attention & Pick<Attended, 'back'>
  logProbabilities: { hidden: Tensor; weight: Tensor } & Omit<Predicted, 'output'>
}

/**
 * A part of a tensor's gradient. Products are left undone, so that all those for one tensor become one operation, and
 * so that a frozen weight costs nothing. With `rows`, the value is that of those rows alone.
 */
export type Share =
  | { to: Tensor; value: Tensor; rows?: Int32Array }
  | { to: Tensor; through: Term }
  | { to: Tensor; outer: () => OuterProduct }

type Rule<Name extends keyof Saved> = (
  saved: Saved[Name],
  gradient: Tensor,
  tools: { graph: Graph; primitives: Primitives },
) => Share[]

export const rules: { [Name in keyof Saved]: Rule<Name> } = {
  add: ({ left, right }, gradient) => [
    { to: left, value: gradient },
    { to: right, value: gradient },
  ],

  bias: ({ input, bias }, gradient, { graph }) => [
    { to: input, value: gradient },
    { to: bias, value: graph.reshape(graph.sumRows(graph.transpose(gradient)), bias.shape) },
  ],

  scale: ({ input, factor }, gradient, { graph }) => [{ to: input, value: graph.scale(gradient, factor) }],

  reshape: ({ input }, gradient, { graph }) => [{ to: input, value: graph.reshape(gradient, input.shape) }],

  rows({ table, indices }, gradient, { graph }) {
    const rows = Int32Array.from(new Set(indices))
    return [{ to: table, value: pooled(graph, gradient, indices, rows), rows }]
  },

  pool: ({ input, indices }, gradient, { graph }) => [
    { to: input, value: graph.getRows(gradient, graph.input(indices)) },
  ],

  weigh: ({ input, factors }, gradient, { graph }) => [
    { to: input, value: graph.multiply(gradient, factors) },
    { to: factors, value: graph.sumRows(graph.multiply(gradient, input)) },
  ],

  sigmoid: ({ input, output }, gradient, { graph }) => [
    { to: input, value: graph.multiply(graph.multiply(gradient, output), graph.scale(output, -1, 1)) },
  ],

  softmax({ input, output }, gradient, { graph }) {
    const centred = graph.subtract(gradient, graph.sumRows(graph.multiply(gradient, output)))
    return [{ to: input, value: graph.multiply(centred, output) }]
  },

  project: ({ terms }, gradient) =>
    terms.flatMap(({ input, weight, groups }) => [
      { to: input, through: { input: gradient, weight, groups } },
      { to: weight, outer: () => ({ input, gradient, groups }) },
    ]),

  rmsNorm({ input, weight, epsilon }, gradient, { graph, primitives }) {
    const toWeight = graph.sumRows(graph.transpose(graph.multiply(graph.rmsNorm(input, epsilon), gradient)))
    return [
      { to: weight, value: graph.reshape(toWeight, weight.shape) },
      { to: input, value: primitives.rmsNormBack(input, weight, epsilon, gradient) },
    ]
  },

  // A rotation's transpose is the rotation back.
  rope({ input, tree, rotary }, gradient, { graph }) {
    const negated = graph.once(tree, 'negated positions', () => graph.input(tree.positions.map((place) => -place)))
    return [{ to: input, value: graph.rope(gradient, negated, rotary) }]
  },

  gate({ activation, gate, up }, gradient, { primitives }) {
    const back = primitives.gateBack(activation, gate, up, gradient)
    return [
      { to: gate, value: back.gate },
      { to: up, value: back.up },
    ]
  },

  attention(saved, gradient) {
    const back = saved.back(gradient)
    return (['query', 'key', 'value'] as const).map((part) => ({ to: saved[part], value: back[part] }))
  },

  logProbabilities: ({ hidden, weight, slope, chunks }, gradient, { graph }) => [
    { to: hidden, value: graph.multiply(slope, gradient) },
    ...chunks.map(({ start, length, errorsAgain }) => ({
      to: weight,
      outer() {
        const [rows, factors] = [hidden, gradient].map((whole) => graph.copy(graph.slice(whole, 1, start, length)))
        return { input: graph.multiply(rows!, graph.scale(factors!, -1)), gradient: errorsAgain() }
      },
    })),
  ],
}
