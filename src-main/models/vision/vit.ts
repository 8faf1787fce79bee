/** The pre-norm transformer layers of a vision transformer (ViT), under the names that llama.cpp gives them. */
import { GgmlType } from '../../formats/ggml-types'
import type { Gguf } from '../../formats/gguf'
import type { ActivationName, Epilogue } from '../../tensor/frozen'
import type { Tensor } from '../../tensor/tensor'
import { damaged, settingsOf } from '../layers/settings'
import type { Shapes, VisionPass } from './family'

export interface VitTraits {
  /** A layer norm has a bias, and an RMS norm has none. */
  norm: 'layer' | 'rms'
  /** The default is what the header says. */
  activation?: ActivationName
  /** Whether the MLP is activation(gate) · up. */
  gated?: boolean
}

export interface LayerOptions {
  /** Applies a rotary embedding to the queries or the keys, which are [head size, heads, tokens]. */
  rotate?: ((heads: Tensor) => Tensor) | undefined
  /** As in `FullAttention`. */
  windows?: Int32Array | undefined
}

export interface Vit {
  width: number
  heads: number
  layers: number
  epsilon: number
  /** The tensors of the layers. */
  shapes: Shapes
  /** The tensors of one more norm of the same kind, such as `v.post_ln`. */
  normShapes(name: string, width?: number): Shapes
  norm(pass: VisionPass, name: string, input: Tensor): Tensor
  /** The first half of a layer whose tensors' names start with `block`: a norm, attention and the residual. */
  mix(pass: VisionPass, block: string, hidden: Tensor, options: LayerOptions): Tensor
  /** Runs one layer on `hidden` [width, tokens]. */
  layer(pass: VisionPass, index: number, hidden: Tensor, options?: LayerOptions): Tensor
}

export const linearShapes = (name: string, inputs: number, outputs: number): Shapes => [
  [`${name}.weight`, [inputs, outputs]],
  [`${name}.bias`, [outputs]],
]

/** Applies the linear layer `name`, which has a bias. */
export function biased({ ops, weight }: VisionPass, name: string, input: Tensor, after?: Epilogue): Tensor {
  return ops.linear(input, weight(`${name}.weight`), { bias: weight(`${name}.bias`), ...after })
}

function activationOf(gguf: Gguf): ActivationName {
  if (gguf.boolean('clip.use_gelu')) return 'gelu_tanh'
  return gguf.boolean('clip.use_silu') ? 'silu' : 'quick_gelu'
}

/** Every projection has a bias. Whether the query, key and value are one matrix is seen from the file. */
export function readVit(gguf: Gguf, { norm: kind, gated, activation = activationOf(gguf) }: VitTraits): Vit {
  const setting = settingsOf(gguf)
  const [width, heads] = [setting('vision.embedding_length'), setting('vision.attention.head_count')]
  const [layers, epsilon] = [setting('vision.block_count'), setting('vision.attention.layer_norm_epsilon')]
  if (layers > gguf.tensors.size) throw damaged(gguf, `it has too few tensors for ${layers} layers`)
  if (width % heads !== 0) throw damaged(gguf, `its ${heads} heads do not divide its width of ${width}`)
  const isFused = gguf.tensors.has('v.blk.0.attn_qkv.weight')
  // Attention is as precise as the matrices around it.
  const mayRound = gguf.tensors.get('v.blk.0.attn_out.weight')?.type !== GgmlType.F32
  // Older files name the MLP's two matrices the wrong way round, and some give a wrong size for it in the header.
  const isSwapped = gguf.tensors.get('v.blk.0.ffn_down.weight')?.shape[0] === width
  const [up, down] = isSwapped ? ['ffn_down', 'ffn_up'] : ['ffn_up', 'ffn_down']
  const inner = gguf.tensors.get(`v.blk.0.${up}.weight`)?.shape[1] ?? setting('vision.feed_forward_length')

  const normShapes = (name: string, size = width): Shapes =>
    (kind === 'layer' ? ['weight', 'bias'] : ['weight']).map((part) => [`${name}.${part}`, [size]])
  const norm: Vit['norm'] = ({ ops, weight }, name, input) =>
    kind === 'layer'
      ? ops.layerNorm(input, weight(`${name}.weight`), weight(`${name}.bias`), epsilon)
      : ops.rmsNorm(input, weight(`${name}.weight`), epsilon)

  const layerShapes = (block: string): Shapes => [
    ...normShapes(`${block}.ln1`),
    ...normShapes(`${block}.ln2`),
    ...(isFused
      ? linearShapes(`${block}.attn_qkv`, width, 3 * width)
      : ['q', 'k', 'v'].flatMap((part) => linearShapes(`${block}.attn_${part}`, width, width))),
    ...linearShapes(`${block}.attn_out`, width, width),
    ...(gated ? linearShapes(`${block}.ffn_gate`, width, inner) : []),
    ...linearShapes(`${block}.${up}`, width, inner),
    ...linearShapes(`${block}.${down}`, inner, width),
  ]

  function attend(pass: VisionPass, block: string, input: Tensor, { rotate = (same) => same, windows }: LayerOptions) {
    const { graph, ops } = pass
    const fused = isFused && biased(pass, `${block}.attn_qkv`, input)
    const [query, key, value] = ['q', 'k', 'v'].map((part, index) => {
      const rows = fused ? graph.slice(fused, 0, index * width, width) : biased(pass, `${block}.attn_${part}`, input)
      return graph.reshape(rows, [width / heads, heads, -1])
    })
    return ops.attention({ query: rotate(query!), key: rotate(key!), value: value!, windows, mayRound })
  }

  const mix: Vit['mix'] = (pass, block, hidden, options) => {
    const attended = attend(pass, block, norm(pass, `${block}.ln1`, hidden), options)
    return biased(pass, `${block}.attn_out`, attended, { residual: hidden })
  }

  function layer(pass: VisionPass, index: number, hidden: Tensor, options: LayerOptions = {}): Tensor {
    const block = `v.blk.${index}`
    const mixed = mix(pass, block, hidden, options)
    const input = norm(pass, `${block}.ln2`, mixed)
    const active = biased(pass, `${block}.${gated ? 'ffn_gate' : up}`, input, { activation })
    const units = gated ? pass.graph.multiply(active, biased(pass, `${block}.${up}`, input)) : active
    return biased(pass, `${block}.${down}`, units, { residual: mixed })
  }

  const shapes = Array.from({ length: layers }, (_, index) => layerShapes(`v.blk.${index}`)).flat()
  return { width, heads, layers, epsilon, shapes, normShapes, norm, mix, layer }
}
