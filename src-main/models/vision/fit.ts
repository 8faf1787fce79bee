/** Decides from two headers whether an mmproj can feed a model. Nothing here loads native code. */
import { basename } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import type { Gguf } from '../../formats/gguf'
import { pictureFormats } from '../../tokenization/pictures/registry'
import { visionFamilies } from './families/registry'
import { numbersOf, projectorOf, readVisionSpec } from './mmproj'

/** The first marker that the family writes for a picture, which a relative that reads only text often lacks. */
function firstMarker(mmproj: Gguf): string | undefined {
  const [format, settings] = [pictureFormats[projectorOf(mmproj)!]!, numbersOf(mmproj)]
  const size = format.defaultSize(settings)
  const texts = format.layOut({ width: size, height: size }, settings, size).filter((part) => typeof part === 'string')
  return /<[^<>]+>/.exec(texts.join(''))?.[0]
}

function mismatchOf(mmproj: Gguf, model: Gguf): string | undefined {
  const { width } = readVisionSpec(mmproj)
  const { brand, decoders } = visionFamilies.find(({ projector }) => projector === projectorOf(mmproj))!
  const architecture = model.string('general.architecture') ?? ''
  if (!decoders.includes(architecture)) return `it is for ${brand}, and the model's architecture is "${architecture}"`
  const modelWidth = model.number(`${architecture}.embedding_length`)
  if (width !== modelWidth) return `it makes embeddings of ${width} values, and the model's have ${modelWidth}`
  const given = [...mmproj.tensors.keys()].filter((name) => /^v\.deepstack\.\d+\.fc1\.weight$/.test(name)).length
  const taken = model.number(`${architecture}.n_deepstack_layers`) ?? 0
  if (given !== taken) return `it has features for ${given} of the model's layers, and the model takes them in ${taken}`
  const marker = firstMarker(mmproj)
  if (marker && !model.strings('tokenizer.ggml.tokens')?.includes(marker)) return `the model has no token ${marker}`
  return undefined
}

/** Throws unless the mmproj can be run, and with this model. Two fine-tunes of one model fit each other's mmproj. */
export function checkFit(mmproj: Gguf, model: Gguf): void {
  const mismatch = mismatchOf(mmproj, model)
  if (!mismatch) return
  const message = `${basename(mmproj.path)} is the mmproj of another model: ${mismatch}.`
  throw new WhetstoneError('bad_model', message, 'Use the mmproj file that was published with this model.')
}
