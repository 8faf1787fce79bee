import { softCap } from '../../activations'
import type { Graph } from '../../graph'
import type { Attended, Attention } from '../../primitives'
import { evenRanges, type Range } from '../../ranges'
import type { Tensor } from '../../tensor'
import type { TokenTree } from '../../token-tree'

/** Scores exist for this many queries at a time, and are computed again for the gradient. */
const QUERIES = 256

/** [keys up to the last query, queries]: 0 where the query sees the key, and −∞ elsewhere. */
function mask(graph: Graph, tree: TokenTree, { start, length }: Range, window = Infinity): Tensor {
  const sees = (query: number, key: number) =>
    query < tree.ends[key]! && tree.positions[query]! - tree.positions[key]! < window
  return graph.once(tree, `mask ${start} ${window}`, () => {
    const keys = start + length
    const values = new Float32Array(keys * length).fill(-Infinity)
    for (let row = 0; row < length; row++) {
      for (let key = 0; key <= start + row; key++) if (sees(start + row, key)) values[row * keys + key] = 0
    }
    return graph.input(values, [keys, length])
  })
}

export function portableAttention(graph: Graph, { query, key, value, tree, scale, window, cap }: Attention): Attended {
  const [, kvHeads, tokens] = key.shape
  const ranges = evenRanges(tokens, QUERIES)
  /** Some tokens of [head size, heads, tokens], as [head size, tokens, heads]. */
  const byHead = (source: Tensor, { start, length }: Range) =>
    graph.swapAxes(graph.slice(source, 2, start, length), 1, 2)
  const byToken = (source: Tensor) => graph.swapAxes(source, 1, 2)

  function weigh(range: Range) {
    const seen = { start: 0, length: range.start + range.length }
    const [queries, keys, values] = [byHead(query, range), byHead(key, seen), byHead(value, seen)]
    const scores = softCap(graph, graph.matmul(keys, queries), cap && cap / scale)
    const weights = graph.softmax(scores.value, mask(graph, tree, range, window), scale)
    return { queries, keys, values, scores, weights }
  }

  /** Sums `rows`, weighted by [keys, queries, heads], over the queries and over the heads that share a KV head. */
  function sumForKeys(weights: Tensor, rows: Tensor): Tensor {
    const grouped = (source: Tensor) => graph.transpose(graph.reshape(source, [source.shape[0], -1, kvHeads]))
    return graph.padTo(byToken(graph.matmul(grouped(rows), grouped(weights))), 2, tokens)
  }

  const outputs = ranges.map((range) => {
    const { values, weights } = weigh(range)
    return byToken(graph.matmul(graph.transpose(values), weights))
  })

  function back(gradient: Tensor) {
    const toQuery: Tensor[] = []
    let toKey: Tensor | undefined
    let toValue: Tensor | undefined
    const plus = (total: Tensor | undefined, part: Tensor) => (total ? graph.add(total, part) : part)
    for (const range of ranges) {
      const { queries, keys, values, scores, weights } = weigh(range)
      const incoming = byHead(gradient, range)
      const toWeights = graph.matmul(values, incoming)
      const centred = graph.subtract(toWeights, graph.sumRows(graph.multiply(weights, toWeights)))
      const toScores = scores.back(graph.scale(graph.multiply(centred, weights), scale))
      toQuery.push(byToken(graph.matmul(graph.transpose(keys), toScores)))
      toKey = plus(toKey, sumForKeys(toScores, queries))
      toValue = plus(toValue, sumForKeys(weights, incoming))
    }
    return { query: graph.concatenate(toQuery, 2), key: toKey!, value: toValue! }
  }

  return { output: graph.concatenate(outputs, 2), back }
}
