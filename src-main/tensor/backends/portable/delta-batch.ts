/**
 * The gated delta rule within chunks, as matrix products that are batched over heads and over several chunks. Each
 * tensor is [columns, rows, heads, chunks], and has a row for each token unless it is a state. For a chunk that starts
 * from the state S:
 *
 *     Γ[i, j] is the decay from token j to token i, γ is that from the start to each token, and λ from it to the end
 *     U = (I + β·Γ∘KKᵀ below the diagonal)⁻¹ · β(V − γKS)
 *     O = γQS + (Γ∘QKᵀ)U
 *     S′ = γ[last]·S + (λK)ᵀU
 *
 * States and their gradients are held transposed, because ggml multiplies rows by rows.
 */
import { type Chunk, type DeltaInputs, type DeltaRule, deltaSizes, LENGTH_EPSILON } from '../../delta-rule'
import type { Graph } from '../../graph'
import type { Tensor } from '../../tensor'

/** Chunks are padded to the first of these that fits. There are few, since Vulkan compiles a solver for each. */
export const PADDED_LENGTHS = [16, 64] as const

/** The map from each chunk's state x to x·matrixᵀ + offset. */
export interface Affine {
  matrix: Tensor
  offset: Tensor
}

function algebra(graph: Graph) {
  const transposed = (matrix: Tensor) => graph.once(matrix, 'transposed', () => graph.transpose(matrix))
  const square = (name: string, size: number, isOne: (row: number, column: number) => boolean) =>
    graph.once(algebra, `${name} ${size}`, () => {
      const values = new Float32Array(size * size).map((_, at) => Number(isOne(Math.floor(at / size), at % size)))
      return graph.input(values, [size, size])
    })
  return {
    transposed,
    /** a·b, a·bᵀ and aᵀ·b. */
    product: (a: Tensor, b: Tensor) => graph.matmul(transposed(b), a),
    rowsByRows: (a: Tensor, b: Tensor) => graph.matmul(b, a),
    columnsByColumns: (a: Tensor, b: Tensor) => graph.matmul(transposed(b), transposed(a)),
    rowDots: (a: Tensor, b: Tensor) => graph.sumRows(graph.multiply(a, b)),
    identity: (size: number) => square('identity', size, (row, column) => row === column),
    lower: (size: number) => square('lower', size, (row, column) => column <= row),
    below: (size: number) => square('below', size, (row, column) => column < row),
    above: (size: number) => square('above', size, (row, column) => column > row),
  }
}

/** Moves consecutive chunks between [width, tokens] and [columns, padded length, heads, chunks]. */
function padding(graph: Graph, chunks: readonly Chunk[]) {
  const length = PADDED_LENGTHS.find((padded) => chunks.every((chunk) => chunk.length <= padded))!
  const places = chunks.flatMap((chunk) =>
    Array.from({ length }, (_, n) => ({
      token: chunk.start + Math.min(n, chunk.length - 1),
      isReal: n < chunk.length,
    })),
  )
  const tokens = graph.input(Int32Array.from(places, ({ token }) => token))
  const realPlaces = graph.input(Int32Array.from(places.flatMap(({ isReal }, place) => (isReal ? [place] : []))))
  const mask = Float32Array.from(places, ({ isReal }) => Number(isReal))
  const real = graph.input(mask, [1, length, 1, chunks.length])
  return {
    length,
    /** The padding is zero, so it neither decays the state nor writes to it. */
    gather: (rows: Tensor, columns: number) => {
      const padded = graph.reshape(graph.getRows(rows, tokens), [columns, -1, length, chunks.length])
      return graph.multiply(graph.swapAxes(padded, 1, 2), real)
    },
    scatter: (padded: Tensor) =>
      graph.getRows(graph.reshape(graph.swapAxes(padded, 1, 2), [-1, places.length]), realPlaces),
  }
}

/** Scales each row to a length of `factor`, and repeats the key heads so that each value head has its own. */
function normalised(graph: Graph, rows: Tensor, factor: number, heads: number) {
  const keyHeads = rows.shape[2]
  const lengths = graph.squareRoot(graph.scale(graph.sumRows(graph.square(rows)), 1, LENGTH_EPSILON))
  const unit = graph.divide(rows, lengths)
  function backward(repeated: Tensor): Tensor {
    const copies = Array.from({ length: heads / keyHeads }, (_, n) => graph.slice(repeated, 2, n * keyHeads, keyHeads))
    const gradient = graph.scale(graph.sum(copies.map(graph.contiguous)), factor)
    const along = graph.multiply(unit, graph.sumRows(graph.multiply(gradient, unit)))
    return graph.divide(graph.subtract(gradient, along), lengths)
  }
  return { value: graph.repeat(graph.scale(unit, factor), rows.shape.with(2, heads)), backward }
}

