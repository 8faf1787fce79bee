import { basename, dirname, sep } from 'node:path'
import { toFailure } from '../../contract/errors'
import type { Offer } from '../../contract/model'
import type { CachedModel } from '../../hub/local-caches'
import { joinHeaders, partsOf, readParts } from '../../models/convert/parts'
import { standardForm } from '../../models/ollama/import/standard-form'
import { checkTrainable } from '../../models/supported'
import { estimateFit, nearestInCatalogue } from './catalogue'
import { parametersOf } from './library'
import { mmprojBeside } from './mmproj-beside'

/** Describes a model for the model picker. It reads the GGUF header to find out whether the model can be trained. */
export async function offerOf({ path, name, place, bytes }: CachedModel): Promise<Offer> {
  const offer: Offer = { source: path, name, place, bytes, problem: null }
  try {
    const gguf = standardForm(joinHeaders(await readParts(partsOf(path))))
    offer.parameters = parametersOf(gguf)
    checkTrainable(gguf)
    const weightBytes = [...gguf.tensors.values()].reduce((sum, tensor) => sum + tensor.bytes, 0)
    const mmproj = await mmprojBeside(path, gguf, '').catch(() => undefined)
    return { ...offer, ...estimateFit(offer.parameters, weightBytes), ...(mmproj && { vision: true }) }
  } catch (error) {
    const { message } = toFailure(error)
    const problem = message
      .replace(path, 'It')
      .replace(basename(path), 'It')
      .replace(dirname(path) + sep, '')
    return { ...offer, problem, nearest: nearestInCatalogue(`${name} ${problem}`, offer.parameters) }
  }
}
