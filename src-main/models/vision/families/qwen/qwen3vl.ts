/**
 * Qwen3-VL and Qwen3.5: a square table of learnt positions is stretched over the picture. In Qwen3-VL some of the middle
 * layers have mergers too, whose outputs the decoder adds to its first layers (deepstack).
 */
import { z } from 'zod'
import type { Gguf } from '../../../../formats/gguf'
import type { Grid } from '../../../../formats/tile-tokens'
import type { Tensor } from '../../../../tensor/tensor'
import { faulty, parse, unsupported } from '../../../convert/folder'
import { weightOf } from '../../../convert/layer-planner'
import { bool, u32 } from '../../../convert/plan'
import { damaged } from '../../../layers/settings'
import type { VisionFamily, VisionPass, VisionPlan, VisionSpec } from '../../family'
import { patchGrid, squareOrder } from '../../patches'
import { Count, planLinear, planNorm } from '../../planning'
import { FINAL_MERGER, MERGE, type Merger, readQwenEncoder } from './encoder'
import { Depth, planQwenEncoder, SharedConfig } from './planning'

const [POSITIONS, PATCH_BIAS] = ['v.position_embd.weight', 'v.patch_embd.bias']
const deepstackNorm = (layer: number) => `v.deepstack.${layer}.norm`
const deepstackMerger = (layer: number): Merger => [`v.deepstack.${layer}.fc1`, `v.deepstack.${layer}.fc2`]

/** The two entries of a table's axis that `index` falls between, and their weights. The ends of both are aligned. */
function neighbours(index: number, count: number, side: number) {
  const place = (index * (side - 1)) / (count - 1)
  const before = Math.floor(place)
  return [
    { entry: before, weight: 1 - (place - before) },
    { entry: Math.min(before + 1, side - 1), weight: place - before },
  ]
}

/** Interpolates the table of `side` × `side` positions bilinearly, at the patches that `order` lists. */
function interpolated({ graph, weight }: VisionPass, side: number, { rows, columns }: Grid, order: Int32Array): Tensor {
  const corners = Array.from(order, (patch) =>
    neighbours(Math.floor(patch / columns), rows, side).flatMap((row) =>
      neighbours(patch % columns, columns, side).map((column) => ({
        entry: row.entry * side + column.entry,
        weight: row.weight * column.weight,
      })),
    ),
  )
  const terms = [0, 1, 2, 3].map((corner) => {
    const entries = graph.input(Int32Array.from(corners, (four) => four[corner]!.entry))
    const weights = graph.input(
      Float32Array.from(corners, (four) => four[corner]!.weight),
      [1, order.length],
    )
    return graph.multiply(graph.getRows(weight(POSITIONS), entries), weights)
  })
  return graph.sum(terms)
}

function readSpec(gguf: Gguf): VisionSpec {
  const encoder = readQwenEncoder(gguf, { norm: 'layer' })
  const { vit, patching, joined } = encoder
  const side = Math.sqrt(gguf.tensors.get(POSITIONS)?.shape[1] ?? 1)
  if (!Number.isInteger(side)) throw damaged(gguf, 'its table of positions is not square')
  // llama.cpp too goes by the tensors, and not by the header's list.
  const tapped = Array.from({ length: vit.layers }, (_, index) => index).filter((index) =>
    gguf.tensors.has(`${deepstackMerger(index)[0]}.weight`),
  )

  return {
    width: encoder.decoderWidth,
    shapes: [
      ...encoder.shapes,
      [PATCH_BIAS, [vit.width]],
      [POSITIONS, [vit.width, side ** 2]],
      ...tapped.flatMap((layer) => [
        ...vit.normShapes(deepstackNorm(layer), joined),
        ...encoder.mergerShapes(deepstackMerger(layer)),
      ]),
    ],
    encode(pass, pixels) {
      const { graph, weight } = pass
      const grid = patchGrid(pixels, patching)
      const order = squareOrder(grid, MERGE)
      const rotate = encoder.rotation(pass, pixels, order)
      let hidden = encoder.embed(
        pass,
        pixels,
        order,
        graph.add(interpolated(pass, side, grid, order), weight(PATCH_BIAS)),
      )
      const deepstack: Tensor[] = []
      for (let index = 0; index < vit.layers; index++) {
        hidden = vit.layer(pass, index, hidden, { rotate })
        if (!tapped.includes(index)) continue
        // Unlike the last merger, these normalise each square of patches as a whole.
        const squares = vit.norm(pass, deepstackNorm(index), graph.reshape(hidden, [joined, -1]))
        deepstack.push(encoder.merged(pass, deepstackMerger(index), squares))
      }
      return graph.concatenate([encoder.project(pass, hidden), ...deepstack], 0)
    },
  }
}

