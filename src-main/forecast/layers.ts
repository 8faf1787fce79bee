/** The layers of the forecaster. A field is [samples × height × width, channels], with a row for each cell. */
import './backend/kernels'
import * as tf from './backend/tf'
import type { Fourier } from './fourier'

const FUSED_GELU = 'BiasedGelu'

/**
 * Computes GELU(bias + the sum of `terms`). It uses a fused kernel if the backend has one, and standard tfjs operations
 * otherwise.
 */
export function gelu(bias: tf.Tensor, ...terms: [tf.Tensor] | [tf.Tensor, tf.Tensor]): tf.Tensor {
  if (!tf.getKernel(FUSED_GELU, tf.getBackend())) {
    const x = terms.reduce((sum, term) => tf.add(sum, term), bias)
    return tf.mul(tf.mul(x, 0.5), tf.add(tf.erf(tf.mul(x, Math.SQRT1_2)), 1))
  }
  const named = ([bias, first, second]: tf.Tensor[]) => ({ bias: bias!, first: first!, ...(second && { second }) })
  return tf.customGrad((...args) => {
    const [inputs, save] = [args.slice(0, -1) as tf.Tensor[], args.at(-1) as tf.GradSaveFunc]
    save(inputs)
    return {
      value: tf.engine().runKernel<tf.Tensor>(FUSED_GELU, named(inputs)),
      gradFunc(dy, saved) {
        const gradient = tf.engine().runKernel<tf.Tensor>(`${FUSED_GELU}Grad`, { dy, ...named(saved) })
        return [tf.sum(gradient, 0), ...terms.map(() => gradient)]
      },
    }
  })(bias, ...terms)
}

/** A [2, 4] matrix that takes the products ac, ad, bc and bd to the real and imaginary parts of (a + ib)(c + id). */
const COMPLEX_PRODUCT = Float32Array.of(1, 0, 0, -1, 0, 1, 1, 0)

/**
 * The spectral convolution of an FNO: it mixes the channels at each low frequency, and drops the other frequencies.
 * `weights` is [modes, inputs, 2 × outputs], with the real parts first.
 */
export function spectralConvolution(field: tf.Tensor, weights: tf.Tensor, fourier: Fourier): tf.Tensor {
  const { height, width, alongWidth, alongHeight, modes } = fourier
  const [samples, outputs] = [field.shape[0] / (height * width), weights.shape[2]! / 2]
  const along = (matrix: { values: Float32Array; shape: number[] }, values: tf.Tensor, batches: number) =>
    tf.matMul(tf.tensor(matrix.values, matrix.shape), tf.reshape(values, [batches, matrix.shape[1]!, -1]))

  const spectrum = along(alongHeight.forward, along(alongWidth.forward, field, samples * height), samples)
  const byMode = tf.transpose(tf.reshape(spectrum, [2 * samples, modes, -1]), [1, 0, 2])
  const products = tf.transpose(tf.reshape(tf.matMul(byMode, weights), [modes, 4 * samples, outputs]), [1, 0, 2])
  const mixed = along({ values: COMPLEX_PRODUCT, shape: [2, 4] }, products, samples)
  return tf.reshape(along(alongWidth.inverse, along(alongHeight.inverse, mixed, samples), samples * height), [
    -1,
    outputs,
  ])
}

/**
 * For each cell, the row indices in a field of its 3 × 3 neighbourhood. `back` has each neighbourhood in reverse order,
 * for the backward pass. The grid wraps around at its edges.
 */
export type Neighbours = Record<'forward' | 'back', Int32Array>

/** The size of the local convolution's kernel: 3 × 3, or 3 on a 1-D grid. */
export const tapsFor = (height: number) => (height > 1 ? 9 : 3)

export function findNeighbours(samples: number, height: number, width: number): Neighbours {
  const taps = tapsFor(height)
  const [forward, back] = [0, 1].map(() => new Int32Array(samples * height * width * taps)) as [Int32Array, Int32Array]
  for (let cell = 0; cell < samples * height * width; cell++) {
    const [x, y] = [cell % width, Math.floor(cell / width) % height]
    for (let tap = 0; tap < taps; tap++) {
      const row = (y + Math.floor(tap / 3) - 1 + height) % height
      const neighbour = cell + (row - y) * width + ((x + (tap % 3) - 1 + width) % width) - x
      forward[cell * taps + tap] = back[cell * taps + taps - 1 - tap] = neighbour
    }
  }
  return { forward, back }
}

/**
 * A 3 × 3 convolution, as a gather (im2col) and a matrix product. `weights` is [taps, inputs, outputs]. The gradient is
 * custom because tfjs's own would keep the nine gathered copies of each field, and would need a scatter kernel.
 */
export function localConvolution(field: tf.Tensor, weights: tf.Tensor, neighbours: Neighbours): tf.Tensor {
  const [taps, inputs, outputs] = weights.shape as [number, number, number]
  const patches = (of: tf.Tensor, rows: Int32Array) => tf.reshape(tf.gather(of, tf.tensor1d(rows)), [of.shape[0], -1])
  return tf.customGrad((...args) => {
    const [x, kernel, save] = args as [tf.Tensor, tf.Tensor, tf.GradSaveFunc]
    save([x, kernel])
    return {
      value: tf.matMul(patches(x, neighbours.forward), tf.reshape(kernel, [-1, outputs])),
      gradFunc(dy, [x, kernel]) {
        const around = patches(dy, neighbours.back)
        return [
          tf.matMul(around, tf.reshape(tf.transpose(kernel!, [0, 2, 1]), [-1, inputs])),
          tf.transpose(tf.reshape(tf.matMul(x!, around, true), [inputs, taps, outputs]), [1, 0, 2]),
        ]
      },
    }
  })(field, weights)
}
