/** Where an export or a forecast is written. Nothing is replaced unasked. */
import { existsSync, statSync } from 'node:fs'
import { join, resolve, sep } from 'node:path'
import { WhetstoneError } from '../contract/errors'
import { listModels } from '../store/models'
import type { Context } from './context'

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
    if (overwrite || !existsSync(candidate)) return candidate
  }
}

export function checkVacant({ db }: Context, path: string, overwrite: boolean): void {
  const identity = (file: string) => {
    const stats = statSync(file, { bigint: true, throwIfNoEntry: false })
    return stats && `${stats.dev}:${stats.ino}`
  }
  const existing = identity(path)
  if (!existing) return
  if (listModels(db).some((model) => existsSync(model.path) && identity(model.path) === existing)) {
    throw new WhetstoneError('in_use', `${path} is a model, which an export never replaces.`, 'Choose another name.')
  }
  if (!overwrite) {
    const hint = 'Choose another name, or pass --overwrite to replace it.'
    throw new WhetstoneError('already_exists', `${path} already exists.`, hint)
  }
}
