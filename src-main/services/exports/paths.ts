/** Chooses and checks the destination of an export or a forecast. Nothing is replaced unless the user asks. */
import { closeSync, existsSync, openSync, readdirSync, readFileSync, readSync, statSync } from 'node:fs'
import { basename, join, resolve, sep } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import type { Run } from '../../contract/run'
import { PEFT_FILES } from '../../models/adapters/peft'
import type { Context } from '../../runtime/context'
import { isTaken } from '../../runtime/file-identity'
import { CARD_MARK } from './card'
import { MMPROJ_FILE, mmprojBesideExport } from './mmproj'
import { MODELFILE, OLLAMA_MODEL } from './ollama'
import { PEFT_TEMPLATE, templateBeside } from './template'

const EXPORTED_FILES = [...PEFT_FILES, MODELFILE, OLLAMA_MODEL, PEFT_TEMPLATE, MMPROJ_FILE]

/** The file name of an export, without its extension. It includes the step, except for a finished run's default one. */
export function stemOf({ run, name, checkpoint, status }: Run, step: number | null): string {
  const at = step === checkpoint && status === 'finished' ? '' : `-step-${step}`
  return `${name.replace(/[^\p{L}\p{N}]+/gu, '-').slice(0, 40)}-${run}${at}`.replace(/^-+/, '')
}

/** The path of the model card of an export that is a single file. */
export const cardBeside = (path: string) => `${path}.md`

/** The path of the model card of an export that is a folder. */
export const cardInside = (folder: string) => join(folder, 'README.md')

function isCard(file: string): boolean {
  const stats = existsSync(file) && statSync(file)
  return stats && stats.isFile() && stats.size < 2 ** 20 && readFileSync(file, 'utf8').includes(CARD_MARK)
}

function isExportedMmproj(file: string): boolean {
  if (!basename(file).startsWith('mmproj-') || !statSync(file, { throwIfNoEntry: false })?.isFile()) return false
  const [descriptor, start] = [openSync(file, 'r'), Buffer.alloc(256)]
  try {
    readSync(descriptor, start)
    return start.includes(CARD_MARK)
  } finally {
    closeSync(descriptor)
  }
}

const holdsModel = (folder: string) => [PEFT_FILES[0], MODELFILE].some((name) => existsSync(join(folder, name)))

/**
 * Returns the destination. `out` is a file, an earlier export's folder, or a folder to put the export in. In the last
 * case the name is `stem` and `extension`, with a number added if it is taken and `overwrite` is not set.
 */
export function choosePath(
  { home }: Context,
  stem: string,
  extension: string,
  out: string | undefined,
  overwrite: boolean,
): string {
  const path = resolve(out ?? home.exports)
  const isFolder = out?.endsWith('/') || out?.endsWith(sep) || statSync(path, { throwIfNoEntry: false })?.isDirectory()
  if (!isFolder || (!extension.startsWith('.') && holdsModel(path))) return path
  for (let copy = 1; ; copy++) {
    const candidate = join(path, `${stem}${copy === 1 ? '' : `-${copy}`}${extension}`)
    const beside = [cardBeside, templateBeside, mmprojBesideExport].map((pathOf) => pathOf(candidate))
    if (overwrite || ![candidate, ...beside].some(isTaken)) return candidate
  }
}

/**
 * Throws when `path` is or contains a file that is no part of an export. Permission to overwrite an export does not
 * extend to the user's own files in its folder, or at the path of its card.
 */
export function checkNoUserFiles(path: string): void {
  const stats = statSync(path, { throwIfNoEntry: false })
  // The user may have a Modelfile or an adapter of their own, so these names count as ours only next to our card.
  const ours = ['.DS_Store', ...(isCard(cardInside(path)) ? EXPORTED_FILES : [])]
  const files = stats?.isDirectory()
    ? readdirSync(path).flatMap((name) => (ours.includes(name) ? [] : join(path, name)))
    : stats
      ? [path]
      : []
  const own = files.find((file) => !isCard(file) && !(file === path && isExportedMmproj(file)))
  if (own)
    throw new WhetstoneError(
      'already_exists',
      `${own} is in the way, and is no part of an export.`,
      'Move it, or choose another name.',
    )
}
