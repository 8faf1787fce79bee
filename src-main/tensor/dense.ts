/**
 * The expensive operations of networks whose weights are all f32, such as the forecaster. Each is implemented twice: on
 * our CPU kernels (`tuned`) and in stock ggml operations (`portable`).
 */
import type { Kernels } from './backends/cpu/library'
import type { Graph } from './graph'
import type { Tensor } from './tensor'

export interface Dense {
  /**
   * A batched matrix product: `left` [depth, rows, batches] times `right` [columns, depth, batches] gives [columns,
   * rows, batches]. An operand with a single batch is broadcast. If `transposed`, `left` is [rows, depth, batches].
   */
  product(left: Tensor, right: Tensor, transposed: boolean): Tensor
  /** GELU of the sum of `bias` [width] and one or two `terms` [width, rows]. */
  gelu(bias: Tensor, terms: Tensor[]): Tensor
  /** Returns the gradient of that sum, given the `gradient` of `gelu`'s result. */
  geluBackward(bias: Tensor, terms: Tensor[], gradient: Tensor): Tensor
}

/**
 * A weight's gradient is a small matrix summed over every grid cell, so it has too few rows to keep the threads busy.
 * The depth is therefore split into parts of about this size (split-K), and the partial products are then summed.
 */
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
    geluBackward: (bias, terms, gradient) =>
      graph.kernel(kernels.gelu_backward, gradient.shape, [gradient, bias, ...terms]),
  }
}

/**
 * The coefficients of formula 26.2.17 of Abramowitz and Stegun, highest power first. It approximates the tail of the
 * normal distribution, which GELU's derivative needs because ggml has no erf operation.
 */
const NORMAL_TAIL = { scale: 0.2316419, series: [1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.31938153] }

function portable(graph: Graph): Dense {
  const total = (bias: Tensor, terms: Tensor[]) => graph.add(graph.sum(terms), bias)

  /** GELU's derivative, Φ(x) + x · φ(x), where Φ is the normal distribution's CDF and φ is its density. */
  function geluDerivative(x: Tensor): Tensor {
    const sign = graph.sign(x)
    const density = graph.exp(graph.scale(graph.square(x), -0.5, -Math.log(2 * Math.PI) / 2))
    const divisor = graph.scale(graph.multiply(x, sign), NORMAL_TAIL.scale, 1)
    const series = NORMAL_TAIL.series.reduce(
      (sum, factor) => graph.divide(graph.scale(sum, 1, factor), divisor),
      graph.scale(divisor, 0),
    )
    const cdfMinusHalf = graph.multiply(graph.scale(graph.multiply(series, density), -1, 0.5), sign)
    return graph.add(graph.scale(cdfMinusHalf, 1, 0.5), graph.multiply(x, density))
  }

  return {
    product(left, right, transposed) {
      const [rows, columns] = [transposed ? graph.transpose(left) : left, graph.transpose(right)]
      // ggml broadcasts only its first operand over the batches.
      if (rows.shape[2] >= columns.shape[2]) return graph.matmul(columns, rows)
      return graph.transpose(graph.matmul(rows, columns))
    },
    gelu: (bias, terms) => graph.gelu(total(bias, terms)),
    geluBackward: (bias, terms, gradient) => graph.multiply(geluDerivative(total(bias, terms)), gradient),
  }
}

/** Uses the CPU kernels if the graph's device has them, and stock ggml operations otherwise. */
export function denseOn(graph: Graph): Dense {
  const { kernels } = graph.device
  return kernels ? tuned(graph, kernels) : portable(graph)
}
