/** The table of gradient rules. `tape.ts` walks it. */
import type { Rotary } from './ggml/nodes'
import type { Graph } from './graph'
import type { Attended, Attention, Primitives, Term } from './primitives'
import type { Tensor } from './tensor'
import type { TokenTree } from './token-tree'

/** What each operation keeps for its rule. */
export interface Saved {
  add: { left: Tensor; right: Tensor }
  scale: { input: Tensor; factor: number }
  reshape: { input: Tensor }
  rows: { table: Tensor; indices: Int32Array }
  project: { terms: readonly Term[] }
  rmsNorm: { input: Tensor; weight: Tensor; epsilon: number }
  rope: { input: Tensor; tree: TokenTree; rotary: Rotary }
  swiglu: { gate: Tensor; up: Tensor }
  attention: Attention & Pick<Attended, 'back'>
  logProbabilities: { hidden: Tensor; slope: Tensor }
}

/** A part of a tensor's gradient. Products are left undone, so that all those for one tensor become one operation. */
export type Share =
  | { to: Tensor; value: Tensor }
  | { to: Tensor; through: Term }
  | { to: Tensor; outer: { input: Tensor; gradient: Tensor } }

type Rule<Name extends keyof Saved> = (
  saved: Saved[Name],
  gradient: Tensor,
  tools: { graph: Graph; primitives: Primitives },
) => Share[]

/** For each row of a table, the place in `indices` of its first use, then of its second, and so on; or `none`. */
function usesOfRows(indices: Int32Array, rows: number, none: number): Int32Array[] {
  const rounds: Int32Array[] = []
  const counts = new Int32Array(rows)
  indices.forEach((row, place) => {
    const round = (rounds[counts[row]!++] ??= new Int32Array(rows).fill(none))
    round[row] = place
  })
  return rounds
}

export const rules: { [Name in keyof Saved]: Rule<Name> } = {
  add: ({ left, right }, gradient) => [
    { to: left, value: gradient },
    { to: right, value: gradient },
  ],

  scale: ({ input, factor }, gradient, { graph }) => [{ to: input, value: graph.scale(gradient, factor) }],

  reshape: ({ input }, gradient, { graph }) => [{ to: input, value: graph.reshape(gradient, input.shape) }],

  // Not every backend can scatter, and none does it in a fixed order. So each row gathers, from zeros when unused.
  rows({ table, indices }, gradient, { graph }) {
    const padded = graph.padTo(gradient, 1, indices.length + 1)
    const rounds = usesOfRows(indices, table.shape[1], indices.length)
    return rounds.map((places) => ({ to: table, value: graph.getRows(padded, graph.input(places)) }))
  },

  project: ({ terms }, gradient) =>
    terms.flatMap(({ input, weight }) => [
      { to: input, through: { input: gradient, weight } },
      { to: weight, outer: { input, gradient } },
    ]),

  rmsNorm: ({ input, weight, epsilon }, gradient, { primitives }) => [
    { to: input, value: primitives.rmsNormBack(input, weight, epsilon, gradient) },
  ],

  // A rotation's transpose is the rotation back.
  rope({ input, tree, rotary }, gradient, { graph }) {
    const negated = graph.once(tree, 'negated positions', () => graph.input(tree.positions.map((place) => -place)))
    return [{ to: input, value: graph.rope(gradient, negated, rotary) }]
  },

  swiglu({ gate, up }, gradient, { primitives }) {
    const back = primitives.swigluBack(gate, up, gradient)
    return [
      { to: gate, value: back.gate },
      { to: up, value: back.up },
    ]
  },

  attention(saved, gradient) {
    const back = saved.back(gradient)
    return (['query', 'key', 'value'] as const).map((part) => ({ to: saved[part], value: back[part] }))
  },

  logProbabilities: ({ hidden, slope }, gradient, { graph }) => [
    { to: hidden, value: graph.multiply(slope, gradient) },
  ],
}
