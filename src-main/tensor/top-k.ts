/**
 * Distributions that are cut down to their likeliest tokens, for distillation. These few passes over the logits cost
 * little beside the product that makes them, so every backend computes them with stock ggml operations.
 */
import { TOP_CLASSES, TOP_K, type TopTokens } from '../formats/top-tokens'
import { softCap } from './activations'
import type { Graph } from './graph'
import type { Tensor } from './tensor'

/** A logit that gives a probability of exactly 0. It is finite, since 0 times an infinity is NaN. */
const MASKED = -1e30

/** Reshapes [values, tokens] so that each value is a row of its own, which `getRows` can gather for each token. */
const asScalarRows = (graph: Graph, values: Tensor) => graph.reshape(values, [1, values.shape[0], values.shape[1]])

/** Returns the softmax of each row, and its log-sum-exp as [1, rows]. */
function softmaxWithLogSum(graph: Graph, logits: Tensor) {
  const rows = logits.shape[1]
  const argmax = graph.reshape(graph.argmax(logits), [1, rows])
  const largestOf = (values: Tensor) => graph.reshape(graph.getRows(asScalarRows(graph, values), argmax), [1, rows])
  const largestLogit = largestOf(logits)
  const probabilities = graph.softmax(logits)
  // Any value's logit less its log-probability is the log-sum-exp, but only the largest is sure not to underflow.
  return { probabilities, logSum: graph.subtract(largestLogit, graph.log(largestOf(probabilities))) }
}

/**
 * Takes `logits` [vocabulary, tokens], which it overwrites, and the `top` tokens [TOP_K, tokens]. Returns the classes'
 * log-probabilities, and `withinRest`, which is each other token's share of the last class. That class is summed from
 * its own tokens, since 1 less the sum of the top ones rounds to 0 for a confident model.
 */
function byClass(graph: Graph, logits: Tensor, top: Tensor) {
  const scalars = asScalarRows(graph, logits)
  const topLogits = graph.getRows(scalars, top)
  const others = graph.setRowsInPlace(scalars, graph.scale(topLogits, 0, MASKED), top)
  const rest = softmaxWithLogSum(graph, graph.reshape(others, logits.shape))
  const classes = graph.concatenate([graph.reshape(topLogits, top.shape), rest.logSum], 0)
  const logProbabilities = graph.subtract(classes, softmaxWithLogSum(graph, classes).logSum)
  return { logProbabilities, withinRest: rest.probabilities }
}

/**
 * Takes `raw` logits [vocabulary, tokens], which it may overwrite. Returns each row's likeliest `tokens` among the first
 * `among` of the vocabulary, as floats, and the classes' `logProbabilities`.
 */
export function likeliestTokens(graph: Graph, raw: Tensor, among: number, cap: number | undefined) {
  const top = graph.topK(graph.contiguous(graph.slice(raw, 0, 0, among)), TOP_K)
  // Only f32 tensors can be read, so each id is looked up in a table of the same numbers.
  const ids = graph.once(graph, 'token ids', () =>
    graph.input(
      new Float32Array(among).map((_, id) => id),
      [1, among],
    ),
  )
  return {
    tokens: graph.reshape(graph.getRows(ids, graph.reshape(top, [top.size])), top.shape),
    logProbabilities: byClass(graph, softCap(graph, raw, cap).value, top).logProbabilities,
  }
}

/**
 * The counterpart of `Primitives.crossEntropy` for a teacher's distribution. Returns −KL(teacher ‖ softmax(`raw`)) over
 * the teacher's classes as [1, tokens], and the gradient of the divergence with respect to the logits.
 */
export function negativeKl(graph: Graph, raw: Tensor, teacher: TopTokens, cap: number | undefined) {
  const tokens = raw.shape[1]
  const top = graph.input(teacher.tokens, [TOP_K, tokens])
  const logTeacher = graph.input(teacher.logProbabilities, [TOP_CLASSES, tokens])
  const { value: logits, backward } = softCap(graph, raw, cap)
  const { logProbabilities: logStudent, withinRest } = byClass(graph, logits, top)
  const wanted = graph.exp(logTeacher)
  const output = graph.sumRows(graph.multiply(wanted, graph.subtract(logStudent, logTeacher)))

  // A class's gradient is the student's probability less the teacher's. The last class's is shared among its tokens.
  const excess = graph.subtract(graph.exp(logStudent), wanted)
  const part = (start: number, length: number) => graph.copy(graph.slice(excess, 0, start, length))
  const ofRest = asScalarRows(graph, graph.multiply(withinRest, part(TOP_K, 1)))
  const gradients = graph.setRowsInPlace(ofRest, asScalarRows(graph, part(0, TOP_K)), top)
  return { output, logitGradients: backward(graph.reshape(gradients, raw.shape)) }
}
