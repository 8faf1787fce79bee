/** Which linear layers an adapter changes, and the shapes of its factors. */
import { WhetstoneError } from '../../contract/errors'
import { LoraTarget } from '../../contract/recipe'
import type { ModelSpec } from '../model-spec'

/** A shared expert counts as an ordinary block. */
export function targetOf(layer: string): LoraTarget {
  const [, kind, suffix] = layer.split('.')[2]!.split('_')
  return suffix === 'exps' ? 'experts' : kind === 'output' ? 'o' : (kind as LoraTarget)
}

export function targetsAmong(layers: Iterable<string>): LoraTarget[] {
  const present = new Set([...layers].map(targetOf))
  return LoraTarget.options.filter((target) => present.has(target))
}

/** Routed experts are adapted only when asked for, since they are nearly all of a model's matrices. */
export function targetedLayers({ adaptable }: ModelSpec, targets: readonly LoraTarget[] | undefined): string[] {
  if (!targets) return adaptable.filter((layer) => targetOf(layer) !== 'experts')
  const present = targetsAmong(adaptable)
  const absent = targets.find((target) => !present.includes(target))
  if (absent) {
    const message = `The recipe's "targets" names ${absent}, which this model does not have.`
    throw new WhetstoneError('bad_recipe', message, `Choose among ${present.join(', ')}.`)
  }
  return adaptable.filter((layer) => targets.includes(targetOf(layer)))
}

/** Each expert has factors of its own, stacked as its matrices are. */
export function factorShapes({ shapes }: ModelSpec, layer: string, rank: number): { a: number[]; b: number[] } {
  const [inputs, outputs, ...stack] = shapes.get(layer) as [number, number, ...number[]]
  return { a: [inputs, rank, ...stack], b: [rank, outputs, ...stack] }
}

/** The same, under their names in a GGUF adapter. */
export function factorTensors(spec: ModelSpec, layer: string, rank: number): [string, number[]][] {
  return Object.entries(factorShapes(spec, layer, rank)).map(([factor, shape]) => [`${layer}.lora_${factor}`, shape])
}
