import { GgmlType } from '../../../formats/ggml-types'
import { gateFactors, SILU, softCap } from '../../activations'
import type { Graph } from '../../graph'
import type { Primitives, Term } from '../../primitives'
import { evenRanges } from '../../ranges'
import type { Tensor } from '../../tensor'
import { unpackedRows } from '../../unpacked-rows'
import { portableAttention, portableCachedAttention } from './attention'
import { portableConvolution } from './convolution'
import { portableCachedDeltaRule, portableDeltaRule } from './delta-rule'

/** How many of a matrix's weights the backward pass dequantizes at a time: 32 MB of f32. */
const UNPACKED_FLOATS = 2 ** 23
/** How many rows are squared at a time. Squaring a whole model's gradient would take as much memory as the model. */
const SQUARED_ROWS = 2048

type Part = (whole: Tensor) => Tensor

/** Implements the primitives in stock ggml operations. GPUs run these, and the CPU kernels are tested against them. */
export function portable(graph: Graph): Primitives {
  /**
   * ggml's matmul only takes dot products of rows, so the backward pass needs the weight's transpose. A quantized
   * matrix cannot be transposed, so it is dequantized first, a range of rows at a time.
   */
  function backward({ input, weight }: Term): Tensor {
    const [inputs, outputs] = weight.shape
    const ranges = evenRanges(outputs, Math.ceil(UNPACKED_FLOATS / inputs))
    if (weight.type === GgmlType.F32 && ranges.length === 1) return graph.matmul(graph.transpose(weight), input)

    let total: Tensor | undefined
    for (const { start, length } of ranges) {
      const columns = ranges.length === 1 ? input : graph.copy(graph.slice(input, 0, start, length))
      const part = graph.matmul(graph.transpose(unpackedRows(graph, weight, { start, length })), columns)
      total = total ? graph.add(total, part) : part
    }
    return total!
  }

  /**
   * Calls `each` for every group that has rows, with two functions: `rows` selects the group's rows of a tensor, and
   * `matrix` selects the group's matrix from a stack.
   */
  function byGroup(groups: Int32Array | undefined, each: (rows: Part, matrix: Part) => Tensor): Tensor[] {
    const whole: Part = (tensor) => tensor
    if (!groups) return [each(whole, whole)]
    return [...groups.subarray(1)].flatMap((end, index) => {
      const start = groups[index]!
      const rows: Part = (tensor) => graph.copy(graph.slice(tensor, 1, start, end - start))
      return end > start ? each(rows, (stack) => graph.slice(stack, 2, index, 1)) : []
    })
  }

  const sumOf = (product: (term: Term) => Tensor) => (terms: readonly Term[]) =>
    graph.concatenate(
      byGroup(terms[0]!.groups, (rows, matrix) =>
        graph.sum(terms.map(({ input, weight }) => product({ input: rows(input), weight: matrix(weight) }))),
      ),
      1,
    )

  return {
    project: sumOf(({ input, weight }) => graph.matmul(weight, input)),
    projectBackward: sumOf(backward),

    addOuterProduct(into, { input, gradient, groups }) {
      const sums = byGroup(groups, (rows, matrix) =>
        graph.addInPlace(matrix(into), graph.matmul(graph.transpose(rows(input)), graph.transpose(rows(gradient)))),
      )
      for (const sum of sums) graph.keep(sum)
    },

    rmsNorm: (input, weight, epsilon) => graph.multiply(graph.rmsNorm(input, epsilon), weight),

    rmsNormBackward(input, weight, epsilon, gradient) {
      const mean = (values: Tensor, offset = 0) => graph.scale(graph.sumRows(values), 1 / input.shape[0], offset)
      const rms = graph.squareRoot(mean(graph.square(input), epsilon))
      const normalized = graph.divide(input, rms)
      const weighted = graph.multiply(gradient, weight)
      const along = graph.multiply(normalized, mean(graph.multiply(weighted, normalized)))
      return graph.divide(graph.subtract(weighted, along), rms)
    },

    gate(activation, gate, up) {
      if (activation === SILU) return graph.swiglu(gate, up)
      const factors = gateFactors(graph, activation, gate, up)
      return graph.multiply(factors.gate.value, factors.up.value)
    },

    gateBackward(activation, gate, up, gradient) {
      const factors = gateFactors(graph, activation, gate, up)
      return {
        gate: factors.gate.backward(graph.multiply(gradient, factors.up.value)),
        up: factors.up.backward(graph.multiply(gradient, factors.gate.value)),
      }
    },

    crossEntropy(raw, targets, cap) {
      const [vocabulary, tokens] = raw.shape
      // Reshapes so that each value is a row of its own, which lets `getRows` gather one value for each token.
      const asScalarRows = (values: Tensor) => graph.reshape(values, [1, vocabulary, tokens])
      const { value: logits, backward } = softCap(graph, raw, cap)
      const target = graph.input(targets, [1, tokens])
      const argmax = graph.reshape(graph.argmax(logits), [1, tokens])
      const gap = graph.subtract(
        graph.getRows(asScalarRows(logits), target),
        graph.getRows(asScalarRows(logits), argmax),
      )

      // The target's probability can underflow to zero, but the largest cannot. So compute log p(target) as log
      // p(argmax) plus the difference of their logits.
      const probabilities = asScalarRows(graph.softmax(logits))
      const output = graph.add(gap, graph.log(graph.getRows(probabilities, argmax)))
      const minusOne = graph.scale(graph.getRows(probabilities, target), 1, -1)
      const logitGradients = graph.reshape(graph.setRowsInPlace(probabilities, minusOne, target), logits.shape)
      return { output: graph.reshape(output, [1, tokens]), logitGradients: backward(logitGradients) }
    },

    squaredNorms(rows) {
      const parts = evenRanges(rows.shape[1], SQUARED_ROWS).map(({ start, length }) =>
        graph.sumRows(graph.square(graph.slice(rows, 1, start, length))),
      )
      return graph.concatenate(parts, 1)
    },
    adamw(weights, gradient, moments, step) {
      const settings = graph.input(Float32Array.from(step.slice(0, -1)))
      graph.keep(graph.adamwInPlace(weights, graph.scaleInPlace(gradient, step.at(-1)!), ...moments, settings))
    },

    ...portableConvolution(graph),
    deltaRule: (rule) => portableDeltaRule(graph, rule),
    cachedDeltaRule: (rule, cached) => portableCachedDeltaRule(graph, rule, cached),
    attention: (attention) => portableAttention(graph, attention),
    cachedAttention: (attention) => portableCachedAttention(graph, attention),
  }
}
