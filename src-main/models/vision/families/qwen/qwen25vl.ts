/** Qwen2.5-VL: RMS norms and a gated MLP, and most layers attend only within square windows of the picture. */
import { z } from 'zod'
import type { Gguf } from '../../../../formats/gguf'
import type { Grid } from '../../../../formats/tile-tokens'
import { parse, unsupported } from '../../../convert/folder'
import { weightOf } from '../../../convert/layer-planner'
import { bool, u32 } from '../../../convert/plan'
import { settingsOf, UnsupportedFeature } from '../../../layers/settings'
import type { VisionFamily, VisionPlan, VisionSpec } from '../../family'
import { patchGrid, squareOrder } from '../../patches'
import { Count, planLinear } from '../../planning'
import { FINAL_MERGER, MERGE, readQwenEncoder } from './encoder'
import { Depth, planQwenEncoder, SharedConfig } from './planning'

/** A window's edge in pixels. llama.cpp reads no other size for this family. */
const WINDOW = 112
/** What llama.cpp's converter writes as the picture size. */
const NOMINAL_EDGE = 560

/** The grid's tokens, window by window. The windows at the right and at the bottom may be smaller than `edge`. */
function windowsOf({ rows, columns }: Grid, edge: number): number[][] {
  const across = Math.ceil(columns / edge)
  const windows = Array.from({ length: Math.ceil(rows / edge) * across }, (): number[] => [])
  for (let token = 0; token < rows * columns; token++) {
    windows[Math.floor(token / columns / edge) * across + Math.floor((token % columns) / edge)]!.push(token)
  }
  return windows
}

function readSpec(gguf: Gguf): VisionSpec {
  const encoder = readQwenEncoder(gguf, { norm: 'rms', gated: true })
  const { vit, patching } = encoder
  const period = settingsOf(gguf)('vision.n_wa_pattern')
  const edge = Math.floor(WINDOW / MERGE / patching.size)
  if (edge < 1) throw new UnsupportedFeature(`patches of ${patching.size} pixels`)
  const square = MERGE ** 2

  return {
    width: encoder.decoderWidth,
    shapes: encoder.shapes,
    encode(pass, pixels, grid) {
      const { graph } = pass
      const groups = windowsOf(grid, edge)
      const tokens = Int32Array.from(groups.flat())
      const squares = squareOrder(patchGrid(pixels, patching), MERGE)
      const order = squares.map((_, place) => squares[square * tokens[Math.floor(place / square)]! + (place % square)]!)
      let end = 0
      const windows = Int32Array.from([[], ...groups], ({ length }) => (end += square * length))

      const rotate = encoder.rotation(pass, pixels, order)
      let hidden = encoder.embed(pass, pixels, order)
      for (let index = 0; index < vit.layers; index++) {
        hidden = vit.layer(pass, index, hidden, { rotate, windows: (index + 1) % period ? windows : undefined })
      }
      const places = new Int32Array(tokens.length)
      tokens.forEach((token, place) => (places[token] = place))
      return graph.getRows(encoder.project(pass, hidden), graph.input(places))
    },
  }
}

/** The defaults are those of transformers. */
const Config = z.object({
  vision_config: SharedConfig.extend({
    depth: Depth.default(32),
    hidden_size: Count.default(3584),
    intermediate_size: Count.default(3420),
    patch_size: z
      .int()
      .min(1)
      .max(WINDOW / MERGE)
      .default(14),
    hidden_act: z.string().default('silu'),
    window_size: z.int().default(WINDOW),
    fullatt_block_indexes: z.array(z.int().min(0)).default([7, 15, 23, 31]),
  }),
})

/** GGUF can say only that every so many layers, one attends to the whole picture. */
function periodOf(full: number[], layers: number): number {
  const period = Math.min(layers, ...full) + 1
  const isRegular = Array.from({ length: layers }).every(
    (_, index) => full.includes(index) === ((index + 1) % period === 0),
  )
  if (!isRegular) throw unsupported(`its fullatt_block_indexes, ${full.join(', ')}, are not evenly spaced`)
  return period
}

function plan(fields: object, processor: object): VisionPlan {
  const config = parse('config.json', Config, fields).vision_config
  if (config.hidden_act !== 'silu') throw unsupported(`its encoder's activation is "${config.hidden_act}"`)
  if (config.window_size !== WINDOW) throw unsupported(`its encoder's window_size is ${config.window_size}`)
  const { hidden_size: width, intermediate_size: inner } = config
  const { metadata, frames, merger, blocks } = planQwenEncoder(config, processor, NOMINAL_EDGE)

  const layer = (from: string, to: string) => [
    weightOf(`${from}.norm1`, `${to}.ln1`, [width]),
    ...['q', 'k', 'v'].flatMap((part, index) => {
      const rowOrder = new Int32Array(width).map((_, row) => index * width + row)
      return planLinear(`${from}.attn.qkv`, `${to}.attn_${part}`, width, 3 * width).map((each) => ({
        ...each,
        rowOrder,
      }))
    }),
    ...planLinear(`${from}.attn.proj`, `${to}.attn_out`, width, width),
    weightOf(`${from}.norm2`, `${to}.ln2`, [width]),
    ...['gate', 'up'].flatMap((part) => planLinear(`${from}.mlp.${part}_proj`, `${to}.ffn_${part}`, width, inner)),
    ...planLinear(`${from}.mlp.down_proj`, `${to}.ffn_down`, inner, width),
  ]
  return {
    metadata: {
      ...metadata,
      'clip.use_silu': bool(true),
      'clip.vision.n_wa_pattern': u32(periodOf(config.fullatt_block_indexes, config.depth)),
    },
    tensors: [
      ...frames,
      ...blocks(layer),
      weightOf('visual.merger.ln_q', 'v.post_ln', [width]),
      ...merger(['visual.merger.mlp.0', 'visual.merger.mlp.2'], FINAL_MERGER),
    ],
  }
}

export const qwen25vl: VisionFamily = {
  projector: 'qwen2.5vl_merger',
  brand: 'Qwen2.5-VL',
  decoders: ['qwen2vl'],
  modelTypes: ['qwen2_5_vl'],
  readSpec,
  plan,
}
