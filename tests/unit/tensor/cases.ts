/** A test case for each differentiable operation, at any size, and a helper that runs one forward and backward. */
import { elementCount } from '../../../src-main/formats/ggml-types'
import { Random } from '../../../src-main/formats/random'
import { GELU, SILU } from '../../../src-main/tensor/activations'
import { Device, type DeviceOptions } from '../../../src-main/tensor/device'
import type { Saved } from '../../../src-main/tensor/gradients'
import { Graph } from '../../../src-main/tensor/graph'
import { Operations } from '../../../src-main/tensor/operations'
import { Parameters } from '../../../src-main/tensor/parameters'
import type { Range } from '../../../src-main/tensor/ranges'
import type { Tensor } from '../../../src-main/tensor/tensor'
import type { TokenTree } from '../../../src-main/tensor/token-tree'
import { randomValues } from '../../support/engine'

export interface Sizes {
  tokens: number
  width: number
  outputs: number
}

export interface Case {
  /** The shapes of the inputs, each of which gets a gradient. */
  shapes: number[][]
  compute: (ops: Operations, ...inputs: Tensor[]) => Tensor
}

/** A tree of `count` tokens: two sequences that share a prefix of a quarter of the tokens, then an unrelated one. */
export function forkedTree(count: number): TokenTree {
  const [stem, fork, alone] = [count >> 2, count >> 1, count - (count >> 3)]
  const places = Int32Array.from({ length: count }, (_, place) => place)
  return {
    tokens: new Int32Array(count),
    positions: places.map((place) => (place < fork ? place : place < alone ? place - fork + stem : place - alone)),
    ends: places.map((place) => (place >= alone ? count : place >= stem && place < fork ? fork : alone)),
  }
}

/** Non-causal spans in a `forkedTree`: the whole stem, most of each branch, and the whole of the last sequence. */
export function spansIn(count: number): Range[] {
  const [stem, fork, alone] = [count >> 2, count >> 1, count - (count >> 3)]
  const edges = [
    [0, stem],
    [stem + 1, fork],
    [fork, alone - 1],
    [alone, count],
  ] as const
  return edges.map(([start, end]) => ({ start, length: end - start })).filter(({ length }) => length > 0)
}

const fixed = (purpose: string, count: number, size = 1) => randomValues(new Random(0, purpose), count, size)
/** Random indices below `limit`, in which some values repeat and some never appear. */
const indices = (count: number, limit: number) =>
  Int32Array.from(fixed('indices', count), (value) => Math.abs(value) * limit)

