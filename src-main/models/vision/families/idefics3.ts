/** SmolVLM and Idefics3: SigLIP on each tile, a pixel shuffle that joins each square of patches, and a projection. */
import { z } from 'zod'
import { parse, unsupported } from '../../convert/folder'
import { u32 } from '../../convert/plan'
import { damaged, settingsOf } from '../../layers/settings'
import type { VisionFamily } from '../family'
import { joinSquares } from '../patches'
import { Count, PROCESSOR_FILE } from '../planning'
import { planSiglip, readSiglip } from '../siglip'

const PROJECTION = 'mm.model.fc.weight'
/** Pillow's number for the filter. */
const LANCZOS = 1

const Config = z.object({
  scale_factor: Count.default(2),
  text_config: z.object({ hidden_size: Count.default(4096) }),
  vision_config: z.looseObject({}),
})
const Edge = z.object({ longest_edge: Count })
const Processor = z.object({ size: Edge, max_image_size: Edge, resample: z.int().default(LANCZOS) })
const visionDefaults = { hidden_size: 1152, num_attention_heads: 16, patch_size: 32 }

export const idefics3: VisionFamily = {
  projector: 'idefics3',
  brand: 'SmolVLM',
  decoders: ['llama'],
  modelTypes: ['idefics3', 'smolvlm'],

  readSpec(gguf) {
    const [siglip, setting] = [readSiglip(gguf), settingsOf(gguf)]
    const [width, factor] = [setting('vision.projection_dim'), setting('vision.projector.scale_factor')]
    if (siglip.side % factor !== 0) throw damaged(gguf, `its patches do not form squares of ${factor}`)
    const joined = siglip.width * factor ** 2
    return {
      width,
      shapes: [...siglip.shapes, [PROJECTION, [joined, width]]],
      encode(pass, pixels) {
        const grid = { rows: siglip.side, columns: siglip.side }
        return pass.ops.linear(joinSquares(pass, siglip.encode(pass, pixels), grid, factor), pass.weight(PROJECTION))
      },
    }
  },

  plan(fields, processor) {
    const { scale_factor: factor, text_config, vision_config } = parse('config.json', Config, fields)
    const { size, max_image_size, resample } = parse(PROCESSOR_FILE, Processor, processor)
    const decoderWidth = text_config.hidden_size
    const source = { module: 'vision_model', fields: { ...visionDefaults, ...vision_config }, processor, decoderWidth }
    const { metadata, tensors, width, edge } = planSiglip(source)
    if (resample !== LANCZOS) throw unsupported(`its pictures are resized with filter ${resample}, and not Lanczos`)
    if (max_image_size.longest_edge !== edge) {
      throw unsupported(`its tiles are ${max_image_size.longest_edge} pixels wide, and its encoder takes ${edge}`)
    }
    const shape = [decoderWidth, width * factor ** 2]
    return {
      metadata: {
        ...metadata,
        'clip.vision.projector.scale_factor': u32(factor),
        'clip.vision.preproc_image_size': u32(size.longest_edge),
      },
      tensors: [...tensors, { from: 'connector.modality_projection.proj.weight', to: PROJECTION, shape }],
    }
  },
}
