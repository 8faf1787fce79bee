/** Registers models in the database, and checks that their rows still match the files on disk. */
import { existsSync, renameSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import type { Quant } from '../../contract/model'
import { elementCount } from '../../formats/ggml-types'
import { type Gguf, readGguf } from '../../formats/gguf'
import { usableContext } from '../../formats/long-rope'
import { sha256OfFile } from '../../formats/sha256'
import { quantOf } from '../../models/convert/file-types'
import { checkTrainable } from '../../models/supported'
import { write } from '../../store/database'
import { deleteModel, listModels, listRunsUsing, saveModel, setFileStamp, type StoredModel } from '../../store/models'
import { listDependants } from '../../store/roles'
import type { Job } from './job'

export const DEFAULT_QUANT: Quant = 'q4_k_m'

export type Origin = Pick<StoredModel, 'name' | 'source' | 'source_stamp'>

export const parametersOf = ({ tensors }: Gguf) =>
  [...tensors.values()].reduce((sum, { shape }) => sum + elementCount(shape), 0)

/** A cheap fingerprint of a file, made of its size and timestamps. Undefined when the file does not exist. */
export function stampOf(path: string): string | undefined {
  if (!existsSync(path)) return undefined
  const { size, mtimeMs, ctimeMs } = statSync(path)
  return `${size} ${mtimeMs} ${ctimeMs}`
}

function hash({ signal, report }: Job, path: string, total: number): Promise<string> {
  const onProgress = (done: number) => report({ label: 'Checking the model', done, total, unit: 'bytes' })
  return sha256OfFile(path, { signal, onProgress })
}

type RecordedFile = Pick<StoredModel, 'path' | 'bytes' | 'sha256' | 'file_stamp'>

/** The file's present stamp, if its contents are as recorded. It is hashed only if its size or timestamps differ. */
export async function stampIfIntact(job: Job, { path, bytes, sha256, file_stamp }: RecordedFile) {
  const stamp = stampOf(path)
  if (!stamp || stamp === file_stamp) return stamp
  const stats = statSync(path)
  return stats.isFile() && stats.size === bytes && (await hash(job, path, bytes)) === sha256 ? stamp : undefined
}

/** Whether the model's file is unchanged since it was added. */
export async function isIntact(job: Job, model: StoredModel): Promise<boolean> {
  const stamp = await stampIfIntact(job, model)
  if (stamp && stamp !== model.file_stamp) setFileStamp(job.db, model.id, stamp)
  return stamp !== undefined
}

export function checkUnchanged(file: string, stamp: string | undefined): void {
  if (stampOf(file) === stamp) return
  const hint = 'Wait until it has been copied or downloaded, then add it again.'
  throw new WhetstoneError('unreadable_file', `${file} changed while it was being read.`, hint)
}

export async function firstIntact(job: Job, models: StoredModel[]): Promise<StoredModel | undefined> {
  for (const model of models) if (await isIntact(job, model)) return model
  return undefined
}

export function hasQuant(model: StoredModel, quant: string | undefined): boolean {
  return quant === undefined || model.quant === quant
}

/**
 * Selects the candidates for a request that names no quantization: models at the default one, and then, with
 * `anyQuant`, the others, oldest first.
 */
export function defaultFirst(models: StoredModel[], anyQuant: boolean): StoredModel[] {
  const others = anyQuant ? models.filter(({ quant }) => quant !== DEFAULT_QUANT).reverse() : []
  return [...models.filter(({ quant }) => quant === DEFAULT_QUANT), ...others]
}

/**
 * Validates a GGUF file and records it. A `managed` file is moved into the models folder, and must be on the same disk.
 * A file with the same hash gets its earlier id back, so that runs still find a model that was moved, or lost and
 * downloaded again.
 */
export async function register(job: Job, file: string, origin: Origin, managed: boolean): Promise<StoredModel> {
  const stamp = stampOf(file)
  const gguf = await readGguf(file)
  checkTrainable(gguf)
  const architecture = gguf.string('general.architecture')!
  const bytes = statSync(file).size
  const metadata = {
    architecture,
    quant: quantOf(gguf),
    parameters: parametersOf(gguf),
    context_length: usableContext(gguf),
    bytes,
    sha256: await hash(job, file, bytes),
  }
  checkUnchanged(file, stamp)

  const { db, home } = job
  const model = write(db, () => {
    const models = listModels(db)
    const sameHash = models.filter(({ sha256 }) => sha256 === metadata.sha256)
    const earlier =
      sameHash.find((other) => other.source === origin.source && other.managed === managed) ??
      sameHash.find((other) => !existsSync(other.path) || (!other.managed && stampOf(other.path) !== other.file_stamp))
    const id = earlier?.id ?? newId(origin.name, metadata, models)
    const path = managed ? join(home.models, `${id}.gguf`) : file
    if (managed) renameSync(file, path)

    // Delete the rows for this path's earlier contents, unless a run still needs them.
    for (const stale of models) {
      if (stale.path !== path || stale.id === id) continue
      if (listRunsUsing(db, stale.id).length + listDependants(db, 'model_id', stale.id).length === 0)
        deleteModel(db, stale.id)
    }
    const created_at = earlier?.created_at ?? new Date().toISOString()
    const saved = { ...earlier, ...origin, ...metadata, id, path, managed, file_stamp: stampOf(path)!, created_at }
    saveModel(db, saved)
    return saved
  })
  job.emit({ name: 'models.changed' })
  return model
}

/** Makes an unused id, such as `smollm2-135m-instruct-q4_k_m-3f9a1c`. An id is also a safe file name. */
function newId(name: string, { quant, sha256 }: { quant: string; sha256: string }, models: StoredModel[]): string {
  const words = name
    .toLowerCase()
    .slice(0, 60)
    .match(/[a-z0-9_]+/g) ?? ['model']
  const id = [...words.filter((word) => word !== quant), quant, sha256.slice(0, 6)].join('-')
  for (let copy = 1; ; copy++) {
    const candidate = copy === 1 ? id : `${id}-${copy}`
    if (!models.some((model) => model.id === candidate)) return candidate
  }
}
