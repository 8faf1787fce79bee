/** Chooses a GGUF file from a repository, which often holds one model at many quantizations. */
import { WhetstoneError } from '../contract/errors'
import { missingPart, partsOf } from '../models/convert/parts'
import type { HubFile } from './client'
import type { HubSource } from './source'

/** The quantizations to look for when the user names none, in order of preference. */
const PREFERRED = ['q4_k_m', 'q4_0', 'q4_k_s', 'q5_k_m', 'q8_0', 'mxfp4', 'q4_k_xl', 'mxfp4_moe', 'iq4_nl', 'iq4_xs']

/** True for `q4_0` in `model-Q4_0.gguf`, but not in `model-Q4_0_4_4.gguf` or `model-IQ4_0.gguf`. */
export function hasTag(path: string, tag: string): boolean {
  const literal = tag.replace(/\W/g, '\\$&')
  return new RegExp(`(^|[-._/])${literal}([-.]|$)`, 'i').test(path)
}

/** The GGUF files that accompany a model: encoders, importance matrices, and drafters for speculative decoding. */
const COMPANION = /mmproj|imatrix\.gguf$|(^|\/)(imatrix[^/]*$|(mtp|eagle3|dflash)[-/])/i

/** Whether `path` is a model or its first shard. */
export function isModelFile(path: string): boolean {
  return /\.gguf$/i.test(path) && !COMPANION.test(path) && !/-(?!00001)\d{5}-of-\d{5}\./.test(path)
}

/** Returns the chosen model's shards in order. Most models are a single file. */
export function chooseGguf(source: HubSource, files: HubFile[], quant: string | undefined): HubFile[] {
  const paths = files.map(({ path }) => path)
  const models = paths.filter(isModelFile)
  function tagged(tag: string): string[] {
    // Unsloth's own mixes, such as UD-Q4_K_M, may stand beside the plain file of the same name.
    const found = models.filter((path) => hasTag(path, tag))
    const plain = found.filter((path) => !hasTag(path, `UD-${tag}`))
    return plain.length > 0 ? plain : found
  }

  let matches: string[]
  if (source.file) matches = paths.filter((path) => path === source.file)
  else if (source.tag) matches = tagged(source.tag)
  else if (models.length === 1) matches = models
  else if (quant) matches = tagged(quant)
  else matches = PREFERRED.map(tagged).find((found) => found.length > 0) ?? models

  if (matches.length !== 1) {
    const asked = source.file ?? source.tag ?? quant
    const offered = matches.length > 0 ? matches : models
    const shown = offered.slice(0, 12).join(', ') + (offered.length > 12 ? ', …' : '')
    const hint = offered[0]
      ? `Name one, as in ${source.repository.name}/${offered[0]}. It has: ${shown}.`
      : `It has no GGUF files. To convert its safetensors, add ${source.repository.name} alone.`
    throw matches.length > 1
      ? new WhetstoneError('bad_request', `${source.repository.name} has several GGUF files that would do.`, hint)
      : new WhetstoneError('not_found', `${source.repository.name} has no GGUF file for "${asked ?? 'a model'}".`, hint)
  }
  return partsOf(matches[0]!).map((path) => {
    const part = files.find((file) => file.path === path)
    if (!part) throw missingPart(path)
    return part
  })
}
