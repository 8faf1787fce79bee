/** A block is one half of a layer, such as attention or an MLP. It names its weights within its layer. */
import type { LoraTarget } from '../../contract/recipe'
import type { Tensor } from '../../tensor/tensor'
import type { Adaptable, Layer, Pass, Route, Router } from '../model-spec'

/** `lora.modules` are relative to the layer, such as `self_attn.q_proj`. */
export interface Weight {
  shape: number[]
  lora?: Adaptable
}

/** Weights by the rest of their GGUF name after `blk.<n>.`, such as `attn_q.weight`. */
export type LayerWeights = Record<string, Weight>

/** A pass, as one layer sees it. */
export interface LayerPass extends Pass {
  index: number
  /** One of the layer's weights, such as `attn_norm.weight`. */
  own: (name: string) => Tensor
  /** Applies the layer's matrix `<part>.weight`, with its adapter. */
  project: (part: string, input: Tensor, groups?: Int32Array) => Tensor
}

export interface Block extends Pick<Layer, 'kind' | 'activationFloats' | 'stateFloats'> {
  weights: LayerWeights
  cacheFloats?: number
  router?: Omit<Router, 'scores'> & { scores(pass: LayerPass, input: Tensor): Tensor }
  apply(pass: LayerPass, input: Tensor, route?: Route): Tensor
}

/** Declares a matrix that LoRA can adapt. `shape` is [inputs, outputs]. */
export function adaptable(
  shape: number[],
  target: LoraTarget,
  module: string,
  order: Pick<Adaptable, 'inputOrder' | 'outputOrder'> = {},
): Weight {
  return { shape, lora: { target, modules: [module], ...order } }
}

export function withinLayer(pass: Pass, index: number): LayerPass {
  return {
    ...pass,
    index,
    own: (name) => pass.weight(`blk.${index}.${name}`),
    project: (part, input, groups) => pass.linear(`blk.${index}.${part}.weight`, input, groups),
  }
}

/** Gives the weights of layer `index` their full names, in GGUF and in transformers. */
export function nameWeights(index: number, weights: LayerWeights): Pick<Layer, 'shapes' | 'adaptable'> {
  const named: ReturnType<typeof nameWeights> = { shapes: new Map(), adaptable: new Map() }
  for (const [part, { shape, lora }] of Object.entries(weights)) {
    const name = `blk.${index}.${part}`
    named.shapes.set(name, shape)
    if (lora) named.adaptable.set(name, { ...lora, modules: lora.modules.map((module) => `layers.${index}.${module}`) })
  }
  return named
}
