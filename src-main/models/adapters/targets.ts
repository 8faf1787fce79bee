/** Which linear layers an adapter changes, and the shapes of its factors. */
import { WhetstoneError } from '../../contract/errors'
import { LoraTarget } from '../../contract/recipe'
import type { ModelSpec } from '../model-spec'

/** The recipe's targets that the weights `names` belong to. The default is all that the model can adapt. */
export function targetsAmong({ adaptable }: ModelSpec, names: Iterable<string> = adaptable.keys()): LoraTarget[] {
  const present = new Set([...names].map((name) => adaptable.get(name)!.target))
  return LoraTarget.options.filter((target) => present.has(target))
}

/** The weights to adapt. By default routed experts are left out, since they are nearly all of a model's matrices. */
export function targetedLayers(spec: ModelSpec, targets: readonly LoraTarget[] | undefined): string[] {
  const present = targetsAmong(spec)
  const absent = targets?.find((target) => !present.includes(target))
  if (absent) {
    const message = `The recipe's "targets" names ${absent}, which this model does not have.`
    throw new WhetstoneError('bad_recipe', message, `Choose among ${present.join(', ')}.`)
  }
  const chosen = targets ?? present.filter((target) => target !== 'experts')
  return [...spec.adaptable].filter(([, { target }]) => chosen.includes(target)).map(([name]) => name)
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
