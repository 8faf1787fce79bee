/** The costly pieces of networks whose weights are all f32, on both paths. */
import type { Kernels } from './backends/cpu/library'
import type { Graph } from './graph'
import type { Tensor } from './tensor'

export interface Dense {
  /**
   * [columns, rows, batches], from `left` [depth, rows, batches] and `right` [columns, depth, batches]. Either may have
   * one batch that serves for all. A `transposed` left side is [rows, depth, batches].
   */
  product(left: Tensor, right: Tensor, transposed: boolean): Tensor
  /** GELU of the sum of `bias` [width] and one or two `terms` [width, rows]. */
  gelu(bias: Tensor, terms: Tensor[]): Tensor
  /** The gradient of that sum. */
  geluBack(bias: Tensor, terms: Tensor[], gradient: Tensor): Tensor
}

/** A weight's gradient is a small matrix summed over every cell, so threads share its depth, in parts of this size. */
const PART_DEPTH = 2048

function tuned(graph: Graph, kernels: Kernels): Dense {
  function product(left: Tensor, right: Tensor, transposed: boolean): Tensor {
    const [columns, depth] = right.shape
    const shape = [columns, left.shape[transposed ? 0 : 1], Math.max(left.shape[2], right.shape[2])]
    const parts = Math.min(PART_DEPTH, Math.ceil(depth / PART_DEPTH))
    const result = graph.kernel(kernels.matrix_product, [...shape, parts], [left, right], [Number(transposed)])
    if (parts === 1) return result
    const ones = graph.once(kernels, `${parts} ones`, () => graph.input(new Float32Array(parts).fill(1)))
    return graph.reshape(product(ones, graph.reshape(result, [-1, parts]), false), shape)
  }

  return {
    product,
    gelu: (bias, terms) => graph.kernel(kernels.gelu, terms[0]!.shape, [bias, ...terms]),
    geluBack: (bias, terms, gradient) => graph.kernel(kernels.gelu_back, gradient.shape, [gradient, bias, ...terms]),
  }
}

/** Of formula 26.2.17 of Abramowitz and Stegun, highest power first. ggml has no error function of its own. */
const NORMAL_TAIL = { scale: 0.2316419, series: [1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.31938153] }

function portable(graph: Graph): Dense {
  const total = (bias: Tensor, terms: Tensor[]) => graph.add(graph.sum(terms), bias)

  function slope(x: Tensor): Tensor {
    const sign = graph.sign(x)
    const density = graph.exp(graph.scale(graph.square(x), -0.5, -Math.log(2 * Math.PI) / 2))
    const divisor = graph.scale(graph.multiply(x, sign), NORMAL_TAIL.scale, 1)
    const series = NORMAL_TAIL.series.reduce(
      (sum, factor) => graph.divide(graph.scale(sum, 1, factor), divisor),
      graph.scale(divisor, 0),
    )
    const pastHalf = graph.multiply(graph.scale(graph.multiply(series, density), -1, 0.5), sign)
    return graph.add(graph.scale(pastHalf, 1, 0.5), graph.multiply(x, density))
  }

  return {
    product(left, right, transposed) {
      const [rows, columns] = [transposed ? graph.transpose(left) : left, graph.transpose(right)]
      // ggml repeats only its first operand over the batches.
      if (rows.shape[2] >= columns.shape[2]) return graph.matmul(columns, rows)
      return graph.transpose(graph.matmul(rows, columns))
    },
    gelu: (bias, terms) => graph.gelu(total(bias, terms)),
    geluBack: (bias, terms, gradient) => graph.multiply(slope(total(bias, terms)), gradient),
  }
}

export function denseOn(graph: Graph): Dense {
  const { kernels } = graph.device
  return kernels ? tuned(graph, kernels) : portable(graph)
}
