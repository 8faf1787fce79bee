import { existsSync } from 'node:fs'
import { WhetstoneError } from '../../contract/errors'
import type { Model } from '../../contract/model'
import { readGguf } from '../../formats/gguf'
import { parseSource } from '../../hub/source'
import { isStandard } from '../../models/ollama/import/standard-form'
import type { Context } from '../../runtime/context'
import { findModel, publicModel, type StoredModel } from '../../store/models'
import { addFromHub } from './add-hub'
import { addLocal } from './add-local'
import { type Job, type ModelOptions, startJob } from './job'
import { hasQuant, isIntact } from './library'
import { withNearest } from './refusal'
import { relocate } from './relocate'

/**
 * Resolves an id, a hub repository or a path to a model, and adds the model first if it is new. The model's file is
 * verified to be unchanged. Without `quant`, a source that has been added at any quantization is not converted again.
 */
export function resolveModel(context: Context, reference: string, options: ModelOptions = {}): Promise<Model> {
  return obtain(startJob(context, options), reference, true)
}

/**
 * As `resolveModel`, for a run that continues no other. A file that an earlier release added in Ollama's form
 * stays in the library for its runs, and a new run gets a copy in llama.cpp's.
 */
export async function resolveModelToTrain(context: Context, reference: string, options: ModelOptions): Promise<Model> {
  const model = await resolveModel(context, reference, options)
  return isStandard(await readGguf(model.path)) ? model : addModel(context, model.path, options)
}

/** As `resolveModel`, except that safetensors without `quant` always mean the default quantization. */
export function addModel(context: Context, source: string, options: ModelOptions = {}): Promise<Model> {
  return obtain(startJob(context, options), source, false)
}

async function obtain(job: Job, reference: string, anyQuant: boolean): Promise<Model> {
  const known = findModel(job.db, reference)
  if (known) return publicModel(await verify(job, known))
  const source = parseSource(reference)
  const adding = source.kind === 'hub' ? addFromHub(job, source, anyQuant) : addLocal(job, source.path, anyQuant)
  try {
    return publicModel(await adding)
  } catch (error) {
    throw withNearest(error, reference)
  }
}

async function verify(job: Job, model: StoredModel): Promise<StoredModel> {
  const { id, path, source, quant, managed } = model
  if (!hasQuant(model, job.quant)) {
    const hint = `Leave the quantization unset, or name its source, ${source}, instead.`
    throw new WhetstoneError('bad_request', `The model ${id} is ${quant}, not ${job.quant}.`, hint)
  }
  if (await isIntact(job, model)) return model
  const moved = await relocate(job, model)
  if (moved) return moved

  const remake = `Add ${source} again, as ${quant}.`
  if (existsSync(path)) {
    const hint = managed ? remake : 'Put the earlier file back, or add this one as a new model.'
    throw new WhetstoneError('bad_model', `${path} has changed since it was added as ${id}.`, hint)
  }
  const hint = managed ? remake : 'If you moved it, add it from its new place: it keeps its id and its runs.'
  throw new WhetstoneError('not_found', `The file of the model ${id} is no longer at ${path}.`, hint)
}
