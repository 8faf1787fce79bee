/** The pieces from which a family plans the conversion of its encoder. */
import { z } from 'zod'
import { faulty, parse, unsupported } from '../convert/folder'
import { f32, type Metadata, type PlannedTensor, u32 } from '../convert/plan'

export const PROCESSOR_FILE = 'preprocessor_config.json'

export const Count = z
  .int()
  .min(1)
  .max(2 ** 22)

const Processor = z.object({
  image_mean: z.array(z.number()).length(3),
  image_std: z.array(z.number().positive()).length(3),
  do_resize: z.boolean().nullish(),
  do_rescale: z.boolean().nullish(),
  do_normalize: z.boolean().nullish(),
  rescale_factor: z.number().default(1 / 255),
})

type Sizes = Record<'width' | 'inner' | 'layers' | 'heads' | 'epsilon' | 'patch' | 'edge' | 'decoderWidth', number>

/** The keys that every mmproj file has. `edge` is the size in pixels of the pictures that the encoder was made for. */
export function encoderMetadata(sizes: Sizes, processor: object): Metadata {
  const settings = parse(PROCESSOR_FILE, Processor, processor)
  const skipped = (['do_resize', 'do_rescale', 'do_normalize'] as const).find((step) => settings[step] === false)
  if (skipped) throw unsupported(`its ${PROCESSOR_FILE} turns ${skipped} off`)
  if (Math.abs(255 * settings.rescale_factor - 1) > 1e-6) throw unsupported('its rescale_factor is not 1 / 255')
  if (sizes.width % sizes.heads !== 0) throw faulty(`the encoder's ${sizes.heads} heads do not divide its width`)
  // llama.cpp takes such an MLP for one of an older file, and swaps its matrices.
  if (sizes.inner === sizes.width) throw unsupported("its encoder's MLP is exactly as wide as the encoder")
  return {
    'clip.vision.projection_dim': u32(sizes.decoderWidth),
    'clip.vision.image_size': u32(sizes.edge),
    'clip.vision.patch_size': u32(sizes.patch),
    'clip.vision.embedding_length': u32(sizes.width),
    'clip.vision.feed_forward_length': u32(sizes.inner),
    'clip.vision.block_count': u32(sizes.layers),
    'clip.vision.attention.head_count': u32(sizes.heads),
    'clip.vision.attention.layer_norm_epsilon': f32(sizes.epsilon),
    'clip.vision.image_mean': f32(settings.image_mean),
    'clip.vision.image_std': f32(settings.image_std),
  }
}

/** A linear layer and its bias. */
export const planLinear = (from: string, to: string, inputs: number, outputs: number): PlannedTensor[] => [
  { from: `${from}.weight`, to: `${to}.weight`, shape: [outputs, inputs] },
  { from: `${from}.bias`, to: `${to}.bias`, shape: [outputs] },
]

/** A layer norm and its bias. */
export const planNorm = (from: string, to: string, width: number): PlannedTensor[] =>
  ['weight', 'bias'].map((part) => ({ from: `${from}.${part}`, to: `${to}.${part}`, shape: [width] }))
