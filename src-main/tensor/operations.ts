import { TOP_K } from '../formats/top-tokens'
import type { GateActivation } from './activations'
import { tuned } from './backends/cpu/primitives'
import { portable } from './backends/portable/primitives'
import { type Convolution, MAX_TAPS } from './convolution'
import { type DeltaRule, deltaSizes, MAX_DELTA_SIZE } from './delta-rule'
import type { Rotary } from './ggml/nodes'
import type { Graph } from './graph'
import { logProbabilities, type Targets, topTokens } from './log-probabilities'
import { followsPicture, mropePositions } from './mrope'
import { scatterAdd } from './scatter-add'
import type { Attention, CachedStates, Primitives, Term } from './primitives'
import { Tape } from './tape'
import type { Tensor } from './tensor'
import type { TokenTree } from './token-tree'

/** Our kernels do not check shapes, and ggml aborts on a bad one. This turns a mistake into an error with a stack. */
export function check(condition: boolean, operation: string, ...tensors: Tensor[]): void {
  if (!condition)
    throw new Error(`${operation} cannot take ${tensors.map(({ shape }) => shape.join('×')).join(' and ')}.`)
}

function checkIndices(indices: Int32Array, count: number): void {
  const outOfRange = indices.find((index) => index < 0 || index >= count)
  if (outOfRange !== undefined) throw new Error(`There is no row ${outOfRange} among ${count}.`)
}

/** Must equal `MAX_HEAD_SIZE` in `attention.c` and `cached-attention.c`, in `backends/cpu/kernels`. */
export const MAX_HEAD_SIZE = 512

export const sameShape = (left: Tensor, right: Tensor) =>
  left.shape.every((length, axis) => length === right.shape[axis])

export function checkAttention(attention: Attention): Attention {
  const { query, key, value, tree } = attention
  const [size, heads, tokens] = query.shape
  const fits = size <= MAX_HEAD_SIZE && key.shape[0] === size && heads % key.shape[1] === 0 && key.shape[2] === tokens
  check(fits && sameShape(key, value) && tokens === tree.ends.length, 'attention', query, key, value)
  if (attention.sinks) check(attention.sinks.shape[0] === heads, 'attention', query, attention.sinks)
  for (const { start, length } of attention.spans ?? []) {
    if (tree.ends[start] !== tree.ends[start + length - 1]) throw new Error(`The tree forks in the span at ${start}.`)
  }
  return attention
}

/** Uses the CPU kernels if the graph's device has them, and stock ggml operations otherwise. */
export function primitivesFor(graph: Graph): Primitives {
  const { kernels } = graph.device
  return kernels ? tuned(graph, kernels) : portable(graph)
}

/** The differentiable operations that models are written in. Each has a rule in `gradients.ts`. */
export class Operations {
  readonly tape: Tape
  private readonly primitives: Primitives

  constructor(readonly graph: Graph) {
    this.primitives = primitivesFor(graph)
    this.tape = new Tape(graph, this.primitives)
  }

  add(left: Tensor, right: Tensor): Tensor {
    check(sameShape(left, right), 'add', left, right)
    return this.tape.record('add', { left, right }, [left, right], this.graph.add(left, right))
  }

  /** Adds `bias` to each row. */
  bias(input: Tensor, bias: Tensor): Tensor {
    check(bias.size === input.shape[0] && input.shape[2] === 1, 'bias', input, bias)
    return this.tape.record('bias', { input, bias }, [input, bias], this.graph.add(input, bias))
  }

  /** Multiplies value by value. `right` has the shape of `left`, or is a vector that multiplies each of its rows. */
  multiply(left: Tensor, right: Tensor): Tensor {
    const isVector = right.size === right.shape[0] && right.size === left.shape[0]
    check(isVector || sameShape(left, right), 'multiply', left, right)
    const output = this.tape.recomputable(() => this.graph.multiply(left, right))
    return this.tape.record('multiply', { left, right }, [left, right], output)
  }

  /** Cuts each row into parts of the given `lengths`, as a fused projection's output is cut into query, key and value. */
  split<const Lengths extends readonly number[]>(input: Tensor, lengths: Lengths): { [Part in keyof Lengths]: Tensor } {
    check(lengths.reduce((total, length) => total + length, 0) === input.shape[0], 'split', input)
    let end = 0
    const parts = lengths.map((length) => this.graph.copy(this.graph.slice(input, 0, (end += length) - length, length)))
    this.tape.recordParts('split', { input }, [input], parts)
    return parts as { [Part in keyof Lengths]: Tensor }
  }

