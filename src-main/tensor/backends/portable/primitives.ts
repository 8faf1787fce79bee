import { GgmlType } from '../../../formats/ggml-types'
import { gateActivation, SILU, softCap } from '../../activations'
import type { Graph } from '../../graph'
import type { Primitives, Term } from '../../primitives'
import { evenRanges } from '../../ranges'
import type { Tensor } from '../../tensor'
import { portableAttention } from './attention'

/** How many weights are unpacked at once on the way back through a matrix: 32 MB. */
const UNPACKED_FLOATS = 2 ** 23
/** The squares of a whole model's gradient would be as large as the model. */
const SQUARED_ROWS = 2048

type Part = (whole: Tensor) => Tensor

/** The primitives in stock ggml operations: what GPUs run, and the reference for the kernels. */
export function portable(graph: Graph): Primitives {
  /** ggml multiplies along rows only, so the way back needs the transpose, which a quantized matrix does not have. */
  function back({ input, weight }: Term): Tensor {
    const [inputs, outputs] = weight.shape
    const ranges = evenRanges(outputs, Math.ceil(UNPACKED_FLOATS / inputs))
    if (weight.type === GgmlType.F32 && ranges.length === 1) return graph.matmul(graph.transpose(weight), input)

    let total: Tensor | undefined
    for (const { start, length } of ranges) {
      const indices = graph.once(evenRanges, `${start}+${length}`, () =>
        graph.input(Int32Array.from({ length }, (_, index) => start + index)),
      )
      const columns = ranges.length === 1 ? input : graph.copy(graph.slice(input, 0, start, length))
      const part = graph.matmul(graph.transpose(graph.getRows(weight, indices)), columns)
      total = total ? graph.add(total, part) : part
    }
    return total!
  }

  /** Calls `each` for every group with rows. It gets the way to a tensor's rows of the group, and to its matrix. */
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
    projectBack: sumOf(back),

    addOuterProduct(into, { input, gradient, groups }) {
      const sums = byGroup(groups, (rows, matrix) =>
        graph.addInPlace(matrix(into), graph.matmul(graph.transpose(rows(input)), graph.transpose(rows(gradient)))),
      )
      for (const sum of sums) graph.keep(sum)
    },

    rmsNorm: (input, weight, epsilon) => graph.multiply(graph.rmsNorm(input, epsilon), weight),

    rmsNormBack(input, weight, epsilon, gradient) {
      const mean = (values: Tensor, offset = 0) => graph.scale(graph.sumRows(values), 1 / input.shape[0], offset)
      const rms = graph.squareRoot(mean(graph.square(input), epsilon))
      const unit = graph.divide(input, rms)
      const weighted = graph.multiply(gradient, weight)
      const along = graph.multiply(unit, mean(graph.multiply(weighted, unit)))
      return graph.divide(graph.subtract(weighted, along), rms)
    },

    gate: (activation, gate, up) =>
      activation === SILU ? graph.swiglu(gate, up) : graph.multiply(gateActivation(graph, gate, activation).value, up),

    gateBack(activation, gate, up, gradient) {
      const { value, back } = gateActivation(graph, gate, activation)
      return { gate: back(graph.multiply(gradient, up)), up: graph.multiply(gradient, value) }
    },

    crossEntropy(raw, targets, cap) {
      const [vocabulary, tokens] = raw.shape
      // With each value as a row of its own, taking rows picks one value for each token.
      const singles = (values: Tensor) => graph.reshape(values, [1, vocabulary, tokens])
      const { value: logits, back } = softCap(graph, raw, cap)
      const target = graph.input(targets, [1, tokens])
      const likeliest = graph.reshape(graph.argmax(logits), [1, tokens])
      const gap = graph.subtract(graph.getRows(singles(logits), target), graph.getRows(singles(logits), likeliest))

      // The target's own probability can round to zero. The largest cannot.
      const probabilities = singles(graph.softmax(logits))
      const output = graph.add(gap, graph.log(graph.getRows(probabilities, likeliest)))
      const lessOne = graph.scale(graph.getRows(probabilities, target), 1, -1)
      const errors = graph.reshape(graph.setRowsInPlace(probabilities, lessOne, target), logits.shape)
      return { output: graph.reshape(output, [1, tokens]), errors: back(errors) }
    },

    squaredLengths(rows) {
      const parts = evenRanges(rows.shape[1], SQUARED_ROWS).map(({ start, length }) =>
        graph.sumRows(graph.square(graph.slice(rows, 1, start, length))),
      )
      return graph.concatenate(parts, 1)
    },
    adamw(weights, gradient, moments, step) {
      const settings = graph.input(Float32Array.from(step.slice(0, -1)))
      graph.keep(graph.adamwInPlace(weights, graph.scaleInPlace(gradient, step.at(-1)!), ...moments, settings))
    },

    attention: (attention) => portableAttention(graph, attention),
  }
}
