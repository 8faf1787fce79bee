/** Copies a dataset into the home, so that the original can be changed or deleted. */
import { createReadStream, createWriteStream, existsSync, statSync } from 'node:fs'
import { mkdir, rm, writeFile } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import type { Dataset, Layout } from '../../contract/dataset'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { PictureFile } from '../../contract/workers/reader'
import { listByClass } from '../../datasets/files/class-folders'
import { saveNotes, storedPicture, subfolderOf } from '../../datasets/files/stored-folder'
import { sync, writeAtomically } from '../../formats/atomic'
import { sha256OfFile, sha256OfJson } from '../../formats/sha256'
import type { Context } from '../../runtime/context'
import { checkFreeSpace } from '../../runtime/disk'
import { listFilesWithSizes } from './locate'

/**
 * A marker file in the folder of a copy whose original is outside the home. Clean-up spares folders without it, since
 * rows that were made in the app exist nowhere else.
 */
export const HAS_ORIGINAL = '.has-original'

/** Lists what to copy: each data file, the pictures that it names, and the pictures of a folder. `to` is in the copy. */
async function planCopy(paths: string[], pictures: PictureFile[], onNote: (note: string) => void) {
  const planned: { path: string; bytes: number; to: string; isPicture?: true }[] = []
  for (const [index, { path, bytes, isFolder }] of (await listFilesWithSizes(paths, onNote)).entries()) {
    const [folder, to] = [subfolderOf(index), join(subfolderOf(index), basename(path))]
    if (!isFolder) planned.push({ path, bytes, to })
    for (const { file, bytes } of isFolder ? await listByClass(path, { onNote }) : [])
      if (existsSync(join(path, file)))
        planned.push({ path: join(path, file), bytes, to: join(to, file), isPicture: true })
    for (const { reference, path: file } of isFolder ? [] : pictures.filter(({ sheet }) => sheet === path))
      planned.push({ path: file, bytes: statSync(file).size, to: storedPicture(folder, reference), isPicture: true })
  }
  return planned
}

/**
 * Copies the files into the home, unless they are already there. The id depends only on their content, their name and
 * the options for reading them, so adding the same data twice gives the same dataset.
 */
export async function copyIntoHome(
  { home }: Context,
  paths: string[],
  { map, sheet, assistant, ...layout }: Layout & Pick<Dataset, 'map'>,
  { signal, report }: CallContext<Progress>,
  pictures: PictureFile[] = [],
) {
  const notes: string[] = []
  const files = await planCopy(paths, pictures, (note) => notes.push(note))
  const bytes = files.reduce((total, file) => total + file.bytes, 0)
  const hashes: string[] = []
  let before = 0
  for (const file of files) {
    const onProgress = (done: number) =>
      report({ label: 'Keeping a copy', done: before + done, total: bytes, unit: 'bytes' })
    hashes.push(await sha256OfFile(file.path, { signal, onProgress }))
    // A picture's place gives it its class or its row.
    if (file.isPicture) hashes.push(file.to)
    before += file.bytes
  }
  const isSingleFile = paths.length === 1 && files.length === 1 && statSync(paths[0]!).isFile()
  const sha256 = isSingleFile ? hashes[0]! : sha256OfJson(hashes)
  // The copy keeps the original's name, because messages about its rows show that name.
  const name = basename(paths[0]!)
  const entriesOf = (options: object) =>
    Object.entries(options)
      .filter(([, value]) => value !== undefined)
      .sort()
  const id = `data-${sha256OfJson([sha256, name, entriesOf(map), sheet, assistant, ...entriesOf(layout)]).slice(0, 12)}`
  const folder = join(home.datasets, `files-${sha256.slice(0, 12)}`)
  const path = join(folder, name)
  // Equal rows share a folder whatever their names. If any of them was made in the app, clean-up must spare it.
  const isOnlyCopy = paths[0]!.startsWith(home.scratch)
  if (isOnlyCopy) await rm(join(folder, HAS_ORIGINAL), { force: true })
  if (existsSync(path)) return { id, path, bytes, sha256 }

  const canFetchAgain = !existsSync(folder) && !isOnlyCopy && !paths[0]!.startsWith(home.datasets)
  checkFreeSpace(home.datasets, bytes, 'Keeping a copy of the data')
  const copy = (from: string, to: string) => pipeline(createReadStream(from), createWriteStream(to), { signal })
  await writeAtomically(path, async (temporary) => {
    if (isSingleFile) return copy(paths[0]!, temporary)
    for (const file of files) {
      const to = join(temporary, file.to)
      await mkdir(dirname(to), { recursive: true })
      await copy(file.path, to)
      await sync(to)
    }
    await saveNotes(temporary, notes)
  })
  if (canFetchAgain) await writeFile(join(folder, HAS_ORIGINAL), '')
  return { id, path, bytes, sha256 }
}
