/** The gradient rule of each operation in `operations.ts`. `tape.ts` applies them during the backward pass. */
import type { GateActivation } from './activations'
import type { Convolution } from './convolution'
import type { DeltaInputs, DeltaResult } from './delta-rule'
import type { Rotary } from './ggml/nodes'
import type { Graph } from './graph'
import type { LogProbabilities } from './log-probabilities'
import { scatterAdd } from './scatter-add'
import type { Attention, AttentionResult, OuterProduct, Primitives, Term } from './primitives'
import type { Tensor } from './tensor'

/** What each operation saves in the forward pass for its gradient rule. */
export interface Saved {
  add: { left: Tensor; right: Tensor }
  bias: { input: Tensor; bias: Tensor }
  multiply: { left: Tensor; right: Tensor }
  split: { input: Tensor }
  scale: { input: Tensor; factor: number }
  reshape: { input: Tensor }
  rows: { table: Tensor; indices: Int32Array }
  pool: { input: Tensor; indices: Int32Array }
  weigh: { input: Tensor; factors: Tensor }
  sigmoid: { input: Tensor; output: Tensor }
  logSigmoid: { input: Tensor; sigmoid: Tensor }
  softplus: { input: Tensor }
  softmax: { input: Tensor; output: Tensor }
  project: { terms: readonly Term[] }
  rmsNorm: { input: Tensor; weight: Tensor; epsilon: number }
  rope: { input: Tensor; negated: () => Tensor; rotary: Rotary }
  gate: { activation: GateActivation; gate: Tensor; up: Tensor }
  convolve: Convolution
  deltaRule: DeltaInputs & Pick<DeltaResult, 'backward'>
  attention: Attention & Pick<AttentionResult, 'backward'>
  logProbabilities: { hidden: Tensor; weight: Tensor } & Omit<LogProbabilities, 'output'>
}

/**
 * One contribution to the gradient of the tensor `to`. It has one of three forms.
 *
 * `value` is the contribution itself. With `rows`, it is sparse, and holds the gradient of those rows only.
 *
 * `through` is an output gradient that has yet to be multiplied by a weight. The product is deferred so that all such
 * products for one tensor become a single operation.
 *
 * `outer` gives the operands of a weight's gradient. It is a function so that nothing is built for a frozen weight.
 */
export type GradientPart =
  | { to: Tensor; value: Tensor; rows?: Int32Array }
  | { to: Tensor; through: Term }
  | { to: Tensor; outer: () => OuterProduct }

type Rule<Name extends keyof Saved> = (
  saved: Saved[Name],
  gradient: Tensor,
  tools: { graph: Graph; primitives: Primitives },
) => GradientPart[]

export const rules: { [Name in keyof Saved]: Rule<Name> } = {
  add: ({ left, right }, gradient) => [
    { to: left, value: gradient },
    { to: right, value: gradient },
  ],

  bias: ({ input, bias }, gradient, { graph }) => [
    { to: input, value: gradient },
    { to: bias, value: graph.reshape(graph.sumRows(graph.transpose(gradient)), bias.shape) },
  ],

  multiply({ left, right }, gradient, { graph }) {
    const product = graph.multiply(gradient, left)
    const summed = () => graph.sumRows(graph.transpose(graph.reshape(product, [right.size, -1])))
    return [
      { to: left, value: graph.multiply(gradient, right) },
      { to: right, value: right.size === left.size ? product : graph.reshape(summed(), right.shape) },
    ]
  },

  // The tape has already joined the gradients of the parts.
  split: ({ input }, gradient) => [{ to: input, value: gradient }],

  scale: ({ input, factor }, gradient, { graph }) => [{ to: input, value: graph.scale(gradient, factor) }],

  reshape: ({ input }, gradient, { graph }) => [{ to: input, value: graph.reshape(gradient, input.shape) }],

  rows({ table, indices }, gradient, { graph }) {
    const rows = Int32Array.from(new Set(indices))
    return [{ to: table, value: scatterAdd(graph, gradient, indices, rows), rows }]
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

  logSigmoid: ({ input, sigmoid }, gradient, { graph }) => [
    { to: input, value: graph.multiply(gradient, graph.scale(sigmoid, -1, 1)) },
  ],

  softplus: ({ input }, gradient, { graph }) => [{ to: input, value: graph.multiply(gradient, graph.sigmoid(input)) }],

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
    const weightGradient = graph.sumRows(graph.transpose(graph.multiply(graph.rmsNorm(input, epsilon), gradient)))
    return [
      { to: weight, value: graph.reshape(weightGradient, weight.shape) },
      { to: input, value: primitives.rmsNormBackward(input, weight, epsilon, gradient) },
    ]
  },

  // The transpose of a rotation is its inverse, which is RoPE at the negated positions.
  rope({ input, negated, rotary }, gradient, { graph }) {
    return [{ to: input, value: graph.rope(gradient, negated(), rotary) }]
  },

  gate({ activation, gate, up }, gradient, { primitives }) {
    const backward = primitives.gateBackward(activation, gate, up, gradient)
    return [
      { to: gate, value: backward.gate },
      { to: up, value: backward.up },
    ]
  },

  convolve(saved, gradient, { primitives }) {
    const backward = primitives.convolveBackward(saved, gradient)
    return (['input', 'weight'] as const).map((part) => ({ to: saved[part], value: backward[part] }))
  },

  deltaRule(saved, gradient) {
    const backward = saved.backward(gradient)
    return (['mixed', 'logDecay', 'strength'] as const).map((part) => ({ to: saved[part], value: backward[part] }))
  },

  attention(saved, gradient) {
    const backward = saved.backward(gradient)
    const parts = (['query', 'key', 'value'] as const).map((part) => ({ to: saved[part], value: backward[part] }))
    return saved.sinks ? [...parts, { to: saved.sinks, value: backward.sinks! }] : parts
  },

  logProbabilities: ({ hidden, weight, inputGradient, chunks }, gradient, { graph }) => [
    { to: hidden, value: graph.multiply(inputGradient, gradient) },
    ...chunks.map(({ start, length, recomputeLogitGradients }) => ({
      to: weight,
      outer() {
        const [rows, factors] = [hidden, gradient].map((whole) => graph.copy(graph.slice(whole, 1, start, length)))
        return { input: graph.multiply(rows!, graph.scale(factors!, -1)), gradient: recomputeLogitGradients() }
      },
    })),
  ],
}