/** The defaults are those of transformers. */
const Config = z.object({
  model_type: z.string(),
  vision_config: SharedConfig.extend({
    depth: Depth.default(27),
    hidden_size: Count.default(1152),
    intermediate_size: Count.default(4304),
    patch_size: z.int().min(1).max(256).default(16),
    hidden_act: z.string().default('gelu_pytorch_tanh'),
    num_position_embeddings: Count.default(2304),
    deepstack_visual_indexes: z.array(z.int().min(0)).default([8, 16, 24]),
  }),
})

function plan(fields: object, processor: object): VisionPlan {
  const { model_type: type, vision_config: config } = parse('config.json', Config, fields)
  if (config.hidden_act !== 'gelu_pytorch_tanh') throw unsupported(`its encoder's activation is "${config.hidden_act}"`)
  const { hidden_size: width, intermediate_size: inner, num_position_embeddings: positions, depth } = config
  const side = Math.sqrt(positions)
  if (!Number.isInteger(side)) throw faulty(`the encoder's ${positions} positions do not form a square`)
  // transformers gives Qwen3.5 no deepstack, whatever its config says.
  const tapped = type.startsWith('qwen3_5') ? [] : config.deepstack_visual_indexes
  if (tapped.some((layer, index) => layer >= depth || layer <= (tapped[index - 1] ?? -1)))
    throw unsupported(`its deepstack_visual_indexes, ${tapped.join(', ')}, are not rising indices of its layers`)
  const { metadata, frames, merger, blocks, joined } = planQwenEncoder(config, processor, side * config.patch_size)

  const layer = (from: string, to: string) => [
    ...planNorm(`${from}.norm1`, `${to}.ln1`, width),
    ...planLinear(`${from}.attn.qkv`, `${to}.attn_qkv`, width, 3 * width),
    ...planLinear(`${from}.attn.proj`, `${to}.attn_out`, width, width),
    ...planNorm(`${from}.norm2`, `${to}.ln2`, width),
    ...planLinear(`${from}.mlp.linear_fc1`, `${to}.ffn_up`, width, inner),
    ...planLinear(`${from}.mlp.linear_fc2`, `${to}.ffn_down`, inner, width),
  ]
  const normAndMerger = (from: string, norm: string, normWidth: number, to: Merger) => [
    ...planNorm(`${from}.norm`, norm, normWidth),
    ...merger([`${from}.linear_fc1`, `${from}.linear_fc2`], to),
  ]
  return {
    metadata: {
      ...metadata,
      'clip.use_gelu': bool(true),
      'clip.vision.spatial_merge_size': u32(MERGE),
      'clip.vision.is_deepstack_layers': bool(Array.from({ length: depth }, (_, index) => tapped.includes(index))),
    },
    tensors: [
      ...frames,
      { from: 'visual.patch_embed.proj.bias', to: PATCH_BIAS, shape: [width] },
      weightOf('visual.pos_embed', 'v.position_embd', [positions, width], { isWide: true }),
      ...blocks(layer),
      ...normAndMerger('visual.merger', 'v.post_ln', width, FINAL_MERGER),
      ...tapped.flatMap((layer, index) =>
        normAndMerger(`visual.deepstack_merger_list.${index}`, deepstackNorm(layer), joined, deepstackMerger(layer)),
      ),
    ],
  }
}

export const qwen3vl: VisionFamily = {
  projector: 'qwen3vl_merger',
  brand: 'Qwen3-VL',
  decoders: ['qwen3vl', 'qwen3vlmoe', 'qwen35', 'qwen35moe'],
  modelTypes: ['qwen3_vl', 'qwen3_vl_moe', 'qwen3_5', 'qwen3_5_moe'],
  readSpec,
  plan,
}