export function cases({ tokens, width, outputs }: Sizes): Record<keyof Saved, Case> {
  const rows = [width, tokens]
  const tree = forkedTree(tokens)
  const headSize = 2 * Math.ceil(Math.min(width, 80) / 2)
  return {
    add: { shapes: [rows, rows], compute: (ops, left, right) => ops.add(left, ops.add(left, right)) },
    bias: { shapes: [rows, [width]], compute: (ops, input, bias) => ops.bias(input, bias) },
    multiply: {
      shapes: [[width, 2, tokens], [width, 2, tokens], [width]],
      compute: (ops, left, right, vector) => ops.multiply(ops.multiply(left, right), vector),
    },
    split: {
      shapes: [[2 * width + 3, 2, tokens]],
      compute(ops, input) {
        const [first, , last] = ops.split(input, [width, 3, width])
        return ops.add(first, ops.scale(last, 2))
      },
    },
    scale: { shapes: [rows], compute: (ops, input) => ops.scale(input, -1.7) },
    reshape: { shapes: [rows], compute: (ops, input) => ops.reshape(input, [tokens, -1]) },
    rows: {
      shapes: [rows], // Covers both a trainable table and a computed one.
      compute: (ops, table) =>
        ops.add(ops.rows(table, indices(outputs, tokens)), ops.rows(ops.scale(table, 2), indices(outputs, tokens))),
    },
    pool: { shapes: [rows], compute: (ops, input) => ops.pool(input, indices(tokens, outputs), outputs) },
    weigh: { shapes: [rows, [1, tokens]], compute: (ops, input, factors) => ops.weigh(input, factors) },
    sigmoid: { shapes: [rows], compute: (ops, input) => ops.sigmoid(input) },
    logSigmoid: { shapes: [rows], compute: (ops, input) => ops.logSigmoid(input) },
    softplus: { shapes: [rows], compute: (ops, input) => ops.softplus(ops.scale(input, 3)) },
    softmax: {
      shapes: [rows],
      compute: (ops, input) =>
        ops.add(
          ops.softmax(input),
          ops.softmax(
            input,
            new Int32Array((width * tokens) >> 1).map((_, n) => 2 * n),
          ),
        ),
    },
    project: {
      shapes: [rows, [width, outputs], [width, 5], [5, outputs], [width, outputs, 3]],
      compute: (ops, input, weight, a, b, stack) =>
        ops.add(
          ops.project({ input, weight }, { input: ops.project({ input, weight: a }), weight: b }),
          ops.project({
            input: ops.scale(input, 1),
            weight: stack,
            groups: Int32Array.of(0, tokens >> 2, tokens >> 2, tokens),
          }),
        ),
    },
    rmsNorm: { shapes: [rows, [width]], compute: (ops, input, weight) => ops.rmsNorm(input, weight, 0.01) },
    rope: {
      shapes: [[headSize, 3, tokens]],
      compute(ops, input) {
        const factors = ops.graph.input(fixed('factors', headSize / 2).map((value) => value + 2))
        const rotary = { dimensions: headSize, base: 100, scale: 0.5, factors }
        return ops.rope(ops.rope(input, tree, { ...rotary, pairs: 'adjacent' }), tree, { ...rotary, pairs: 'halves' })
      },
    },
    gate: {
      shapes: [rows, rows],
      compute(ops, gate, up) {
        // Finite differences fail at a clamp's corner, so each value is moved well to one side of it.
        const clearOfLimit = (input: Tensor, purpose: string) => {
          const shifts = fixed(purpose, input.size).map((value) => 3 * Math.round(value))
          return ops.add(input, ops.graph.input(shifts, rows))
        }
        const clamped = ops.gate([1.702, 0, 1.5, 1], clearOfLimit(gate, 'gate'), clearOfLimit(up, 'up'))
        const plain = ops.add(ops.gate(SILU, ops.scale(gate, 4), up), ops.gate(GELU, ops.scale(gate, 3), up))
        return ops.add(plain, clamped)
      },
    },
    convolve: {
      shapes: [[3 * width, tokens], [3, width], rows, [4, width]],
      compute: (ops, gated, short, plain, long) =>
        ops.add(
          ops.convolve({ input: gated, weight: short, tree, form: 'gated' }),
          ops.convolve({ input: plain, weight: long, tree, form: 'silu' }),
        ),
    },
    deltaRule: {
      shapes: [
        [8 * headSize, tokens],
        [4, tokens],
        [4, tokens],
      ],
      compute(ops, mixed, decays, strengths) {
        // Four heads share two key heads, and their memories last from under one token to hundreds.
        const rates = ops.graph.input(Float32Array.of(-0.003, -4, -0.1, -0.7))
        const logDecay = ops.multiply(ops.softplus(decays), rates)
        return ops.scale(ops.deltaRule({ mixed, logDecay, strength: ops.sigmoid(strengths), keyHeads: 2, tree }), 4)
      },
    },
    attention: {
      shapes: [...[6, 2, 2].map((heads) => [headSize, heads, tokens]), [6]],
      compute(ops, query, key, value, sinks) {
        const plain = { query, key, value, tree, scale: 3 / Math.sqrt(headSize) }
        const sliding = { ...plain, window: 1 + (tokens >> 2), cap: 2, sinks: ops.scale(sinks, 3) }
        const all = [plain, sliding].flatMap((causal) => [causal, { ...causal, spans: spansIn(tokens) }])
        return all.map((inputs) => ops.attention(inputs)).reduce((sum, output) => ops.add(sum, output))
      },
    },
    logProbabilities: {
      shapes: [rows, [width, outputs]],
      compute(ops, hidden, weight) {
        const under = (cap?: number) =>
          ops.logProbabilities(ops.scale(hidden, 3 / Math.sqrt(width)), weight, indices(tokens, outputs), cap)
        return ops.add(under(), under(2))
      },
    },
  }
}

export function inputsFor({ shapes }: Case): Float32Array[] {
  return shapes.map((shape, index) => fixed(`input ${index}`, elementCount(shape)))
}

export function dot(left: Float32Array, right: Float32Array): number {
  return left.reduce((total, value, index) => total + value * right[index]!, 0)
}

/** Returns the case's output, a loss that is a fixed random weighting of it, and the loss's gradient for each input. */
export async function differentiate(options: DeviceOptions, subject: Case, values = inputsFor(subject)) {
  using device = new Device(options)
  using parameters = new Parameters(device, new Map(subject.shapes.map((shape, index) => [String(index), shape])))
  const inputs = [...parameters.byName.values()]
  inputs.forEach((input, index) => input.write(values[index]!))

  using graph = new Graph(device)
  const ops = new Operations(graph)
  const result = subject.compute(ops, ...inputs)
  const weights = fixed('loss', result.size)
  let output!: Float32Array
  graph.observe(result, (read) => (output = read))
  ops.tape.backward(result, graph.input(weights, result.shape))
  await graph.run()
  return { output, loss: dot(output, weights), gradients: inputs.map(({ gradient }) => gradient!.read()) }
}
