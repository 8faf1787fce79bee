import type { Graph } from './graph'
import type { Primitives } from './primitives'
import { evenRanges } from './ranges'
import type { Tensor } from './tensor'

/** Logits exist for one chunk of tokens at a time: 32 MB of them, or enough tokens to repay unpacking the matrix. */
const CHUNK_FLOATS = 2 ** 23
const FEWEST_TOKENS = 64

/**
 * The log-probability of each row's target under the softmax of `hidden` times `weight`, as [1, tokens]. `slope` is
 * its derivative by that row of `hidden`. Taking it now, whatever the objective will be, is what lets the logits go.
 */
export function logProbabilities(
  graph: Graph,
  primitives: Primitives,
  { input: hidden, weight }: { input: Tensor; weight: Tensor },
  targets: Int32Array,
): { output: Tensor; slope: Tensor } {
  const vocabulary = weight.shape[1]
  const most = Math.max(FEWEST_TOKENS, Math.floor(CHUNK_FLOATS / vocabulary))
  const chunks = evenRanges(targets.length, most).map(({ start, length }) => {
    // With each value as a row of its own, taking rows picks one value for each token.
    const singles = (values: Tensor) => graph.reshape(values, [1, vocabulary, length])
    const logits = primitives.project([{ input: graph.copy(graph.slice(hidden, 1, start, length)), weight }])
    const target = graph.input(targets.subarray(start, start + length), [1, length])
    const likeliest = graph.reshape(graph.argmax(logits), [1, length])
    const gap = graph.subtract(graph.getRows(singles(logits), target), graph.getRows(singles(logits), likeliest))

    // The target's own probability can round to zero. The largest cannot.
    const probabilities = singles(graph.softmax(logits))
    const output = graph.add(gap, graph.log(graph.getRows(probabilities, likeliest)))
    const lessOne = graph.scale(graph.getRows(probabilities, target), 1, -1)
    const errors = graph.reshape(graph.setRowsInPlace(probabilities, lessOne, target), logits.shape)
    const slope = graph.scale(primitives.projectBack([{ input: errors, weight }]), -1)
    return { output: graph.reshape(output, [1, length]), slope }
  })
  const joined = (part: 'output' | 'slope') =>
    graph.concatenate(
      chunks.map((chunk) => chunk[part]),
      1,
    )
  return { output: joined('output'), slope: joined('slope') }
}
