/** Autoregressive rollouts of the operator, and backpropagation through all their steps. */
import * as tf from './backend/tf'
import type { Operator, Weights } from './operator'

/**
 * The input and target frames of a rollout, as normalised fields with zero for a missing value. A mask is 1 where there
 * is a value.
 */
export interface Window<Field = tf.Tensor> {
  inputs: Field[]
  /** The mask of the last input. Nothing is forecast for a cell that is missing there. */
  mask: Field
  targets: { values: Field; mask: Field }[]
}

export function asTensors({ inputs, mask, targets }: Window<Float32Array>, channels: number): Window {
  const field = (values: Float32Array) => tf.tensor(values, [values.length / channels, channels])
  return {
    inputs: inputs.map(field),
    mask: field(mask),
    targets: targets.map((target) => ({ values: field(target.values), mask: field(target.mask) })),
  }
}

/** Runs the operator `steps` times on its own outputs. Returns the inputs, followed by the new states. */
export function rollOut(operator: Operator, weights: Weights, { inputs, mask }: Window, steps: number): tf.Tensor[] {
  const states = [...inputs]
  for (let step = 0; step < steps; step++) states.push(operator.step(weights, states.slice(-inputs.length), mask))
  return states
}

/**
 * Backpropagates through a rollout with gradient checkpointing, in segments of `segmentSteps` steps. The forward pass
 * keeps only the states between segments, and each segment is recomputed for its backward pass. `receive` gets the
 * summed squared error and the weight gradients of each segment, from the last to the first.
 */
export function differentiate(
  operator: Operator,
  weights: ReadonlyMap<string, tf.Tensor>,
  window: Window,
  segmentSteps: number,
  receive: (loss: tf.Tensor, gradients: Map<string, tf.Tensor>) => void,
): void {
  const names = [...weights.keys()]
  const known: Weights = (name) => weights.get(name)!
  const lastStart = segmentSteps * Math.floor((window.targets.length - 1) / segmentSteps)
  const states = rollOut(operator, known, window, lastStart)
  /** The gradient of the loss of all later segments, with respect to the states that the current one ends with. */
  let carried: tf.Tensor[] = []

  for (let start = lastStart; start >= 0; start -= segmentSteps) {
    const targets = window.targets.slice(start, start + segmentSteps)
    const inputs = states.slice(start, start + window.inputs.length)
    let loss!: tf.Tensor
    const gradients = tf.grads(() => {
      const rolled = rollOut(operator, known, { ...window, inputs }, targets.length)
      const errors = targets.map(({ values, mask }, step) =>
        tf.mul(tf.sub(rolled[inputs.length + step]!, values), mask),
      )
      loss = tf.keep(errors.map((error) => tf.sum(tf.mul(error, error))).reduce((sum, term) => tf.add(sum, term)))
      const ends = rolled.slice(-inputs.length)
      return carried.reduce((sum, gradient, index) => tf.add(sum, tf.sum(tf.mul(ends[index]!, gradient))), loss)
    })([...weights.values(), ...(start > 0 ? inputs : [])])
    carried = gradients.slice(names.length)
    receive(loss, new Map(names.map((name, index) => [name, gradients[index]!])))
    loss.dispose()
  }
}
