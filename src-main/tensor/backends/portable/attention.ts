import { softCap } from '../../activations'
import type { Graph } from '../../graph'
import type { Attention, AttentionResult, CachedAttention } from '../../primitives'
import { evenRanges, type Range } from '../../ranges'
import type { Tensor } from '../../tensor'
import { firstReaders } from '../../token-tree'

/** Scores are computed for this many queries at a time, and are recomputed in the backward pass rather than kept. */
const QUERIES = 256

/** The number of keys that a range of queries reads: all up to its last, and on to the end of that one's span. */
function keyCount({ start, length }: Range, spans: readonly Range[]): number {
  const begun = spans.filter((span) => span.start < start + length)
  return begun.reduce((end, span) => Math.max(end, span.start + span.length), start + length)
}

/** The additive mask for a range of queries, as [keys, queries]: 0 where a query attends to a key, or else −∞. */
function mask(graph: Graph, { tree, spans = [], window = Infinity }: Attention, range: Range): Tensor {
  const { start, length } = range
  const sees = (query: number, key: number) =>
    query < tree.ends[key]! && tree.positions[query]! - tree.positions[key]! < window
  return graph.once(tree, `mask ${start} ${window} ${JSON.stringify(spans)}`, () => {
    const [keys, firsts] = [keyCount(range, spans), firstReaders(tree.ends.length, spans)]
    const values = new Float32Array(keys * length).fill(-Infinity)
    for (let row = 0; row < length; row++) {
      for (let key = 0; firsts[key]! <= start + row; key++) if (sees(start + row, key)) values[row * keys + key] = 0
    }
    return graph.input(values, [keys, length])
  })
}

export function portableAttention(graph: Graph, attention: Attention): AttentionResult {
  const { query, key, value, spans = [], scale, cap, sinks } = attention
  const [, kvHeads, tokens] = key.shape
  const ranges = evenRanges(tokens, QUERIES)
  /** Takes a range of tokens from [head size, heads, tokens], and returns them as [head size, tokens, heads]. */
  const byHead = (source: Tensor, { start, length }: Range) =>
    graph.swapAxes(graph.slice(source, 2, start, length), 1, 2)
  const byToken = (source: Tensor) => graph.swapAxes(source, 1, 2)

  function attentionWeights(range: Range) {
    const seen = { start: 0, length: keyCount(range, spans) }
    const [queries, keys, values] = [byHead(query, range), byHead(key, seen), byHead(value, seen)]
    const scores = softCap(graph, graph.matmul(keys, queries), cap && cap / scale)
    const weights = graph.attentionWeights(scores.value, mask(graph, attention, range), scale, sinks)
    return { queries, keys, values, scores, weights }
  }

  /**
   * Returns a key or value gradient: the sum of `rows`, weighted by `weights` [keys, queries, heads], over the queries
   * and over the heads that share a KV head.
   */
  function sumForKeys(weights: Tensor, rows: Tensor): Tensor {
    const grouped = (source: Tensor) => graph.transpose(graph.reshape(source, [source.shape[0], -1, kvHeads]))
    return graph.padTo(byToken(graph.matmul(grouped(rows), grouped(weights))), 2, tokens)
  }

  const outputs = ranges.map((range) => {
    const { values, weights } = attentionWeights(range)
    return byToken(graph.matmul(graph.transpose(values), weights))
  })

  function backward(gradient: Tensor) {
    const queryGradients: Tensor[] = []
    let keyGradient: Tensor | undefined
    let valueGradient: Tensor | undefined
    let sinkGradient: Tensor | undefined
    const plus = (total: Tensor | undefined, part: Tensor) => (total ? graph.add(total, part) : part)
    for (const range of ranges) {
      const { queries, keys, values, scores, weights } = attentionWeights(range)
      const outputGradient = byHead(gradient, range)
      const weightGradient = graph.matmul(values, outputGradient)
      const centred = graph.subtract(weightGradient, graph.sumRows(graph.multiply(weights, weightGradient)))
      const softmaxGradient = graph.multiply(centred, weights)
      const scoreGradient = scores.backward(graph.scale(softmaxGradient, scale))
      // The gradients of a softmax's inputs sum to zero, so the sink's is the negated sum of the others.
      if (sinks) {
        const sums = graph.sumRows(graph.reshape(graph.sumRows(softmaxGradient), [range.length, -1]))
        sinkGradient = plus(sinkGradient, graph.scale(graph.reshape(sums, sinks.shape), -1))
      }
      queryGradients.push(byToken(graph.matmul(graph.transpose(keys), scoreGradient)))
      keyGradient = plus(keyGradient, sumForKeys(scoreGradient, queries))
      valueGradient = plus(valueGradient, sumForKeys(weights, outputGradient))
    }
    return {
      query: graph.concatenate(queryGradients, 2),
      key: keyGradient!,
      value: valueGradient!,
      sinks: sinkGradient,
    }
  }

  return { output: graph.concatenate(outputs, 2), backward }
}

export function portableCachedAttention(
  graph: Graph,
  { query, key, value, keys, tree, scale, window = Infinity, cap, sinks }: CachedAttention,
): Tensor {
  const [size, , tokens] = query.shape
  const count = keys.length / 4
  const cells = graph.once(keys, 'cells', () => graph.input(keys.filter((_, index) => index % 4 === 0)))
  const visible = graph.once(keys, `mask ${window}`, () => {
    const values = new Float32Array(count * tokens).fill(-Infinity)
    for (let index = 0; index < count; index++) {
      const [, position, first, end] = keys.subarray(4 * index, 4 * index + 4)
      for (let token = first!; token < end!; token++) {
        if (tree.positions[token]! - position! < window) values[token * count + index] = 0
      }
    }
    return graph.input(values, [count, tokens])
  })
  /** Gathers the cells as [head size, keys, KV heads]. */
  const byHead = (cache: Tensor) => graph.swapAxes(graph.reshape(graph.getRows(cache, cells), [size, -1, count]), 1, 2)
  const scores = softCap(graph, graph.matmul(byHead(key), graph.swapAxes(query, 1, 2)), cap && cap / scale)
  const weights = graph.attentionWeights(scores.value, visible, scale, sinks)
  return graph.swapAxes(graph.matmul(graph.transpose(byHead(value)), weights), 1, 2)
}
