/** What transformers needs to know in order to run a PEFT export. */
import type { Mmproj, Vision } from '../../contract/picture'
import { OWN_CODE_MODULE } from '../../models/convert/multimodal'
import { findWrapper } from '../../models/families/registry'
import { visionFamilies } from '../../models/vision/families/registry'
import { pictureFormats } from '../../tokenization/pictures/registry'
import { imageSizeOf } from '../../tokenization/pictures/tiles'

/** The module that holds the text model. A GGUF file that was converted elsewhere does not record it. */
export function textModuleOf({ type }: Mmproj): string {
  const [modelType] = visionFamilies.find(({ projector }) => projector === type)!.modelTypes
  return findWrapper(modelType!)?.textModule ?? 'language_model'
}

export const processorOf = (vision: Vision) =>
  pictureFormats[vision.type]!.processor(vision.settings, imageSizeOf(vision))

/** `base` names the whole checkpoint. `vision` is given if the run has seen pictures. */
interface Multimodal {
  base: string
  textModule: string | undefined
  vision: Vision | undefined
}

/** Loads a reward model, whose one logit is the score. */
export const rewardCommand = (path: string) =>
  `model = peft.AutoPeftModelForSequenceClassification.from_pretrained(${JSON.stringify(path)}, num_labels=1)`

/** The template goes on after a reply's last token, often with a line break, and transformers reads the very last. */
export const REWARD_ADVICE =
  "Render a conversation by the chat template, and cut it after the token that ends the last reply. The model's one logit is then that reply's score."

/** PEFT's own loader builds a text-only model, or none, from most multimodal checkpoints. */
export function peftCommand(path: string, multimodal: Multimodal | undefined): string {
  if (!multimodal) return `model = peft.AutoPeftModelForCausalLM.from_pretrained(${JSON.stringify(path)})`
  const { base, textModule, vision } = multimodal
  const isOwnCode = textModule === OWN_CODE_MODULE
  function load(loader: string, options: object = {}): string {
    const named = Object.entries(options).map(([key, value]) => `${key}=${JSON.stringify(value)}`)
    const all = [JSON.stringify(base), ...(isOwnCode ? ['trust_remote_code=True'] : []), ...named]
    return `transformers.${loader}.from_pretrained(${all.join(', ')})`
  }
  const whole = load(isOwnCode ? 'AutoModel' : 'AutoModelForImageTextToText')
  const model = `model = peft.PeftModel.from_pretrained(${whole}, ${JSON.stringify(path)})`
  if (!vision) return model
  const { options, remedy } = processorOf(vision)
  return [model, `processor = ${load('AutoProcessor', options)}`, remedy].filter(Boolean).join('; ')
}
