import { existsSync } from 'node:fs'
import { type ErrorCode, toFailure, WhetstoneError } from '../../contract/errors'
import type { Model } from '../../contract/model'
import { readGguf } from '../../formats/gguf'
import { parseSource } from '../../hub/source'
import { isStandard } from '../../models/ollama/import/standard-form'
import { readVisionSpec } from '../../models/vision/mmproj'
import type { Context } from '../../runtime/context'
import { checkFile } from '../../runtime/disk'
import { findModel, listModels, publicModel, type StoredModel } from '../../store/models'
import { addFromHub, repositoryOf } from './add-hub'
import { addLocal } from './add-local'
import { type Job, type ModelOptions, startJob } from './job'
import { hasQuant, isIntact } from './library'
import { addCommand, attachMmproj, describeLoss, nameMmprojHint, noteFailure, withVerifiedMmproj } from './mmproj'
import { withNearest } from './refusal'
import { relocate } from './relocate'
import { seekMmproj } from './seek-mmproj'

/** Failures that say what is wrong with a picture encoder, and not with the network or the disk. */
const CANNOT_BE_USED: ErrorCode[] = ['no_mmproj', 'bad_model', 'unsupported_model']
const SMALLEST = 'HuggingFaceTB/SmolVLM-256M-Instruct'

/**
 * Resolves an id, a hub repository or a path to a model, and adds the model first if it is new. The model's file is
 * verified to be unchanged. Without `quant`, a source that has been added at any quantization is not converted again.
 */
export async function resolveModel(context: Context, reference: string, options: ModelOptions = {}): Promise<Model> {
  return publicModel(await obtain(startJob(context, options), reference, true))
}

/**
 * As `resolveModel`, for a run that continues no other. A file that an earlier release added in Ollama's form
 * stays in the library for its runs, and a new run gets a copy in llama.cpp's.
 */
export async function resolveModelToTrain(context: Context, reference: string, options: ModelOptions): Promise<Model> {
  const model = await resolveModel(context, reference, options)
  return isStandard(await readGguf(model.path)) ? model : addModel(context, model.path, options)
}

/**
 * As `resolveModel`, except that safetensors without `quant` always mean the default quantization, and that a model
 * which lacks an mmproj gets any that can be found. `mmproj` is the path of the file to use.
 */
export async function addModel(
  context: Context,
  source: string,
  { mmproj, ...options }: ModelOptions & { mmproj?: string | undefined } = {},
): Promise<Model> {
  // Check the file first, so that a mistake in it fails before a model is downloaded.
  const named = mmproj === undefined ? undefined : await checkFile(mmproj)
  if (named) readVisionSpec(await readGguf(named))
  const job = { ...startJob(context, options), hasOwnMmproj: named !== undefined }
  const model = await obtain(job, source, false)
  if (named) return publicModel(await attachMmproj(job, model, named, false))
  // The hub is not asked a second time about a model that has no picture encoder.
  const isSettled = model.mmproj ?? (model.mmproj_note === '' && repositoryOf(model))
  return publicModel(isSettled || model.isNew ? model : await noteFailure(job, model, () => seekMmproj(job, model)))
}

/** Gives the model with its mmproj, which is found, downloaded or converted if need be. It throws if there is none. */
export async function requireMmproj(context: Context, model: Model, options: ModelOptions = {}): Promise<Model> {
  if (model.mmproj) return model
  const job = startJob(context, options)
  const refusal = (reason: string | undefined, hint: string) =>
    new WhetstoneError('no_mmproj', `${model.name} cannot read pictures. ${reason ?? 'It has no mmproj file.'}`, hint)
  const stored = await withVerifiedMmproj(job, findModel(job.db, model.id)!)
  const found = stored.mmproj
    ? stored
    : await seekMmproj(job, stored).catch((error: unknown) => {
        const isFinal = error instanceof WhetstoneError && CANNOT_BE_USED.includes(error.code)
        throw isFinal ? refusal(error.message, error.hint) : error
      })
  if (found) return publicModel(found)
  const lost = findModel(job.db, model.id)?.mmproj
  if (lost) throw refusal(describeLoss(lost), nameMmprojHint(model))
  throw refusal(
    undefined,
    `Choose a model that reads pictures, such as ${SMALLEST}. If this one has an mmproj file, name it: ${addCommand(model)}.`,
  )
}

const lacksMmproj = (error: unknown) => toFailure(error).code === 'no_mmproj'

/**
 * Does work on data that may prove to have pictures. If it does and the model lacks an mmproj, it tries again with one.
 * If the model has never had one, it tries with `textOnly`, which asks whether the rows make sense without pictures.
 */
export async function withMmprojIfNeeded<Result>(
  context: Context,
  model: Model,
  options: ModelOptions,
  work: (model: Model, textOnly: boolean) => Promise<Result>,
): Promise<Result> {
  try {
    return await work(model, false)
  } catch (error) {
    if (model.mmproj || !lacksMmproj(error)) throw error
  }
  const seeing = await requireMmproj(context, model, options).catch((error: unknown) => {
    if (error instanceof WhetstoneError && lacksMmproj(error)) return error
    throw error
  })
  if (!(seeing instanceof WhetstoneError)) return work(seeing, false)
  try {
    if (!model.mmproj_note) return await work(model, true)
  } catch (error) {
    if (!lacksMmproj(error)) throw error
  }
  const hint = `${seeing.hint} If the rows make sense without their column of pictures, leave it out with \`ignore\`.`
  throw new WhetstoneError(seeing.code, seeing.message, hint)
}

/** A model that is new to the library gets its mmproj. Any other has its mmproj checked. */
async function obtain(job: Job, reference: string, anyQuant: boolean): Promise<StoredModel & { isNew?: boolean }> {
  const known = findModel(job.db, reference)
  if (known) return withVerifiedMmproj(job, await verify(job, known))
  const source = parseSource(reference)
  const earlier = listModels(job.db).map(({ id }) => id)
  const adding = source.kind === 'hub' ? addFromHub(job, source, anyQuant) : addLocal(job, source.path, anyQuant)
  const model = await adding.catch((error: unknown) => {
    throw withNearest(error, reference)
  })
  if (earlier.includes(model.id)) return withVerifiedMmproj(job, model)
  const isDone = source.kind === 'hub' || job.hasOwnMmproj
  return { ...(isDone ? model : await noteFailure(job, model, () => seekMmproj(job, model))), isNew: true }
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
