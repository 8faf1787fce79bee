import { sliceTopTokens, type TopTokens } from '../formats/top-tokens'
import type { Graph } from './graph'
import type { Primitives, Term } from './primitives'
import { evenRanges, type Range } from './ranges'
import type { Tensor } from './tensor'
import { likeliestTokens, negativeKl } from './top-k'

/**
 * Logits are computed for one chunk of tokens at a time. A chunk holds 32 MB of them, or `MIN_TOKENS` tokens if that is
 * more, since a smaller chunk would not repay the cost of dequantizing the output matrix.
 */
const CHUNK_FLOATS = 2 ** 23
const MIN_TOKENS = 192

/** The maximum number of tokens in one chunk of logits. */
export const maxLogitTokens = (vocabulary: number) => Math.max(MIN_TOKENS, Math.floor(CHUNK_FLOATS / vocabulary))

/** For each row, the token that should follow, or a teacher's distribution over the tokens that may. */
export type Targets = Int32Array | TopTokens

export interface LogProbabilities {
  /** The log-probability of each target, as [1, tokens]. For a distribution, it is the KL divergence, negated. */
  output: Tensor
  /**
   * The gradient of each token's log-probability with respect to its row of the input. It does not depend on the
   * objective, so it is computed in the forward pass, which lets the logits be freed.
   */
  inputGradient: Tensor
  /**
   * The token range of each chunk. If the output matrix is trained, its gradient needs each chunk's logit gradients
   * again (the probabilities minus 1 at the targets, [vocabulary, tokens]), so they can be recomputed.
   */
  chunks: (Range & { recomputeLogitGradients: () => Tensor })[]
}

const chunksOf = ({ input, weight }: Term) => evenRanges(input.shape[1], maxLogitTokens(weight.shape[1]))

function logitsOf(graph: Graph, primitives: Primitives, { input, weight }: Term, { start, length }: Range): Tensor {
  return primitives.project([{ input: graph.copy(graph.slice(input, 1, start, length)), weight }])
}

/** Computes the log-probability of each row's target under softmax(`input` · `weight`). `cap` soft-caps the logits. */
export function logProbabilities(
  graph: Graph,
  primitives: Primitives,
  term: Term,
  targets: Targets,
  cap?: number,
): LogProbabilities {
  const { weight } = term

  function predict({ start, length }: Range): { output: Tensor; logitGradients: Tensor } {
    const logits = logitsOf(graph, primitives, term, { start, length })
    return targets instanceof Int32Array
      ? primitives.crossEntropy(logits, targets.subarray(start, start + length), cap)
      : negativeKl(graph, logits, sliceTopTokens(targets, start, length), cap)
  }

  const ranges = chunksOf(term)
  const [outputs, inputGradients]: [Tensor[], Tensor[]] = [[], []]
  for (const range of ranges) {
    const { output, logitGradients } = predict(range)
    outputs.push(output)
    inputGradients.push(graph.scale(primitives.projectBackward([{ input: logitGradients, weight }]), -1))
  }
  return {
    output: graph.concatenate(outputs, 1),
    inputGradient: graph.concatenate(inputGradients, 1),
    chunks: ranges.map((range) => ({ ...range, recomputeLogitGradients: () => predict(range).logitGradients })),
  }
}

/** Finds each row's likeliest tokens, of the first `among`, in chunks as `logProbabilities` does. It has no gradient. */
export function topTokens(graph: Graph, primitives: Primitives, term: Term, among: number, cap?: number) {
  const chunks = chunksOf(term).map((range) =>
    likeliestTokens(graph, logitsOf(graph, primitives, term, range), among, cap),
  )
  const joined = (part: keyof TopTokens) =>
    graph.concatenate(
      chunks.map((chunk) => chunk[part]),
      1,
    )
  return { tokens: joined('tokens'), logProbabilities: joined('logProbabilities') }
}
