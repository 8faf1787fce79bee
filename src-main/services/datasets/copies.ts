/** Whetstone's own copy of a dataset, so that the original can change or go. */
import { createReadStream, createWriteStream, existsSync, statSync } from 'node:fs'
import { mkdir, writeFile } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import type { Dataset } from '../../contract/dataset'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { sync, writeAtomically } from '../../formats/atomic'
import { sha256OfFile, sha256OfJson } from '../../formats/sha256'
import type { Context } from '../../runtime/context'
import { checkFreeSpace } from '../../runtime/disk'
import { sizedFiles } from './locate'

/** Marks the folder of a copy. Rows that were made in the app have no other file, so clean-up leaves those. */
export const HAS_ORIGINAL = '.has-original'

/** The same files, read in the same way, are the same dataset however often they are added. */
export async function keepCopy(
  { home }: Context,
  paths: string[],
  reading: Pick<Dataset, 'map' | 'sheet' | 'assistant'>,
  { signal, report }: CallContext<Progress>,
) {
  const files = await sizedFiles(paths)
  const bytes = files.reduce((total, file) => total + file.bytes, 0)
  const hashes: string[] = []
  let before = 0
  for (const file of files) {
    const onProgress = (done: number) =>
      report({ label: 'Keeping a copy', done: before + done, total: bytes, unit: 'bytes' })
    hashes.push(await sha256OfFile(file.path, { signal, onProgress }))
    before += file.bytes
  }
  const isOne = paths.length === 1 && statSync(paths[0]!).isFile()
  const sha256 = isOne ? hashes[0]! : sha256OfJson(hashes)
  // A copy keeps its name, which messages about its rows show.
  const name = basename(paths[0]!)
  const id = `data-${sha256OfJson([sha256, name, Object.entries(reading.map).sort(), reading.sheet, reading.assistant]).slice(0, 12)}`
  const path = join(home.datasets, `files-${sha256.slice(0, 12)}`, name)
  if (existsSync(path)) return { id, path, bytes, sha256 }

  checkFreeSpace(home.datasets, bytes, 'Keeping a copy of the data')
  const copy = (from: string, to: string) => pipeline(createReadStream(from), createWriteStream(to), { signal })
  await writeAtomically(path, async (temporary) => {
    if (isOne) return copy(paths[0]!, temporary)
    // Each has a numbered folder, which keeps their order and lets two share a name.
    for (const [index, file] of files.entries()) {
      const to = join(temporary, String(index + 1), basename(file.path))
      await mkdir(join(to, '..'), { recursive: true })
      await copy(file.path, to)
      await sync(to)
    }
  })
  if (![home.scratch, home.datasets].some((own) => paths[0]!.startsWith(own)))
    await writeFile(join(dirname(path), HAS_ORIGINAL), '')
  return { id, path, bytes, sha256 }
}
