/** The top-k operations beside the same sums in JavaScript's doubles. */
import { describe, expect, test } from 'vitest'
import { Random } from '../../../src-main/formats/random'
import { TOP_CLASSES, TOP_K } from '../../../src-main/formats/top-tokens'
import { Device, type DeviceOptions } from '../../../src-main/tensor/device'
import { Graph } from '../../../src-main/tensor/graph'
import { maxLogitTokens } from '../../../src-main/tensor/log-probabilities'
import { Operations } from '../../../src-main/tensor/operations'
import { likeliestTokens, negativeKl } from '../../../src-main/tensor/top-k'
import { gpuPaths, portablePath, randomValues, relativeError, tunedPaths } from '../../support/engine'
import { differentiate } from './cases'

const [VOCABULARY, TOKENS] = [1500, 3]
const sum = (values: number[]) => values.reduce((total, value) => total + value, 0)
const rowOf = (values: ArrayLike<number>, width: number, row: number) =>
  Array.from(values).slice(row * width, (row + 1) * width)

/** The log-probabilities of the `top` tokens, and of all others together. */
function byClass(raw: number[], top: number[], cap?: number): number[] {
  const weights = raw.map((logit) => Math.exp(cap ? cap * Math.tanh(logit / cap) : logit))
  const classes = [...top.map((token) => weights[token]!), sum(weights.filter((_, token) => !top.includes(token)))]
  return classes.map((weight) => Math.log(weight / sum(classes)))
}

async function read(options: DeviceOptions, build: (graph: Graph) => ReturnType<typeof likeliestTokens>) {
  using device = new Device(options)
  using graph = new Graph(device)
  const found = build(graph)
  let tokens!: Int32Array
  graph.observe(found.tokens, (ids) => (tokens = Int32Array.from(ids)))
  const logProbabilities = await graph.evaluate(found.logProbabilities)
  return { tokens, logProbabilities }
}

describe.each([portablePath, ...gpuPaths()])('$name', ({ options }) => {
  test.each([
    { name: 'plain logits', among: VOCABULARY },
    { name: 'soft-capped logits', among: VOCABULARY, cap: 5 },
    { name: 'a teacher with a longer vocabulary', among: VOCABULARY / 2 },
  ])('gives the likeliest tokens, the divergence and its gradient for $name', async ({ among, cap }) => {
    const random = new Random(0, 'logits')
    const [taught, given] = [0, 1].map(() => randomValues(random, VOCABULARY * TOKENS, 8))
    // In the first row, each model is so sure that the rest is far under an f32's distance from 1.
    taught[7] = given[7] = 45
    const input = (graph: Graph, values: Float32Array) => graph.input(values, [VOCABULARY, TOKENS])
    const teacher = await read(options, (graph) => likeliestTokens(graph, input(graph, taught), among, cap))

    using device = new Device(options)
    using graph = new Graph(device)
    const result = negativeKl(graph, input(graph, given), teacher, cap)
    let output!: Float32Array
    graph.observe(result.output, (values) => (output = values))
    const gradients = await graph.evaluate(result.logitGradients)

    for (let row = 0; row < TOKENS; row++) {
      const [logits, top] = [rowOf(taught, VOCABULARY, row), rowOf(teacher.tokens, TOP_K, row)]
      const ranked = [...logits.keys()].slice(0, among).sort((one, other) => logits[other] - logits[one])
      expect(new Set(top)).toEqual(new Set(ranked.slice(0, TOP_K)))
      const wanted = byClass(logits, top, cap)
      expect(relativeError(rowOf(teacher.logProbabilities, TOP_CLASSES, row), wanted)).toBeLessThan(1e-5)

      const kl = (raw: number[]) =>
        sum(byClass(raw, top, cap).map((own, at) => Math.exp(wanted[at]) * (wanted[at] - own)))
      const own = rowOf(given, VOCABULARY, row)
      expect(-output[row]).toBeCloseTo(kl(own), 4)
      const likeliestOther = own.indexOf(Math.max(...own.filter((_, token) => !top.includes(token))))
      for (const token of [ranked[0], ranked[TOP_K - 1], likeliestOther]) {
        const slope = (kl(own.with(token, own[token] + 1e-4)) - kl(own.with(token, own[token] - 1e-4))) / 2e-4
        expect(gradients[row * VOCABULARY + token]).toBeCloseTo(slope, 5)
      }
    }
  })
})

test.each([portablePath, ...tunedPaths.slice(0, 1)])(
  'on $name, each row is matched with its own distribution across chunks of logits',
  async ({ options }) => {
    const [width, vocabulary] = [4, 44_000]
    const tokens = maxLogitTokens(vocabulary) + 1
    const random = new Random(0, 'chunks')
    const [hidden, weight] = [randomValues(random, width * tokens, 3), randomValues(random, width * vocabulary)]
    const shapes = [tokens, vocabulary].map((rows) => [width, rows])
    const teacher = await read(options, (graph) =>
      new Operations(graph).topTokens(graph.input(hidden, shapes[0]), graph.input(weight, shapes[1]), vocabulary),
    )
    const changed = hidden.with(-1, hidden.at(-1)! + 2)
    const { output, gradients } = await differentiate(
      options,
      { shapes, compute: (ops, rows, matrix) => ops.logProbabilities(rows, matrix, teacher) },
      [changed, weight],
    )
    expect(output.findIndex((value) => value !== 0)).toBe(tokens - 1)
    expect(output.at(-1)).toBeLessThan(-0.01)
    expect(gradients[0].findIndex((value) => value !== 0)).toBe(width * (tokens - 1))
  },
)
