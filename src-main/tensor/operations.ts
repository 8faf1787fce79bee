import type { GateActivation } from './activations'
import { tuned } from './backends/cpu/primitives'
import { portable } from './backends/portable/primitives'
import type { Rotary } from './ggml/nodes'
import type { Graph } from './graph'
import { logProbabilities } from './log-probabilities'
import { pooled } from './pooling'
import type { Attention, Primitives, Term } from './primitives'
import { Tape } from './tape'
import type { Tensor } from './tensor'
import type { TokenTree } from './token-tree'

/** The kernels trust their shapes, and ggml aborts on a bad one. A mistake should be an error with a stack instead. */
function check(holds: boolean, operation: string, ...tensors: Tensor[]): void {
  if (!holds) throw new Error(`${operation} cannot take ${tensors.map(({ shape }) => shape.join('×')).join(' and ')}.`)
}

function checkIndices(indices: Int32Array, count: number): void {
  const stray = indices.find((index) => index < 0 || index >= count)
  if (stray !== undefined) throw new Error(`There is no row ${stray} among ${count}.`)
}

/** As in `kernels/attention.c`. */
const MAX_HEAD_SIZE = 512

const alike = (left: Tensor, right: Tensor) => left.shape.every((length, axis) => length === right.shape[axis])

export function primitivesOf(graph: Graph): Primitives {
  const { kernels } = graph.device
  return kernels ? tuned(graph, kernels) : portable(graph)
}

/** The differentiable operations that models are written in. Each has a rule in `gradients.ts`. */
export class Operations {
  readonly tape: Tape
  private readonly primitives: Primitives

  constructor(readonly graph: Graph) {
    this.primitives = primitivesOf(graph)
    this.tape = new Tape(graph, this.primitives)
  }

  add(left: Tensor, right: Tensor): Tensor {
    check(alike(left, right), 'add', left, right)
    return this.tape.record('add', { left, right }, [left, right], this.graph.add(left, right))
  }

  /** Adds `bias` to each row. */
  bias(input: Tensor, bias: Tensor): Tensor {
    check(bias.size === input.shape[0] && input.shape[2] === 1, 'bias', input, bias)
    return this.tape.record('bias', { input, bias }, [input, bias], this.graph.add(input, bias))
  }

  scale(input: Tensor, factor: number): Tensor {
    return this.tape.record('scale', { input, factor }, [input], this.graph.scale(input, factor))
  }

  /** One length may be −1, for whatever is left. */
  reshape(input: Tensor, shape: readonly number[]): Tensor {
    return this.tape.record('reshape', { input }, [input], this.graph.reshape(input, shape))
  }

  rows(table: Tensor, indices: Int32Array): Tensor {
    checkIndices(indices, table.shape[1])
    return this.tape.record('rows', { table, indices }, [table], this.graph.getRows(table, this.graph.input(indices)))
  }

  /** The reverse of `rows`: `count` rows, each the sum of those of `input` that `indices` gives to it. */
  pool(input: Tensor, indices: Int32Array, count: number): Tensor {
    check(input.shape[1] === indices.length, 'pool', input)
    checkIndices(indices, count)
    const rows = new Int32Array(count).map((_, row) => row)
    return this.tape.record('pool', { input, indices }, [input], pooled(this.graph, input, indices, rows))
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

  /** Along each row. With `among`, the values at all other places of the whole tensor get nothing. */
  softmax(input: Tensor, among?: Int32Array): Tensor {
    const mask = among && new Float32Array(input.size).fill(-Infinity)
    for (const place of among ?? []) mask![place] = 0
    const output = this.graph.softmax(input, mask && this.graph.input(mask, input.shape))
    return this.tape.record('softmax', { input, output }, [input], output)
  }

  /** The sum of linear layers with as many outputs: a frozen matrix and its adapter, in one pass over the result. */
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
    const output = this.tape.cheap(() => this.primitives.rmsNorm(input, weight, epsilon))
    return this.tape.record('rmsNorm', { input, weight, epsilon }, [input, weight], output)
  }

  /** `input` is [head size, heads, tokens]. */
  rope(input: Tensor, tree: TokenTree, rotary: Rotary): Tensor {
    check(input.shape[2] === tree.positions.length, 'rope', input)
    const positions = this.graph.once(tree, 'positions', () => this.graph.input(tree.positions))
    return this.tape.record('rope', { input, tree, rotary }, [input], this.graph.rope(input, positions, rotary))
  }

  /** curve(gate) · up. */
  gate(activation: GateActivation, gate: Tensor, up: Tensor): Tensor {
    check(alike(gate, up), 'gate', gate, up)
    const output = this.tape.cheap(() => this.primitives.gate(activation, gate, up))
    return this.tape.record('gate', { activation, gate, up }, [gate, up], output)
  }

  /** Causal attention, within each sequence of the tree. */
  attention(attention: Attention): Tensor {
    const { query, key, value, tree } = attention
    const [size, heads, tokens] = query.shape
    const fits = size <= MAX_HEAD_SIZE && key.shape[0] === size && heads % key.shape[1] === 0 && key.shape[2] === tokens
    check(fits && alike(key, value) && tokens === tree.ends.length, 'attention', query, key, value)
    const { output, back } = this.primitives.attention(attention)
    return this.tape.record('attention', { ...attention, back }, [query, key, value], output)
  }

  /** The log-probability of each row's target, as [1, tokens], without ever holding all the logits. `cap` bounds them. */
  logProbabilities(hidden: Tensor, weight: Tensor, targets: Int32Array, cap?: number): Tensor {
    check(hidden.size === weight.shape[0] * targets.length, 'logProbabilities', hidden, weight)
    checkIndices(targets, weight.shape[1])
    const { output, ...saved } = logProbabilities(this.graph, this.primitives, { input: hidden, weight }, targets, cap)
    return this.tape.record('logProbabilities', { hidden, weight, ...saved }, [hidden, weight], output)
  }
}
