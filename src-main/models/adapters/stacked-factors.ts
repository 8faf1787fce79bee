/** How PEFT holds the factors of a stack of experts that is one parameter in transformers (`target_parameters`). */
import type { Adaptable } from '../model-spec'

/** A stack's name in `target_parameters`, such as `layers.0.experts.gate_up_proj`. */
export const parameterOf = ({ modules, stacked }: Adaptable) => stacked && `${modules[0]}.${stacked.parameter}`

/**
 * The modules under which PEFT saves a matrix's factors. It wraps a module once for each parameter that it adapts, in
 * the module's own order, so an earlier parameter lies under one `base_layer` for each later one. `adapted` lists the
 * adapter's matrices in the model's order.
 */
export function savedModules(place: Adaptable, adapted: readonly Adaptable[]): string[] {
  if (!place.stacked) return place.modules
  const beside = adapted.filter(({ modules, stacked }) => stacked && modules[0] === place.modules[0])
  const parameters = [...new Set(beside.map(parameterOf))]
  const later = parameters.length - 1 - parameters.indexOf(parameterOf(place))
  return [`${place.modules[0]}${'.base_layer'.repeat(later)}`]
}

/**
 * Transposes a matrix of `rows` rows. That turns one form of B into the other, since GGUF has the experts as
 * its first axis, and PEFT as its last. A is the same in both.
 */
export function transposed(values: Float32Array, rows: number): Float32Array {
  const columns = values.length / rows
  return values.map((_, index) => values[(index % rows) * columns + Math.floor(index / rows)]!)
}
