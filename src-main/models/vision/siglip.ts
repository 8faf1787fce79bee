/** SigLIP, the encoder that several families share: a ViT with learnt positions and no class token. */
import { z } from 'zod'
import type { Gguf } from '../../formats/gguf'
import type { Tensor } from '../../tensor/tensor'
import { parse, unsupported } from '../convert/folder'
import { bool } from '../convert/plan'
import { settingsOf } from '../layers/settings'
import type { Pixels, Shapes, VisionPass, VisionPlan } from './family'
import { patchesOf, readPatching } from './patches'
import { Count, encoderMetadata, planLinear, planNorm } from './planning'
import { readVit } from './vit'

/** `positions` is the size of the position table, if that is not the number of patches in `clip.vision.image_size`. */
export function readSiglip(gguf: Gguf, positions?: number) {
  const [vit, patching] = [readVit(gguf, { norm: 'layer' }), readPatching(gguf)]
  const { width } = vit
  const side = Math.floor(settingsOf(gguf)('vision.image_size') / patching.size)
  const shapes: Shapes = [
    ['v.patch_embd.weight', [patching.size, patching.size, 3, width]],
    ['v.patch_embd.bias', [width]],
    ['v.position_embd.weight', [width, positions ?? side ** 2]],
    ...vit.shapes,
    ...vit.normShapes('v.post_ln'),
  ]

  /**
   * Returns [width, patches]. `rows` gives each patch's row of the position table, which by default is its index.
   * `afterLayer` may change a layer's output.
   */
  function encode(
    pass: VisionPass,
    pixels: Pixels,
    rows?: Int32Array,
    afterLayer?: (output: Tensor, layer: number) => Tensor,
  ): Tensor {
    const { graph, ops, weight } = pass
    const patches = patchesOf(pass, pixels, patching)
    const indices = rows ?? new Int32Array(side ** 2).map((_, index) => index)
    let hidden = ops.linear(patches, graph.reshape(weight('v.patch_embd.weight'), [-1, width]), {
      bias: weight('v.patch_embd.bias'),
      residual: graph.getRows(weight('v.position_embd.weight'), graph.input(indices)),
    })
    for (let index = 0; index < vit.layers; index++) {
      const output = vit.layer(pass, index, hidden)
      hidden = afterLayer?.(output, index) ?? output
    }
    return vit.norm(pass, 'v.post_ln', hidden)
  }

  return { vit, width, side, epsilon: vit.epsilon, patching, shapes, encode }
}

/** The defaults are those of transformers' SiglipVisionConfig. A family with others adds them to the fields first. */
const Config = z.object({
  hidden_size: Count.default(768),
  intermediate_size: Count.default(3072),
  num_hidden_layers: z.int().min(1).max(512).default(12),
  num_attention_heads: Count.default(12),
  num_channels: z.literal(3).optional(),
  image_size: Count.default(224),
  patch_size: Count.default(16),
  hidden_act: z.string().default('gelu_pytorch_tanh'),
  layer_norm_eps: z.number().positive().default(1e-6),
})

interface Source {
  /** The module that holds `embeddings` and `encoder`. */
  module: string
  /** The fields of `vision_config`. */
  fields: object
  processor: object
  decoderWidth: number
}

export function planSiglip({ module, fields, processor, decoderWidth }: Source) {
  const config = parse('config.json', Config, fields)
  if (config.hidden_act !== 'gelu_pytorch_tanh') throw unsupported(`its encoder's activation is "${config.hidden_act}"`)
  const { hidden_size: width, intermediate_size: inner, patch_size: patch, image_size: edge } = config
  const { num_hidden_layers: layers, num_attention_heads: heads, layer_norm_eps: epsilon } = config
  const layer = (from: string, to: string) => [
    ...planNorm(`${from}.layer_norm1`, `${to}.ln1`, width),
    ...['q', 'k', 'v', 'out'].flatMap((part) =>
      planLinear(`${from}.self_attn.${part}_proj`, `${to}.attn_${part}`, width, width),
    ),
    ...planNorm(`${from}.layer_norm2`, `${to}.ln2`, width),
    ...planLinear(`${from}.mlp.fc1`, `${to}.ffn_up`, width, inner),
    ...planLinear(`${from}.mlp.fc2`, `${to}.ffn_down`, inner, width),
  ]
  const embedding = (from: string, to: string, shape: number[]) => ({
    from: `${module}.embeddings.${from}`,
    to: `v.${to}`,
    shape,
    isWide: true,
  })
  const plan: VisionPlan = {
    metadata: {
      ...encoderMetadata({ width, inner, layers, heads, epsilon, patch, edge, decoderWidth }, processor),
      'clip.use_gelu': bool(true),
    },
    tensors: [
      embedding('patch_embedding.weight', 'patch_embd.weight', [width, 3, patch, patch]),
      embedding('patch_embedding.bias', 'patch_embd.bias', [width]),
      embedding('position_embedding.weight', 'position_embd.weight', [Math.floor(edge / patch) ** 2, width]),
      ...Array.from({ length: layers }, (_, index) =>
        layer(`${module}.encoder.layers.${index}`, `v.blk.${index}`),
      ).flat(),
      ...planNorm(`${module}.post_layernorm`, 'v.post_ln', width),
    ],
  }
  return { ...plan, width, patch, edge }
}
