/** What the conversions of Qwen's encoders share. */
import { z } from 'zod'
import { parse, unsupported } from '../../../convert/folder'
import type { PlannedTensor } from '../../../convert/plan'
import { Count, encoderMetadata, planLinear, PROCESSOR_FILE } from '../../planning'
import { FRAME_WEIGHTS, MERGE, type Merger, ROPE_BASE } from './encoder'

/** Pillow's number for the filter. */
const BICUBIC = 3
/** transformers has no setting for it. */
const EPSILON = 1e-6

export const Depth = z.int().min(1).max(512)

/** The fields of `vision_config` that both generations have. Each adds those whose defaults differ. */
export const SharedConfig = z.object({
  num_heads: Count.default(16),
  out_hidden_size: Count.default(3584),
  in_channels: z.literal(3).optional(),
  spatial_merge_size: z.int().default(MERGE),
  temporal_patch_size: z.int().default(FRAME_WEIGHTS.length),
  rope_parameters: z.object({ rope_theta: z.number().optional() }).nullish(),
})

type Config = z.infer<typeof SharedConfig> &
  Record<'depth' | 'hidden_size' | 'intermediate_size' | 'patch_size', number>

const Processor = z.object({
  resample: z.int().default(BICUBIC),
  patch_size: z.int().optional(),
  merge_size: z.int().default(MERGE),
})

function check(config: Config, processor: object): void {
  const { resample, merge_size, patch_size = config.patch_size } = parse(PROCESSOR_FILE, Processor, processor)
  if (resample !== BICUBIC) throw unsupported(`its pictures are resized with filter ${resample}, and not bicubic`)
  if (patch_size !== config.patch_size) throw unsupported(`its ${PROCESSOR_FILE} and config.json differ in patch_size`)
  if (config.spatial_merge_size !== MERGE || merge_size !== MERGE)
    throw unsupported(`its encoder does not merge patches ${MERGE} × ${MERGE}`)
  if (config.temporal_patch_size !== FRAME_WEIGHTS.length)
    throw unsupported(`its temporal_patch_size is ${config.temporal_patch_size}`)
  const base = config.rope_parameters?.rope_theta ?? ROPE_BASE
  if (base !== ROPE_BASE) throw unsupported(`its encoder's rope_theta is ${base}`)
}

/** `edge` is the header's picture size, by which llama.cpp does not resize these families' pictures. */
export function planQwenEncoder(config: Config, processor: object, edge: number) {
  check(config, processor)
  const { hidden_size: width, patch_size: patch, out_hidden_size: decoderWidth, depth: layers } = config
  const sizes = { width, patch, edge, decoderWidth, layers, inner: config.intermediate_size, heads: config.num_heads }
  const [area, joined] = [patch ** 2, width * MERGE ** 2]

  // The convolution is stored as [outputs, colours, frames, rows, columns].
  const frames = FRAME_WEIGHTS.map((to, frame): PlannedTensor => ({
    ...{ from: 'visual.patch_embed.proj.weight', to, isWide: true },
    shape: [width, 3, FRAME_WEIGHTS.length, patch, patch],
    reshaped: [width, 3, patch, patch],
    columnOrder: new Int32Array(3 * area).map((_, index) => index + (Math.floor(index / area) + frame) * area),
  }))
  const merger = (from: Merger, to: Merger) => [
    ...planLinear(from[0], to[0], joined, joined),
    ...planLinear(from[1], to[1], joined, decoderWidth),
  ]
  const blocks = (plan: (from: string, to: string) => PlannedTensor[]) =>
    Array.from({ length: layers }, (_, index) => plan(`visual.blocks.${index}`, `v.blk.${index}`)).flat()

  return { metadata: encoderMetadata({ ...sizes, epsilon: EPSILON }, processor), frames, merger, blocks, joined }
}
