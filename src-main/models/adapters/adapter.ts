import type { Recipe } from '../../contract/recipe'
import { elementCount } from '../../formats/ggml-types'
import { Random } from '../../formats/random'
import type { ModelSpec } from '../model-spec'
import { factorShapes, targetedLayers } from './targets'

/**
 * The LoRA factors of one linear layer, whose weight changes by (alpha / rank)·B·A. `a` has `rank` rows, each as long
 * as the layer's input. `b` has a row of `rank` values for each output.
 */
export interface Factors {
  rank: number
  a: Float32Array
  b: Float32Array
}

/** A LoRA adapter as plain arrays, not on a device. `layers` is keyed by the names of the model's weights. */
export interface Adapter {
  alpha: number
  layers: Map<string, Factors>
  /** The scalar head of a reward model or a critic: one weight for each value of the last hidden state, and no bias. */
  head?: Float32Array | undefined
}

/** The name of the head's tensor, which is also its name in transformers. */
export const HEAD = 'score.weight'

/** Gives an adapter a head if it has none. Its weights are normal, with a deviation of 1/√(width + 1). */
export function withHead(adapter: Adapter, { width }: ModelSpec, seed: number): Adapter {
  const random = new Random(seed, 'head')
  return { ...adapter, head: adapter.head ?? new Float32Array(width).map(() => random.normal() / Math.sqrt(width + 1)) }
}

/** An adapter that changes nothing yet: B is zero, and A is Kaiming-uniform, within ±1/√inputs. */
export function freshAdapter(spec: ModelSpec, options: Pick<Recipe, 'rank' | 'alpha' | 'seed' | 'targets'>): Adapter {
  const { rank, alpha, seed, targets } = options
  const layers = targetedLayers(spec, targets).map((name, index) => {
    const shapes = factorShapes(spec, name, rank)
    const random = new Random(seed, 'lora', index)
    const a = new Float32Array(elementCount(shapes.a)).map(() => (2 * random.next() - 1) / Math.sqrt(shapes.a[0]!))
    return [name, { rank, a, b: new Float32Array(elementCount(shapes.b)) }] as const
  })
  return { alpha, layers: new Map(layers) }
}
