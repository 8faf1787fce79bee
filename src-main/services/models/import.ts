/**
 * Converts or joins local files into a managed model, which is a GGUF file that Whetstone owns in its models folder.
 */
import { copyFile, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { z } from 'zod'
import { WhetstoneError } from '../../contract/errors'
import type { Quant } from '../../contract/model'
import type { Input } from '../../contract/protocol'
import type { converterCalls } from '../../contract/workers/converter'
import { type Gguf, readGguf } from '../../formats/gguf'
import { quantOf, refuseRequantizing } from '../../models/convert/file-types'
import { readJson } from '../../models/convert/folder'
import { joinHeaders, joinParts, readParts } from '../../models/convert/parts'
import { isStandard, standardForm, writeStandardCopy } from '../../models/ollama/import/standard-form'
import { checkTrainable } from '../../models/supported'
import { planMmproj, visionFamilyOf } from '../../models/vision/plan-mmproj'
import type { StoredModel } from '../../store/models'
import type { Job, Workspace } from './job'
import { DEFAULT_QUANT, type Origin, parametersOf, register } from './library'
import { attachMmproj } from './mmproj'
import { withNearest } from './refusal'

type ConverterCalls = typeof converterCalls

/** Makes one call on a new converter worker. Native code cannot be interrupted, so cancelling kills the worker. */
export async function callConverter<Name extends keyof ConverterCalls>(
  { supervisor, signal, report }: Job,
  name: Name,
  input: Input<ConverterCalls[Name]>,
): Promise<void> {
  signal.throwIfAborted()
  await using worker = supervisor.start('converter')
  const stop = () => worker[Symbol.dispose]()
  signal.addEventListener('abort', stop)
  try {
    await worker.call(name, input, { onUpdate: report })
  } finally {
    signal.removeEventListener('abort', stop)
  }
}

/**
 * Registers a GGUF file as a managed model, which moves it. A file that is not in llama.cpp's form is left where it is,
 * and a copy in that form is registered.
 */
export async function importGguf(job: Job, { staging }: Workspace, file: string, origin: Origin) {
  const gguf = await readGguf(file)
  if (isStandard(gguf)) return register(job, file, origin, true)
  const completed = join(staging, 'completed.gguf')
  await writeStandardCopy(gguf, completed, job)
  return register(job, completed, origin, true)
}

/** Converts and registers `source`, which is a Hugging Face folder or an unquantized GGUF file. */
export async function importConverted(job: Job, workspace: Workspace, source: string, origin: Origin) {
  const out = join(workspace.staging, 'converted.gguf')
  const quant = job.quant ?? DEFAULT_QUANT
  const header = (await stat(source)).isFile() && (await readGguf(source))
  if (header && !isStandard(header)) {
    // The quantizer loads the model, and so needs llama.cpp's form.
    source = join(workspace.staging, 'standard.gguf')
    await writeStandardCopy(header, source, job)
  }
  await callConverter(job, 'convert', { source, quant, out, threads: job.supervisor.threads, name: origin.name })
  return importGguf(job, workspace, out, origin)
}

/** Throws, and names the nearest alternative, if the file cannot become a trainable model. */
export function checkImportable(gguf: Gguf): void {
  try {
    checkTrainable(standardForm(gguf))
  } catch (error) {
    throw withNearest(error, gguf.string('general.name') ?? '', parametersOf(gguf))
  }
}

/** Returns whether the file has to be quantized first. Throws if it cannot become a trainable model. */
export function needsConverting(gguf: Gguf, quant: Quant | undefined): boolean {
  checkImportable(gguf)
  if (!quant || quant === quantOf(gguf)) return false
  refuseRequantizing(gguf, quant)
  return true
}

export async function importParts(
  job: Job,
  workspace: Workspace,
  parts: string[],
  origin: Origin,
): Promise<StoredModel> {
  const joined = join(workspace.staging, `${origin.name}.gguf`)
  const headers = await readParts(parts)
  const converts = needsConverting(joinHeaders(headers), job.quant)
  await joinParts(headers, joined, job)
  return (converts ? importConverted : importGguf)(job, workspace, joined, origin)
}

/** Returns a path that can be renamed into the models folder: the download, or a copy if that is on another disk. */
export async function stage(path: string, { staging }: Workspace): Promise<string> {
  if ((await stat(path)).dev === (await stat(staging)).dev) return path
  const copy = join(staging, 'copied.gguf')
  await copyFile(path, copy)
  return copy
}

const Multimodal = z.object({ model_type: z.string(), vision_config: z.unknown().optional() })

/**
 * Whether a Hugging Face folder has a picture encoder. It throws if that cannot be converted. Only config.json is
 * needed until `fetchSettings` has been called.
 */
export async function hasEncoder(folder: string, fetchSettings?: () => Promise<void>): Promise<boolean> {
  const config = await readJson(folder, 'config.json', Multimodal)
  if (!config?.vision_config) return false
  if (!visionFamilyOf(config.model_type)) {
    const message = `Whetstone cannot run the picture encoder of "${config.model_type}" models.`
    throw new WhetstoneError('unsupported_model', message, 'To train on pictures, choose a model that reads them.')
  }
  await fetchSettings?.()
  return (await planMmproj(folder)) !== undefined
}

export async function convertMmproj(job: Job, { staging }: Workspace, folder: string, model: StoredModel) {
  const out = join(staging, 'mmproj.gguf')
  await callConverter(job, 'convertMmproj', { folder, out, name: model.name })
  return attachMmproj(job, model, out, true)
}
