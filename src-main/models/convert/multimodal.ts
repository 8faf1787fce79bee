/** The text model inside a multimodal checkpoint. Plans name its tensors as if it had been saved alone. */

/** Encoders of pictures and sound, their projectors, and heads that predict further tokens. Text needs none of them. */
const LEFT_OUT =
  /^(model\.)?(vision_(tower|model|embedder)|visual|vpm|audio_tower|embed_(vision|audio)|multi_modal_projector|connector|resampler|merger|mtp)\./

/** It has been saved under `language_model.model`, `model.language_model`, `model.text_model` and `llm.model`. */
const TEXT_PREFIX = /^(model\.)?((language|text)_model\.|llm\.)+(model\.)?/

/** A tensor's name in a text-only checkpoint, or undefined if it is no part of the text model. */
export function textNameOf(name: string): string | undefined {
  if (LEFT_OUT.test(name)) return undefined
  const inner = name.replace(TEXT_PREFIX, '')
  return inner === name || inner.startsWith('lm_head.') ? inner : `model.${inner}`
}

/** A tensor's name without any leading `model.`, or undefined if it is no part of the picture encoder or projector. */
export function visionNameOf(name: string): string | undefined {
  // Before version 5, transformers had one more module around SigLIP.
  const inner = name.replace(/^model\./, '').replace('vision_tower.vision_model.', 'vision_tower.')
  return LEFT_OUT.test(name) && !/^(audio_tower|embed_audio|mtp)\./.test(inner) ? inner : undefined
}

/** The GGUF key by which a converted file records whether transformers holds it inside a multimodal model. */
export const HAS_VISION = 'whetstone.has_vision'
/** The GGUF key for `Wrapper.textModule`. */
export const TEXT_MODULE = 'whetstone.text_module'

/** The `textModule` of MiniCPM-V before 4.6. Those models are defined by their own Python code, and have no `model`. */
export const OWN_CODE_MODULE = 'llm.model'
