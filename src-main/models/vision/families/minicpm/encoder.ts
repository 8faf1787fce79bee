/** The encoder of every MiniCPM-V: SigLIP on a grid of any shape, whose patches share out one table of positions. */
import { z } from 'zod'
import type { Gguf } from '../../../../formats/gguf'
import type { Grid } from '../../../../formats/tile-tokens'
import { POSITIONS_ACROSS } from '../../../../tokenization/pictures/minicpm'
import { parse, unsupported } from '../../../convert/folder'
import { u32 } from '../../../convert/plan'
import { Count, PROCESSOR_FILE } from '../../planning'
import { planSiglip, readSiglip } from '../../siglip'

export const readEncoder = (gguf: Gguf) => readSiglip(gguf, POSITIONS_ACROSS ** 2)

/** Each patch's row of the table, which is stretched over the grid. */
export function positionRows({ rows, columns }: Grid): Int32Array {
  const bucket = (place: number, count: number) => Math.floor((POSITIONS_ACROSS * place) / count)
  return new Int32Array(rows * columns).map(
    (_, patch) => bucket(Math.floor(patch / columns), rows) * POSITIONS_ACROSS + bucket(patch % columns, columns),
  )
}

const Colours = z.array(z.number()).default([0.5, 0.5, 0.5])
/** Versions before 4.6 call the mean and the deviation `norm_mean` and `norm_std`. */
const Processor = z.looseObject({ scale_resolution: Count.default(448), norm_mean: Colours, norm_std: Colours })
const Config = z.object({ vision_config: z.looseObject({}), drop_vision_last_layer: z.boolean().nullish() })

export function planEncoder(module: string, fields: object, processor: object, decoderWidth: number) {
  const { vision_config, drop_vision_last_layer } = parse('config.json', Config, fields)
  if (drop_vision_last_layer) throw unsupported('it drops the last layer of its encoder')
  const settings = parse(PROCESSOR_FILE, Processor, processor)
  const coloured = { image_mean: settings.norm_mean, image_std: settings.norm_std, ...settings }
  const plan = planSiglip({ module, fields: vision_config, processor: coloured, decoderWidth })
  const side = Math.floor(plan.edge / plan.patch)
  if (side !== POSITIONS_ACROSS) {
    throw unsupported(`its encoder has ${side} positions across, and llama.cpp needs ${POSITIONS_ACROSS}`)
  }
  // In this family, the key gives the size of a slice.
  return { ...plan, metadata: { ...plan.metadata, 'clip.vision.image_size': u32(settings.scale_resolution) } }
}
