/** Decides whether an mmproj file can be used. Nothing here loads native code, so hosts can import it. */
import { basename } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { type Mmproj, TRAINED_SIZE } from '../../contract/picture'
import { sizeOfFile } from '../../formats/files'
import { type Gguf, readGguf } from '../../formats/gguf'
import { sha256OfFile } from '../../formats/sha256'
import { UnsupportedFeature } from '../layers/settings'
import { checkTensors } from '../supported'
import { visionFamilies } from './families/registry'
import type { VisionSpec } from './family'

/** The second key is that of files that have an encoder of sound too. */
export const projectorOf = (gguf: Gguf) =>
  gguf.string('clip.projector_type') ?? gguf.string('clip.vision.projector_type')

export const isKnownProjector = (type: string | undefined) => visionFamilies.some(({ projector }) => projector === type)

/** Reads an encoder's sizes, and checks that its tensors are exactly those that its family computes with. */
export function readVisionSpec(gguf: Gguf): VisionSpec {
  const name = basename(gguf.path)
  if (gguf.string('general.architecture') !== 'clip') {
    const hint = 'Choose the file whose name has "mmproj".'
    throw new WhetstoneError('bad_model', `${name} is not a model's picture encoder.`, hint)
  }
  try {
    const type = projectorOf(gguf)
    const spec = visionFamilies.find(({ projector }) => projector === type)?.readSpec(gguf)
    if (!spec) throw new UnsupportedFeature(type ? `a picture encoder of type "${type}"` : 'no projector type')
    checkTensors(gguf, new Map(spec.shapes), spec.unused)
    return spec
  } catch (error) {
    if (!(error instanceof UnsupportedFeature)) throw error
    const brands = new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(
      new Set(visionFamilies.map(({ brand }) => brand)),
    )
    const message = `${name} has ${error.message}, which Whetstone cannot run.`
    throw new WhetstoneError('unsupported_model', message, `To train on pictures, choose a model of ${brands}.`)
  }
}

export function numbersOf(gguf: Gguf): Mmproj['settings'] {
  const isSetting = (key: string) => key.startsWith('clip.') || key === TRAINED_SIZE
  const entries = gguf.keys().map((key) => [key, isSetting(key) && gguf.value(key)?.value] as const)
  return Object.fromEntries(entries.filter((entry): entry is [string, number] => Number.isFinite(entry[1])))
}

/** Checks and hashes the file. `width` is the embedding width of the decoder that it fits. */
export async function describeMmproj(
  path: string,
  hashing?: Parameters<typeof sha256OfFile>[1],
): Promise<{ mmproj: Mmproj; width: number }> {
  const gguf = await readGguf(path)
  const { width } = readVisionSpec(gguf)
  const [sha256, bytes] = [await sha256OfFile(path, hashing), await sizeOfFile(path)]
  return { mmproj: { path, sha256, bytes, type: projectorOf(gguf)!, settings: numbersOf(gguf) }, width }
}
