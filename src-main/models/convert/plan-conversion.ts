import { z } from 'zod'
import { WhetstoneError } from '../../contract/errors'
import { convertibleTypes, findHuggingFaceType } from '../families/registry'
import { readJson, unsupported } from './folder'
import type { Plan } from './plan'

const Config = z.looseObject({
  model_type: z.string(),
  architectures: z.array(z.string()).nullish(),
  auto_map: z.record(z.string(), z.unknown()).nullish(),
  quantization_config: z.unknown().optional(),
  /** MLX writes this in place of `quantization_config`. */
  quantization: z.unknown().optional(),
})

/**
 * Finds a folder's family, and plans its conversion. It reads only config.json, so a model can be refused before its
 * weights are downloaded.
 */
export async function planConversion(folder: string): Promise<Plan> {
  const config = await readJson(folder, 'config.json', Config)
  if (!config) {
    const hint = 'Choose the folder that holds config.json and the .safetensors files, or a .gguf file.'
    throw new WhetstoneError('bad_model', `${folder} has no config.json, so it is not a Hugging Face model.`, hint)
  }
  const architecture = findHuggingFaceType(config.model_type)
  if (!architecture) {
    const known = new Intl.ListFormat('en', { type: 'disjunction' }).format(convertibleTypes)
    throw unsupported(
      `its architecture is "${config.model_type}"`,
      `Pick a model whose architecture is ${known}, such as HuggingFaceTB/SmolLM2-135M-Instruct. Gemma 3 with vision trains from a GGUF file.`,
    )
  }
  const className = config.architectures?.[0] ?? architecture.className
  if (className.toLowerCase() !== architecture.className.toLowerCase()) {
    throw unsupported(`it is a ${className}, not a ${architecture.className}`, 'Pick a model that generates text.')
  }
  if (config.auto_map?.AutoModelForCausalLM) throw unsupported('it is defined by Python code of its own')
  if (config.quantization_config ?? config.quantization) {
    throw unsupported(
      'its safetensors are already quantized',
      'Add the original 16-bit model, which Whetstone quantizes itself, or a GGUF file of it.',
    )
  }
  return architecture.plan(config)
}
