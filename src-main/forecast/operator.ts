/** The Fourier neural operator: its weights, and one step of it. It runs on any tfjs backend. */
import { type Architecture, keptModes } from '../contract/forecaster'
import { Random } from '../formats/random'
import * as tf from './backend/tf'
import { type Fourier, fourierFor } from './fourier'
import { findNeighbours, gelu, localConvolution, type Neighbours, spectralConvolution, tapsFor } from './layers'

export type Weights = (name: string) => tf.Tensor

interface WeightPlan {
  shape: number[]
  /** The standard deviation of its first values, which are uniform. */
  spread: number
}

/** The last layer of each branch starts at zero, so that an untrained model is persistence. */
export function planWeights(design: Architecture): Map<string, WeightPlan> {
  const { channels, rows, columns, width, input_steps } = design
  const plans = new Map<string, WeightPlan>()
  const layer = (name: string, shape: number[], gain = 1) => {
    const spread = gain / Math.sqrt(3 * tf.util.sizeFromShape(shape.slice(0, -1)))
    plans.set(`${name}.weight`, { shape, spread }).set(`${name}.bias`, { shape: shape.slice(-1), spread })
  }
  const inputs = input_steps * channels + 2
  const [tall, wide] = keptModes(rows, columns, design.modes)

  layer('lift.0', [inputs, 2 * width])
  layer('lift.1', [2 * width, width])
  for (let block = 0; block < design.layers; block++) {
    plans.set(`blocks.${block}.spectral`, { shape: [tall * wide, width, 2 * width], spread: Math.sqrt(0.5 / width) })
    layer(`blocks.${block}`, [width, width])
  }
  layer('project.0', [width, 2 * width])
  layer('project.1', [2 * width, channels], 0)
  if (design.local_branch) {
    layer('local.0', [tapsFor(rows), inputs, width])
    layer('local.1', [tapsFor(rows), width, width])
    layer('local.2', [width, channels], 0)
  }
  return plans
}

export function firstValues(name: string, { shape, spread }: WeightPlan, seed: number): Float32Array {
  const random = new Random(seed, name)
  return new Float32Array(tf.util.sizeFromShape(shape)).map(() => (2 * random.next() - 1) * Math.sqrt(3) * spread)
}

export class Operator {
  private readonly fourier: Fourier
  private readonly tables = new Map<number, { coordinates: Float32Array; neighbours: Neighbours | undefined }>()

  constructor(readonly design: Architecture) {
    this.fourier = fourierFor(design.rows, design.columns, design.modes)
  }

  /** The state after `states`, which are oldest first. It is zero wherever `mask` is. */
  step(weights: Weights, states: tf.Tensor[], mask: tf.Tensor): tf.Tensor {
    const { coordinates, neighbours } = this.tablesFor(mask.shape[0])
    const product = (name: string, x: tf.Tensor) => tf.matMul(x, weights(`${name}.weight`))
    const linear = (name: string, x: tf.Tensor) => tf.add(product(name, x), weights(`${name}.bias`))
    const hidden = (name: string, x: tf.Tensor) => gelu(weights(`${name}.bias`), product(name, x))
    const local = (name: string, x: tf.Tensor) =>
      gelu(weights(`${name}.bias`), localConvolution(x, weights(`${name}.weight`), neighbours!))

    const input = tf.concat([...states, tf.tensor(coordinates, [mask.shape[0], 2])], 1)
    let field = linear('lift.1', hidden('lift.0', input))
    for (let index = 0; index < this.design.layers; index++) {
      const block = `blocks.${index}`
      const spectral = spectralConvolution(field, weights(`${block}.spectral`), this.fourier)
      field = gelu(weights(`${block}.bias`), spectral, product(block, field))
    }
    let change = linear('project.1', hidden('project.0', field))
    if (neighbours) change = tf.add(change, linear('local.2', local('local.1', local('local.0', input))))
    return tf.mul(tf.add(states.at(-1)!, change), mask)
  }

  private tablesFor(cells: number) {
    const { rows, columns, local_branch } = this.design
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
