import { z } from 'zod'
import { faulty, readJson } from '../convert/folder'
import { bool, type Plan, text } from '../convert/plan'
import { visionFamilies } from './families/registry'
import { PROCESSOR_FILE } from './planning'

const Fields = z.looseObject({})
const Config = z.looseObject({ model_type: z.string() })

/** Newer versions of transformers save the image processor's settings in this file instead. */
const JOINT_FILE = 'processor_config.json'
/** The files that `planMmproj` reads besides config.json. */
export const PROCESSOR_FILES = [PROCESSOR_FILE, JOINT_FILE]

/** The family that converts the picture encoder of a config.json's `model_type`, if there is one. */
export const visionFamilyOf = (modelType: string) =>
  visionFamilies.find(({ modelTypes }) => modelTypes.includes(modelType))

/**
 * Plans the conversion of a folder's picture encoder, without reading its weights or loading native code. The result is
 * undefined if the model has no encoder of a known family.
 */
export async function planMmproj(folder: string): Promise<Plan | undefined> {
  const config = await readJson(folder, 'config.json', Config)
  const family = config && visionFamilyOf(config.model_type)
  if (!family) return undefined
  const joint = await readJson(folder, JOINT_FILE, z.object({ image_processor: Fields.optional() }))
  const processor = joint?.image_processor ?? (await readJson(folder, PROCESSOR_FILE, Fields))
  if (!processor) throw faulty(`there is no ${PROCESSOR_FILE}`, 'Copy it from the original model.')
  const plan = family.plan(config, processor)
  const metadata = {
    'general.architecture': text('clip'),
    'general.type': text('mmproj'),
    'clip.has_vision_encoder': bool(true),
    'clip.projector_type': text(family.projector),
    ...plan.metadata,
  }
  return { computed: {}, ignored: /\.(inv_freq|position_ids)$/, ...plan, metadata, tied: {}, vocabularySize: 0 }
}
