/** Which linear layers an adapter changes, and the shapes of its factors. */
import { WhetstoneError } from '../../contract/errors'
import { LoraTarget } from '../../contract/recipe'
import type { ModelSpec } from '../model-spec'

/** The recipe's target that a weight belongs to. A shared expert counts as an ordinary MLP, and not as `experts`. */
export function targetOf(layer: string): LoraTarget {
  const [, kind, suffix] = layer.split('.')[2]!.split('_')
  return suffix === 'exps' ? 'experts' : kind === 'output' ? 'o' : (kind as LoraTarget)
}

export function targetsAmong(layers: Iterable<string>): LoraTarget[] {
  const present = new Set([...layers].map(targetOf))
  return LoraTarget.options.filter((target) => present.has(target))
}

/** The weights to adapt. By default routed experts are left out, since they are nearly all of a model's matrices. */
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

/** The shapes of A and B, in ggml's order. Each expert has its own factors, stacked as its matrices are. */
export function factorShapes({ shapes }: ModelSpec, layer: string, rank: number): { a: number[]; b: number[] } {
  const [inputs, outputs, ...stack] = shapes.get(layer) as [number, number, ...number[]]
  return { a: [inputs, rank, ...stack], b: [rank, outputs, ...stack] }
}

/** The same shapes, with the names that the factors have in a GGUF adapter. */
export function factorTensors(spec: ModelSpec, layer: string, rank: number): [string, number[]][] {
  return Object.entries(factorShapes(spec, layer, rank)).map(([factor, shape]) => [`${layer}.lora_${factor}`, shape])
}
