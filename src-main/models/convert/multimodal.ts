/** The text model inside a multimodal checkpoint. Plans name its tensors as if it had been saved alone. */

/** Encoders of pictures and sound, their projectors, and heads that predict further tokens. Text needs none of them. */
const LEFT_OUT =
  /^(model\.)?(vision_(tower|model|embedder)|visual|audio_tower|embed_(vision|audio)|multi_modal_projector|connector|mtp)\./

/** transformers has saved it under `language_model.model`, `model.language_model` and `model.text_model`. */
const TEXT_PREFIX = /^(model\.)?((language|text)_model\.)+(model\.)?/

/** A tensor's name in a text-only checkpoint, or undefined if it is no part of the text model. */
export function textNameOf(name: string): string | undefined {
  if (LEFT_OUT.test(name)) return undefined
  const inner = name.replace(TEXT_PREFIX, '')
  return inner === name || inner.startsWith('lm_head.') ? inner : `model.${inner}`
}

/** A tensor's name without any leading `model.`, or undefined if it is no part of the picture encoder or projector. */
export function visionNameOf(name: string): string | undefined {
  const inner = name.replace(/^model\./, '')
  return LEFT_OUT.test(name) && !/^(audio_tower|embed_audio|mtp)\./.test(inner) ? inner : undefined
}

/** The GGUF key by which a converted file records whether transformers holds it inside a multimodal model. */
export const HAS_VISION = 'whetstone.has_vision'
/** The GGUF key for `Wrapper.textModule`. */
export const TEXT_MODULE = 'whetstone.text_module'
