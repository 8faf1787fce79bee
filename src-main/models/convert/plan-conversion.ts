import { z } from 'zod'
import { WhetstoneError } from '../../contract/errors'
import { convertibleTypes, findHuggingFaceType, findWrapped, wrapperTypes } from '../families/registry'
import { readJson, unsupported } from './folder'
import { HAS_VISION, OWN_CODE_MODULE, TEXT_MODULE } from './multimodal'
import { bool, type Plan, text } from './plan'

const Config = z.looseObject({
  model_type: z.string(),
  architectures: z.array(z.string()).nullish(),
  text_config: z.looseObject({ model_type: z.string().nullish() }).nullish(),
  tie_word_embeddings: z.boolean().nullish(),
  auto_map: z.record(z.string(), z.unknown()).nullish(),
  quantization_config: z.unknown().optional(),
  /** MLX writes this in place of `quantization_config`. */
  quantization: z.unknown().optional(),
})
const Quantization = z.object({ quant_method: z.string() })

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
  const found = findWrapped(config.model_type, config.text_config?.model_type, Number(config.version))
  const wrapped = config.text_config || found?.wrapper.mayBeFlat ? found : undefined
  const architecture = wrapped?.type ?? findHuggingFaceType(config.model_type)
  if (!architecture) {
    const known = new Intl.ListFormat('en', { type: 'disjunction' }).format(convertibleTypes)
    const inner = wrapperTypes.includes(config.model_type) && config.text_config?.model_type
    const version = wrapperTypes.includes(config.model_type) && Number(config.version)
    throw unsupported(
      `its architecture is "${config.model_type}"${inner ? ` around "${inner}"` : version ? ` ${version}` : ''}`,
      `Pick a model whose architecture is ${known}, such as HuggingFaceTB/SmolLM2-135M-Instruct.`,
    )
  }
  const expected = (wrapped?.wrapper ?? architecture).className
  const className = config.architectures?.[0] ?? expected
  const accepted = [expected, ...(architecture.otherClassNames ?? [])]
  if (!accepted.some((name) => name.toLowerCase() === className.toLowerCase())) {
    throw unsupported(`it is a ${className}, not a ${expected}`, 'Pick a model that generates text.')
  }
  const module = wrapped?.wrapper.textModule
  if (config.auto_map?.AutoModelForCausalLM && !architecture.builtIn && module !== OWN_CODE_MODULE)
    throw unsupported('it is defined by Python code of its own')
  const method = Quantization.safeParse(config.quantization_config).data?.quant_method
  if (config.quantization ?? (config.quantization_config && !(method && method === architecture.quantMethod))) {
    throw unsupported(
      'its safetensors are already quantized',
      'Add the original 16-bit model, which Whetstone quantizes itself, or a GGUF file of it.',
    )
  }
  // The output layer belongs to the wrapper, so its word on tying is the one that counts.
  const { tie_word_embeddings: ties } = config
  const textFields = {
    ...(config.text_config ?? config),
    ...(typeof ties === 'boolean' && { tie_word_embeddings: ties }),
  }
  const plan = architecture.plan(wrapped ? textFields : config, config)
  if (!wrapped && (!architecture.wrappers || architecture.usuallyAlone)) return plan
  const marks = { [HAS_VISION]: bool(Boolean(wrapped)), ...(module && { [TEXT_MODULE]: text(module) }) }
  return { ...plan, metadata: { ...plan.metadata, ...marks } }
}
