/** The layers of the forecaster. A field is [samples × height × width, channels], with a row for each cell. */
import './backend/kernels'
import * as tf from './backend/tf'
import type { Fourier } from './fourier'

const FUSED_GELU = 'BiasedGelu'

/** GELU of a bias plus one or two fields: in one pass where the backend has the kernel, and else from stock operations. */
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

/** (a + ib)(c + id), from the products ac, ad, bc and bd. */
const COMPLEX_PRODUCT = Float32Array.of(1, 0, 0, -1, 0, 1, 1, 0)

/** Mixes the channels of each low frequency, and drops the others. `weights` is [modes, inputs, 2 × outputs], real first. */
export function spectralConvolution(field: tf.Tensor, weights: tf.Tensor, fourier: Fourier): tf.Tensor {
  const { height, width, across, down, modes } = fourier
  const [samples, outputs] = [field.shape[0] / (height * width), weights.shape[2]! / 2]
  const along = (matrix: { values: Float32Array; shape: number[] }, values: tf.Tensor, batches: number) =>
    tf.matMul(tf.tensor(matrix.values, matrix.shape), tf.reshape(values, [batches, matrix.shape[1]!, -1]))

  const spectrum = along(down.forward, along(across.forward, field, samples * height), samples)
  const byMode = tf.transpose(tf.reshape(spectrum, [2 * samples, modes, -1]), [1, 0, 2])
  const products = tf.transpose(tf.reshape(tf.matMul(byMode, weights), [modes, 4 * samples, outputs]), [1, 0, 2])
  const mixed = along({ values: COMPLEX_PRODUCT, shape: [2, 4] }, products, samples)
  return tf.reshape(along(across.inverse, along(down.inverse, mixed, samples), samples * height), [-1, outputs])
}

/** For each cell, the rows of the 3 × 3 cells around it, and of the same in reverse. The grid wraps at its edges. */
export type Neighbours = Record<'forward' | 'back', Int32Array>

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

/** `weights` is [taps, inputs, outputs]. tfjs's own gradient would keep each field nine times over, and need a scatter. */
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
