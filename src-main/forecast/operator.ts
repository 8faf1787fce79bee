/** The Fourier neural operator (FNO): its weights, and one forward step. It runs on any tfjs backend. */
import { type Architecture, keptModes } from '../contract/forecaster'
import { Random } from '../formats/random'
import * as tf from './backend/tf'
import { type Fourier, fourierFor } from './fourier'
import { findNeighbours, gelu, localConvolution, type Neighbours, spectralConvolution, tapsFor } from './layers'

export type Weights = (name: string) => tf.Tensor

interface WeightSpec {
  shape: number[]
  /** The standard deviation of the initial values, which are drawn from a uniform distribution. */
  std: number
}

/**
 * Lists the name, shape and initial scale of each weight. The last layer of each branch starts at zero, so that an
 * untrained model predicts no change, which is the persistence baseline.
 */
export function weightSpecs(architecture: Architecture): Map<string, WeightSpec> {
  const { channels, rows, columns, width, input_steps } = architecture
  const specs = new Map<string, WeightSpec>()
  const layer = (name: string, shape: number[], gain = 1) => {
    const std = gain / Math.sqrt(3 * tf.util.sizeFromShape(shape.slice(0, -1)))
    specs.set(`${name}.weight`, { shape, std }).set(`${name}.bias`, { shape: shape.slice(-1), std })
  }
  const inputs = input_steps * channels + 2
  const [modesY, modesX] = keptModes(rows, columns, architecture.modes)

  layer('lift.0', [inputs, 2 * width])
  layer('lift.1', [2 * width, width])
  for (let block = 0; block < architecture.layers; block++) {
    specs.set(`blocks.${block}.spectral`, { shape: [modesY * modesX, width, 2 * width], std: Math.sqrt(0.5 / width) })
    layer(`blocks.${block}`, [width, width])
  }
  layer('project.0', [width, 2 * width])
  layer('project.1', [2 * width, channels], 0)
  if (architecture.local_branch) {
    layer('local.0', [tapsFor(rows), inputs, width])
    layer('local.1', [tapsFor(rows), width, width])
    layer('local.2', [width, channels], 0)
  }
  return specs
}

export function initialValues(name: string, { shape, std }: WeightSpec, seed: number): Float32Array {
  const random = new Random(seed, name)
  return new Float32Array(tf.util.sizeFromShape(shape)).map(() => (2 * random.next() - 1) * Math.sqrt(3) * std)
}

export class Operator {
  private readonly fourier: Fourier
  private readonly tables = new Map<number, { coordinates: Float32Array; neighbours: Neighbours | undefined }>()

  constructor(readonly architecture: Architecture) {
    this.fourier = fourierFor(architecture.rows, architecture.columns, architecture.modes)
  }

  /** Predicts the next state from `states`, which are oldest first. The result is zero wherever `mask` is zero. */
  step(weights: Weights, states: tf.Tensor[], mask: tf.Tensor): tf.Tensor {
    const { coordinates, neighbours } = this.tablesFor(mask.shape[0])
    const product = (name: string, x: tf.Tensor) => tf.matMul(x, weights(`${name}.weight`))
    const linear = (name: string, x: tf.Tensor) => tf.add(product(name, x), weights(`${name}.bias`))
    const hidden = (name: string, x: tf.Tensor) => gelu(weights(`${name}.bias`), product(name, x))
    const local = (name: string, x: tf.Tensor) =>
      gelu(weights(`${name}.bias`), localConvolution(x, weights(`${name}.weight`), neighbours!))

    const input = tf.concat([...states, tf.tensor(coordinates, [mask.shape[0], 2])], 1)
    let field = linear('lift.1', hidden('lift.0', input))
    for (let index = 0; index < this.architecture.layers; index++) {
      const block = `blocks.${index}`
      const spectral = spectralConvolution(field, weights(`${block}.spectral`), this.fourier)
      field = gelu(weights(`${block}.bias`), spectral, product(block, field))
    }
    let change = linear('project.1', hidden('project.0', field))
    if (neighbours) change = tf.add(change, linear('local.2', local('local.1', local('local.0', input))))
    return tf.mul(tf.add(states.at(-1)!, change), mask)
  }

  /** Returns the positional coordinates and the neighbour indices for a field of `cells` rows, and caches them. */
  private tablesFor(cells: number) {
    const { rows, columns, local_branch } = this.architecture
    if (!this.tables.has(cells)) {
      const coordinates = new Float32Array(2 * cells).map((_, index) =>
        index & 1 ? ((index >> 1) % columns) / columns : (Math.floor(index / 2 / columns) % rows) / rows,
      )
      const neighbours = local_branch ? findNeighbours(cells / (rows * columns), rows, columns) : undefined
      this.tables.set(cells, { coordinates, neighbours })
    }
    return this.tables.get(cells)!
  }
}