export function deltaBatch(graph: Graph, rule: DeltaRule, chunks: readonly Chunk[]) {
  const { add, subtract, multiply, sumRows } = graph
  const { transposed, product, rowsByRows, columnsByColumns, rowDots, identity, lower, below, above } = algebra(graph)
  const { size, heads, keyHeads } = deltaSizes(rule)
  const { length, gather, scatter } = padding(graph, chunks)
  const batched = (columns: number, rows: number) => [columns, rows, heads, chunks.length]
  const asRow = (column: Tensor) => graph.reshape(column, batched(length, 1))
  const asColumn = (row: Tensor) => graph.reshape(row, batched(1, length))
  const lastRow = (matrix: Tensor) => graph.copy(graph.slice(matrix, 1, length - 1, 1))

  const mixed = gather(rule.mixed, size)
  const headsFrom = (first: number, count: number) => graph.copy(graph.slice(mixed, 2, first, count))
  const queries = normalised(graph, headsFrom(0, keyHeads), size ** -0.5, heads)
  const keys = normalised(graph, headsFrom(keyHeads, keyHeads), 1, heads)
  const [query, key, value] = [queries.value, keys.value, headsFrom(2 * keyHeads, heads)]
  const [logDecay, strength] = [asRow(gather(rule.logDecay, 1)), gather(rule.strength, 1)]

  // Each exponent is summed over its own span. A difference of running sums would lose a weak decay after a strong one.
  const spans = graph.runningSums(multiply(graph.repeat(logDecay, batched(length, length)), above(length)))
  const decay = multiply(transposed(graph.exp(spans)), lower(length))
  const [fromStart, toEnd] = [asColumn(graph.exp(graph.runningSums(logDecay))), asColumn(lastRow(decay))]
  const overChunk = lastRow(fromStart)
  const [startQuery, startKey, endKey] = [multiply(query, fromStart), multiply(key, fromStart), multiply(key, toEnd)]

  const scores = multiply(rowsByRows(query, key), decay)
  const earlierDecay = multiply(decay, below(length))
  const overlaps = multiply(rowsByRows(key, key), earlierDecay)
  const inverse = graph.solveLower(
    add(multiply(overlaps, strength), identity(length)),
    graph.repeat(identity(length), overlaps.shape),
  )
  // U = freeWrites − erased·S.
  const freeWrites = product(inverse, multiply(value, strength))
  const erased = product(inverse, multiply(startKey, strength))
  const writesFrom = (states: Tensor) => subtract(freeWrites, rowsByRows(erased, states))
  const kept = multiply(graph.repeat(identity(size), batched(size, size)), overChunk)
  const transition = subtract(kept, columnsByColumns(endKey, erased))

  function backward(outputGradient: Tensor) {
    const gradient = gather(outputGradient, size)
    const throughScores = columnsByColumns(scores, gradient)
    const offset = subtract(columnsByColumns(gradient, startQuery), columnsByColumns(throughScores, erased))

    /** Takes the state that each chunk starts from, and the gradient of the state that it ends in. */
    function inputGradients(states: Tensor, endGradients: Tensor): DeltaInputs {
      const writes = writesFrom(states)
      const errors = subtract(subtract(value, rowsByRows(startKey, states)), product(overlaps, writes))
      const ofWrites = columnsByColumns(inverse, add(throughScores, rowsByRows(endKey, endGradients)))
      const ofValue = multiply(ofWrites, strength)
      const [ofStartQuery, ofEndKey] = [product(gradient, states), product(writes, endGradients)]
      const ofStartKey = graph.scale(product(ofValue, states), -1)
      const [ofScores, ofOverlaps] = [rowsByRows(gradient, writes), graph.scale(rowsByRows(ofValue, writes), -1)]

      const [ofQueryKey, ofKeyKey] = [multiply(ofScores, decay), multiply(ofOverlaps, earlierDecay)]
      const ofQuery = add(multiply(ofStartQuery, fromStart), product(ofQueryKey, key))
      const ofKey = graph.sum([
        multiply(ofStartKey, fromStart),
        multiply(ofEndKey, toEnd),
        columnsByColumns(ofQueryKey, query),
        product(add(ofKeyKey, transposed(ofKeyKey)), key),
      ])

      // A token's log decay is in the exponent of every span that covers it. So each span's gradient is added at its
      // last token and subtracted at the token before its first, and the result is summed from the end of the chunk.
      const ofSpans = add(multiply(multiply(ofScores, scores), below(length)), multiply(ofOverlaps, overlaps))
      const ofToEnd = rowDots(ofEndKey, endKey)
      const ending = graph.sum([sumRows(ofSpans), rowDots(ofStartQuery, startQuery), rowDots(ofStartKey, startKey)])
      const net = asRow(subtract(ending, add(sumRows(transposed(ofSpans)), ofToEnd)))
      const ofOverChunk = multiply(sumRows(graph.reshape(rowDots(states, endGradients), batched(size, 1))), overChunk)
      const total = graph.sum([sumRows(net), sumRows(asRow(ofToEnd)), ofOverChunk])
      return {
        mixed: scatter(graph.concatenate([queries.backward(ofQuery), keys.backward(ofKey), ofValue], 2)),
        logDecay: scatter(asColumn(add(subtract(net, graph.runningSums(net)), total))),
        strength: scatter(rowDots(ofWrites, errors)),
      }
    }
    /** `step` turns the gradient of a chunk's last state into that of the state before it. */
    return { step: { matrix: transposed(transition), offset } satisfies Affine, inputGradients }
  }

  return {
    /** Turns the state before a chunk into its last state. */
    step: { matrix: transition, offset: columnsByColumns(freeWrites, endKey) } satisfies Affine,
    /** Takes the state that each chunk starts from, and returns the output as [size · heads, tokens]. */
    output: (states: Tensor) => scatter(add(rowsByRows(startQuery, states), product(scores, writesFrom(states)))),
    backward,
  }
}
