import type { Graph } from './graph'
import type { Primitives, Term } from './primitives'
import { evenRanges, type Range } from './ranges'
import type { Tensor } from './tensor'

/** Logits exist for one chunk of tokens at a time: 32 MB of them, or enough tokens to repay unpacking the matrix. */
const CHUNK_FLOATS = 2 ** 23
const MIN_TOKENS = 192

export const logitRows = (vocabulary: number) => Math.max(MIN_TOKENS, Math.floor(CHUNK_FLOATS / vocabulary))

export interface Predicted {
  /** [1, tokens]. */
  output: Tensor
  /** Its derivative by each row of the input. Taking it now, whatever the objective will be, lets the logits go. */
  slope: Tensor
  /** A trained matrix needs each chunk's probabilities once more, less 1 at the targets: [vocabulary, tokens]. */
  chunks: (Range & { errorsAgain: () => Tensor })[]
}

/** The log-probability of each row's target under the softmax of `input` times `weight`. */
export function logProbabilities(
  graph: Graph,
  primitives: Primitives,
  { input, weight }: Term,
  targets: Int32Array,
  cap?: number,
): Predicted {
  const vocabulary = weight.shape[1]

  function predict({ start, length }: Range): { output: Tensor; errors: Tensor } {
    const logits = primitives.project([{ input: graph.copy(graph.slice(input, 1, start, length)), weight }])
    return primitives.crossEntropy(logits, targets.subarray(start, start + length), cap)
  }

  const ranges = evenRanges(targets.length, logitRows(vocabulary))
  const [outputs, slopes]: [Tensor[], Tensor[]] = [[], []]
  for (const range of ranges) {
    const { output, errors } = predict(range)
    outputs.push(output)
    slopes.push(graph.scale(primitives.projectBack([{ input: errors, weight }]), -1))
  }
  return {
    output: graph.concatenate(outputs, 1),
    slope: graph.concatenate(slopes, 1),
    chunks: ranges.map((range) => ({ ...range, errorsAgain: () => predict(range).errors })),
  }
}
