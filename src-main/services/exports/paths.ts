/** Where an export or a forecast is written. Nothing is replaced unasked. */
import { existsSync, statSync } from 'node:fs'
import { dirname, join, resolve, sep } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import type { Run } from '../../contract/run'
import { listModels } from '../../store/models'
import type { Context } from '../context'

/** What an export of one step of a run is called. */
export function stemOf({ run, name, checkpoint, status }: Run, step: number | null): string {
  const at = step === checkpoint && status === 'finished' ? '' : `-step-${step}`
  return `${name.replace(/[^\p{L}\p{N}]+/gu, '-').slice(0, 40)}-${run}${at}`.replace(/^-+/, '')
}

/** The model card of a file lies beside it. */
export const cardBeside = (path: string) => `${path}.md`

/** `out` is a file, or a folder to put one in. In a folder, the name is one that is not taken. */
export function choosePath(
  { home }: Context,
  stem: string,
  extension: string,
  out: string | undefined,
  overwrite: boolean,
): string {
  const path = resolve(out ?? home.exports)
  const isFolder = out?.endsWith('/') || out?.endsWith(sep) || statSync(path, { throwIfNoEntry: false })?.isDirectory()
  if (!isFolder) return path
  for (let copy = 1; ; copy++) {
    const candidate = join(path, `${stem}${copy === 1 ? '' : `-${copy}`}${extension}`)
    if (overwrite || ![candidate, cardBeside(candidate)].some(existsSync)) return candidate
  }
}

export function checkVacant({ db }: Context, path: string, overwrite: boolean): void {
  const identity = (file: string) => {
    const stats = statSync(file, { bigint: true, throwIfNoEntry: false })
    return stats && `${stats.dev}:${stats.ino}`
  }
  const existing = identity(path)
  if (!existing) return
  if (
    listModels(db).some(
      (model) =>
        existsSync(model.path) && [model.path, dirname(model.path)].some((place) => identity(place) === existing),
    )
  ) {
    throw new WhetstoneError(
      'in_use',
      `${path} is or holds a model, which an export never replaces.`,
      'Choose another name.',
    )
  }
  if (!overwrite) {
    const hint = 'Choose another name, or pass --overwrite to replace it.'
    throw new WhetstoneError('already_exists', `${path} already exists.`, hint)
  }
}
