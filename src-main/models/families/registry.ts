/** The model families that can be trained and converted. Every list of architectures is derived from this table. */
import type { Family } from './family'
import { gemma2 } from './gemma/gemma2'
import { gemma3 } from './gemma/gemma3'
import { gemma4 } from './gemma4/gemma4'
import { gptOss } from './gpt-oss/gpt-oss'
import { granite } from './granite'
import { lfm2 } from './lfm2/lfm2'
import { lfm2moe } from './lfm2/lfm2moe'
import { llama } from './llama'
import { mistral3 } from './mistral3'
import { phi3 } from './phi3'
import { qwen2 } from './qwen/qwen2'
import { qwen2moe } from './qwen/qwen2moe'
import { qwen2vl } from './qwen/qwen2vl'
import { qwen3 } from './qwen/qwen3'
import { qwen3moe } from './qwen/qwen3moe'
import { qwen3vl } from './qwen/qwen3vl'
import { qwen3vlmoe } from './qwen/qwen3vlmoe'
import { qwen35 } from './qwen35/qwen35'
import { qwen35moe } from './qwen35/qwen35moe'
import { smollm3 } from './smollm3'

/** Messages list the families in this order. */
const families: readonly Family[] = [
  llama,
  qwen2,
  qwen3,
  qwen2moe,
  qwen3moe,
  qwen2vl,
  qwen3vl,
  qwen3vlmoe,
  gemma2,
  gemma3,
  gemma4,
  granite,
  phi3,
  smollm3,
  mistral3,
  lfm2,
  lfm2moe,
  qwen35,
  qwen35moe,
  gptOss,
]

const huggingFaceTypes = families.flatMap(({ huggingFace }) => huggingFace)

/** The values of a GGUF file's `general.architecture` that can be trained. */
export const trainableArchitectures = families.map(({ architecture }) => architecture)
/** The values of a config.json's `model_type` that can be converted. */
export const convertibleTypes = huggingFaceTypes.map(({ modelType }) => modelType)
/** The multimodal model types whose text part can be converted. */
export const wrapperTypes = huggingFaceTypes.flatMap(({ wrappers = [] }) => wrappers.map(({ modelType }) => modelType))
export const familyBrands = [...new Set(families.flatMap(({ brands }) => brands))]

export const findFamily = (name: string) => families.find(({ architecture }) => architecture === name)
export const findHuggingFaceType = (name: string) => huggingFaceTypes.find(({ modelType }) => modelType === name)

/** Finds a multimodal model's text part. Without `textType`, it is the first type that the wrapper is listed for. */
export function findWrapped(wrapperType: string, textType: string | null | undefined, version?: number) {
  for (const type of huggingFaceTypes) {
    const wrapper = type.wrappers?.find(
      (each) => each.modelType === wrapperType && (!each.version || each.version === version),
    )
    if (wrapper && type.modelType === (textType ?? type.modelType)) return { type, wrapper }
  }
  return undefined
}

export const findWrapper = (wrapperType: string) =>
  huggingFaceTypes.flatMap(({ wrappers = [] }) => wrappers).find(({ modelType }) => modelType === wrapperType)