  scale(input: Tensor, factor: number): Tensor {
    return this.tape.record('scale', { input, factor }, [input], this.graph.scale(input, factor))
  }

  /** One dimension may be −1, and is then inferred from the others. */
  reshape(input: Tensor, shape: readonly number[]): Tensor {
    return this.tape.record('reshape', { input }, [input], this.graph.reshape(input, shape))
  }

  /** Gathers the rows of `table` at `indices`, as an embedding lookup does. */
  rows(table: Tensor, indices: Int32Array): Tensor {
    checkIndices(indices, table.shape[1])
    return this.tape.record('rows', { table, indices }, [table], this.graph.getRows(table, this.graph.input(indices)))
  }

  /**
   * Scatter-add, the transpose of `rows`: row i of `input` is added to row `indices[i]` of a result of `count` rows.
   */
  pool(input: Tensor, indices: Int32Array, count: number): Tensor {
    check(input.shape[1] === indices.length, 'pool', input)
    checkIndices(indices, count)
    const rows = new Int32Array(count).map((_, row) => row)
    return this.tape.record('pool', { input, indices }, [input], scatterAdd(this.graph, input, indices, rows))
  }

  /** Multiplies each row by its own factor. `factors` is [1, rows]. */
  weigh(input: Tensor, factors: Tensor): Tensor {
    check(factors.shape[0] === 1 && factors.size === input.shape[1], 'weigh', input, factors)
    return this.tape.record('weigh', { input, factors }, [input, factors], this.graph.multiply(input, factors))
  }

  sigmoid(input: Tensor): Tensor {
    const output = this.graph.sigmoid(input)
    return this.tape.record('sigmoid', { input, output }, [input], output)
  }

  logSigmoid(input: Tensor): Tensor {
    const sigmoid = this.graph.sigmoid(input)
    return this.tape.record('logSigmoid', { input, sigmoid }, [input], this.graph.log(sigmoid))
  }

  /** log(1 + eˣ) of each value. */
  softplus(input: Tensor): Tensor {
    return this.tape.record('softplus', { input }, [input], this.graph.softplus(input))
  }

  /** Softmax along each row. `among` lists the flat indices that take part; all other values get probability 0. */
  softmax(input: Tensor, among?: Int32Array): Tensor {
    const mask = among && new Float32Array(input.size).fill(-Infinity)
    for (const index of among ?? []) mask![index] = 0
    const output = this.graph.softmax(input, mask && this.graph.input(mask, input.shape))
    return this.tape.record('softmax', { input, output }, [input], output)
  }

  /**
   * Sums linear layers that have the same number of outputs, such as a frozen matrix and its LoRA adapter, in one pass
   * over the result.
   */
  project(...terms: [Term, ...Term[]]): Tensor {
    const [outputs, tokens] = [terms[0].weight.shape[1], terms[0].input.shape[1]]
    for (const { input, weight, groups } of terms) {
      const [inputs] = input.shape
      const matrices = groups ? groups.length - 1 : 1
      const fits = weight.shape[0] === inputs && weight.size === inputs * outputs * matrices
      const isGrouped = groups === terms[0].groups && (groups?.at(-1) ?? tokens) === tokens
      check(fits && isGrouped && input.size === inputs * tokens, 'project', input, weight)
    }
    const inputs = terms.flatMap(({ input, weight }) => [input, weight])
    return this.tape.record('project', { terms }, inputs, this.primitives.project(terms))
  }

  rmsNorm(input: Tensor, weight: Tensor, epsilon: number): Tensor {
    check(weight.size === input.shape[0], 'rmsNorm', input, weight)
    const output = this.tape.recomputable(() => this.primitives.rmsNorm(input, weight, epsilon))
    return this.tape.record('rmsNorm', { input, weight, epsilon }, [input, weight], output)
  }

