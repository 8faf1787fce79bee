/** Several steps of the operator, each from its own results, and the gradient through all of them. */
import * as tf from './backend/tf'
import type { Operator, Weights } from './operator'

/** Fields, normalised, with zero for a missing value. A mask is 1 where there is a value. */
export interface Window<Field = tf.Tensor> {
  inputs: Field[]
  /** Of the last input. Nothing is forecast for a cell that it lacks. */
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

/** The inputs, followed by `steps` more states. */
export function rollOut(operator: Operator, weights: Weights, { inputs, mask }: Window, steps: number): tf.Tensor[] {
  const states = [...inputs]
  for (let step = 0; step < steps; step++) states.push(operator.step(weights, states.slice(-inputs.length), mask))
  return states
}

/**
 * Hands `receive` the summed squared error and its gradient for each stretch of `stretch` steps, last first. Only the
 * states between stretches are kept from the way forward: a stretch is computed again when its turn comes.
 */
export function differentiate(
  operator: Operator,
  weights: ReadonlyMap<string, tf.Tensor>,
  window: Window,
  stretch: number,
  receive: (loss: tf.Tensor, gradients: Map<string, tf.Tensor>) => void,
): void {
  const names = [...weights.keys()]
  const known: Weights = (name) => weights.get(name)!
  const lastStart = stretch * Math.floor((window.targets.length - 1) / stretch)
  const states = rollOut(operator, known, window, lastStart)
  /** The gradient of all later stretches, with respect to the states that the next one starts from. */
  let carried: tf.Tensor[] = []

  for (let start = lastStart; start >= 0; start -= stretch) {
    const targets = window.targets.slice(start, start + stretch)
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
