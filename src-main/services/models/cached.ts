import { basename } from 'node:path'
import { toFailure } from '../../contract/errors'
import type { Offer } from '../../contract/model'
import { elementCount } from '../../formats/ggml-types'
import { readGgufPart } from '../../formats/gguf'
import type { CachedModel } from '../../hub/local-caches'
import { trainableArchitectures } from '../../models/families/registry'
import { standardForm } from '../../models/ollama/import/standard-form'
import { checkTrainable } from '../../models/supported'
import { estimateFit, nearestInCatalogue } from './catalogue'

/** Describes a model for the model picker. It reads the GGUF header to find out whether the model can be trained. */
export async function offerOf({ path, name, place, bytes }: CachedModel): Promise<Offer> {
  const offer: Offer = { source: path, name, place, bytes, problem: null }
  try {
    const gguf = standardForm(await readGgufPart(path))
    // The first shard of a split model lists only its own tensors, so it cannot be counted or checked further.
    if ((gguf.number('split.count') ?? 1) > 1 && trainableArchitectures.includes(gguf.string('general.architecture')!))
      return offer
    offer.parameters = [...gguf.tensors.values()].reduce((sum, { shape }) => sum + elementCount(shape), 0)
    checkTrainable(gguf)
    return { ...offer, ...estimateFit(offer.parameters, bytes) }
  } catch (error) {
    const problem = toFailure(error).message.replace(path, 'It').replace(basename(path), 'It')
    return { ...offer, problem, nearest: nearestInCatalogue(name, offer.parameters) }
  }
}