  /** Rotary position embedding. `input` is [head size, heads, tokens]. */
  rope(input: Tensor, tree: TokenTree, rotary: Rotary): Tensor {
    check(input.shape[2] === tree.positions.length, 'rope', input)
    const { graph } = this
    const hasParts = rotary.sections && followsPicture(tree)
    const values = () => (hasParts ? mropePositions(tree) : tree.positions)
    const positions = graph.once(tree, hasParts ? 'M-RoPE positions' : 'positions', () => graph.input(values()))
    const negated = () => graph.once(positions, 'negated', () => graph.input(values().map((position) => -position)))
    return this.tape.record('rope', { input, negated, rotary }, [input], graph.rope(input, positions, rotary))
  }

  /** A gated linear unit, such as SwiGLU: activation(gate) · up. */
  gate(activation: GateActivation, gate: Tensor, up: Tensor): Tensor {
    check(sameShape(gate, up), 'gate', gate, up)
    const output = this.tape.recomputable(() => this.primitives.gate(activation, gate, up))
    return this.tape.record('gate', { activation, gate, up }, [gate, up], output)
  }

  /** A short causal convolution of each channel, within each sequence of the tree. Returns [channels, tokens]. */
  convolve(convolution: Convolution): Tensor {
    const { input, weight, tree, form } = convolution
    const [taps, channels] = weight.shape
    const fits = input.shape[0] === channels * (form === 'gated' ? 3 : 1) && input.shape[1] === tree.ends.length
    check(fits && taps <= MAX_TAPS && input.shape[2] === 1, 'convolve', input, weight)
    const output = this.tape.recomputable(() => this.primitives.convolve(convolution))
    return this.tape.record('convolve', convolution, [input, weight], output)
  }

  /**
   * The gated delta rule, within each sequence of the tree. Returns [size, heads, tokens]. With `cached`, it goes on
   * from saved states and updates them, and no gradient can be taken.
   */
  deltaRule(rule: DeltaRule, cached?: CachedStates): Tensor {
    const { mixed, logDecay, strength, tree } = rule
    const { size, heads, keyHeads, tokens } = deltaSizes(rule)
    const hasHeads = Number.isInteger(size) && size <= MAX_DELTA_SIZE && heads % keyHeads === 0
    const hasTokens = tokens === tree.ends.length && mixed.size === mixed.shape[0] * tokens
    check(hasHeads && hasTokens && sameShape(logDecay, strength), 'deltaRule', mixed, logDecay, strength)
    if (cached) {
      check(cached.states.shape[0] === size * size * heads, 'deltaRule', mixed, cached.states)
      return this.primitives.cachedDeltaRule(rule, cached)
    }
    const { output, backward } = this.primitives.deltaRule(rule)
    return this.tape.record('deltaRule', { ...rule, backward }, [mixed, logDecay, strength], output)
  }

  /** Attention within each sequence of the tree. It is causal, except within `spans`. */
  attention(attention: Attention): Tensor {
    const { query, key, value, sinks } = checkAttention(attention)
    const { output, backward } = this.primitives.attention(attention)
    return this.tape.record(
      'attention',
      { ...attention, backward },
      [query, key, value, ...(sinks ? [sinks] : [])],
      output,
    )
  }

  /**
   * Returns the log-probability of each row's target, as [1, tokens], without ever holding all the logits in memory.
   * `weight` is the output matrix, and `cap` soft-caps the logits. A target that is a teacher's distribution gives
   * −KL(teacher ‖ model), which for a teacher that is sure of one token is that token's log-probability.
   */
  logProbabilities(hidden: Tensor, weight: Tensor, targets: Targets, cap?: number): Tensor {
    const [tokens, inRow] = targets instanceof Int32Array ? [targets, 1] : [targets.tokens, TOP_K]
    check(hidden.size * inRow === weight.shape[0] * tokens.length, 'logProbabilities', hidden, weight)
    checkIndices(tokens, weight.shape[1])
    const { output, ...saved } = logProbabilities(this.graph, this.primitives, { input: hidden, weight }, targets, cap)
    return this.tape.record('logProbabilities', { hidden, weight, ...saved }, [hidden, weight], output)
  }

  /**
   * Returns each row's likeliest tokens, of the first `among`, and their log-probabilities, in the layout of `TopTokens`.
   * No gradient can be taken.
   */
  topTokens(hidden: Tensor, weight: Tensor, among: number, cap?: number) {
    check(hidden.shape[0] === weight.shape[0] && TOP_K < among && among <= weight.shape[1], 'topTokens', hidden, weight)
    return topTokens(this.graph, this.primitives, { input: hidden, weight }, among, cap)
  }
}
