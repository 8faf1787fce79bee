import { readdir, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { ARRAY_EXTENSION, isArrayFile } from './open'

const LIMITS = { entries: 200_000, depth: 4 }

/** Lists the array files in and under a folder, in natural order (2 before 10). A path to a file is returned alone. */
export async function listArrayFiles(path: string): Promise<string[]> {
  if (!(await stat(path)).isDirectory()) return [path]
  const files: string[] = []
  let entries = 0
  async function walk(folder: string, depth: number): Promise<void> {
    for (const entry of await readdir(folder, { withFileTypes: true })) {
      if (++entries > LIMITS.entries || depth > LIMITS.depth) {
        const message = `${path} has over ${LIMITS.entries.toLocaleString('en')} files, or folders over ${LIMITS.depth} deep.`
        throw new WhetstoneError('limit_exceeded', message, 'Name the folder that holds the data itself.')
      }
      if (entry.name.startsWith('.')) continue
      if (entry.isDirectory()) await walk(join(folder, entry.name), depth + 1)
      // Some simulations write files with no extension, which are recognised by their first bytes.
      else if (/\.\w{1,8}$/.test(entry.name) ? ARRAY_EXTENSION.test(entry.name) : isArrayFile(join(folder, entry.name)))
        files.push(join(folder, entry.name))
    }
  }
  await walk(path, 0)
  return files.sort(new Intl.Collator('en', { numeric: true }).compare)
}

export async function holdsArrays(path: string): Promise<boolean> {
  return (
    ARRAY_EXTENSION.test(path) ||
    isArrayFile(path) ||
    (await listArrayFiles(path).catch(() => [])).some((file) => file !== path)
  )
}
