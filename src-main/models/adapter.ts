import { Random } from '../formats/random'
import type { Blueprint } from './architectures/architecture'

/** The change to one linear layer, (alpha / rank)·B·A. `a` has `rank` rows of inputs, and `b` a row for each output. */
export interface Factors {
  rank: number
  a: Float32Array
  b: Float32Array
}

/** A LoRA adapter in the host's memory. Its layers are named as the model's weights are. */
export interface Adapter {
  alpha: number
  layers: Map<string, Factors>
}

/** An adapter that changes nothing yet: B is zero, and A is Kaiming-uniform, within ±1/√inputs. */
export function freshAdapter(blueprint: Blueprint, options: { rank: number; alpha: number; seed: number }): Adapter {
  const { rank, alpha, seed } = options
  const layers = blueprint.adaptable.map((name, index) => {
    const [inputs, outputs] = blueprint.shapes.get(name) as [number, number]
    const random = new Random(seed, 'lora', index)
    const a = new Float32Array(rank * inputs).map(() => (2 * random.next() - 1) / Math.sqrt(inputs))
    return [name, { rank, a, b: new Float32Array(outputs * rank) }] as const
  })
  return { alpha, layers: new Map(layers) }
}
