/** Gemma 3: SigLIP on one square, the mean of each small square of patches, an RMS norm and a projection. */
import { z } from 'zod'
import { GEMMA_POOLING } from '../../../tokenization/pictures/gemma3'
import { faulty, parse, unsupported } from '../../convert/folder'
import { u32 } from '../../convert/plan'
import { damaged, settingsOf } from '../../layers/settings'
import type { VisionFamily } from '../family'
import { joinSquares, meanOfJoined } from '../patches'
import { Count, PROCESSOR_FILE } from '../planning'
import { planSiglip, readSiglip } from '../siglip'

const NORM = 'mm.soft_emb_norm.weight'
/** It is stored with a row for each input, unlike a linear layer. */
const PROJECTION = 'mm.input_projection.weight'

const Config = z.object({
  mm_tokens_per_image: Count.default(256),
  text_config: z.object({ hidden_size: Count.default(2304) }),
  vision_config: z.looseObject({}),
})
const Processor = z.object({ do_pan_and_scan: z.boolean().nullish() })
const usualColours = { image_mean: [0.5, 0.5, 0.5], image_std: [0.5, 0.5, 0.5] }

export const gemma3: VisionFamily = {
  projector: 'gemma3',
  brand: 'Gemma 3',
  decoders: ['gemma3'],
  modelTypes: ['gemma3'],

  readSpec(gguf) {
    const [siglip, setting] = [readSiglip(gguf), settingsOf(gguf)]
    const pooling = setting('vision.projector.scale_factor', GEMMA_POOLING)
    if (siglip.side % pooling !== 0) throw damaged(gguf, `its patches do not form squares of ${pooling}`)
    const width = gguf.tensors.get(PROJECTION)?.shape[0] ?? 0
    return {
      width,
      shapes: [...siglip.shapes, [NORM, [siglip.width]], [PROJECTION, [width, siglip.width]]],
      encode(pass, pixels) {
        const { graph, ops, weight } = pass
        const grid = { rows: siglip.side, columns: siglip.side }
        const pooled = meanOfJoined(pass, joinSquares(pass, siglip.encode(pass, pixels), grid, pooling), siglip.width)
        const inputs = graph.input(new Int32Array(siglip.width).map((_, index) => index))
        const projection = graph.transpose(graph.getRows(weight(PROJECTION), inputs))
        return ops.linear(ops.rmsNorm(pooled, weight(NORM), siglip.epsilon), projection)
      },
    }
  },

  plan(fields, processor) {
    const { mm_tokens_per_image: tokens, text_config, vision_config } = parse('config.json', Config, fields)
    if (parse(PROCESSOR_FILE, Processor, processor).do_pan_and_scan) {
      throw unsupported('it cuts pictures up by pan and scan', `Set "do_pan_and_scan" to false in ${PROCESSOR_FILE}.`)
    }
    const decoderWidth = text_config.hidden_size
    const source = { fields: vision_config, processor: { ...usualColours, ...processor }, decoderWidth }
    const { metadata, tensors, width, patch, edge } = planSiglip({ module: 'vision_tower', ...source })
    const pooling = Math.floor(edge / patch) / Math.sqrt(tokens)
    if (!Number.isInteger(pooling)) throw faulty(`the patches of a picture cannot be pooled into ${tokens} tokens`)
    const from = 'multi_modal_projector.mm'
    return {
      metadata: { ...metadata, 'clip.vision.projector.scale_factor': u32(pooling) },
      tensors: [
        ...tensors,
        { from: `${from}_soft_emb_norm.weight`, to: NORM, shape: [width], map: (value) => value + 1 },
        { from: `${from}_input_projection_weight`, to: PROJECTION, shape: [width, decoderWidth] },
      ],
      // SigLIP's pooling head is never run.
      ignored: /^vision_tower\.head\.|\.position_ids$/,
    }
  },
}
