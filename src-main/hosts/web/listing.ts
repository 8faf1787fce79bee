import { readdir, stat } from 'node:fs/promises'
import { homedir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import type { Listing } from '../../contract/hosts'

const MAX_ENTRIES = 2000
const byName = new Intl.Collator('en', { numeric: true }).compare

/** Lists a folder on the server for the file picker. Hidden files are left out, but their paths can be typed. */
export async function listFolder(typed = '.'): Promise<Listing> {
  const named = resolve(typed.replace(/^~(?=$|[/\\])/, () => homedir()))
  const file = (await stat(named)).isDirectory() ? null : named
  const path = file ? dirname(file) : named
  const names = (await readdir(path)).filter((name) => !name.startsWith('.')).sort(byName)

  const entries: Listing['entries'] = []
  for (const name of names.slice(0, MAX_ENTRIES)) {
    // `stat` follows symlinks, which the Hugging Face cache is made of. Broken links are left out.
    const status = await stat(join(path, name)).catch(() => null)
    if (status?.isDirectory()) entries.push({ name, path: join(path, name), bytes: null })
    else if (status?.isFile()) entries.push({ name, path: join(path, name), bytes: status.size })
  }
  entries.sort((a, b) => Number(a.bytes !== null) - Number(b.bytes !== null))

  const parent = dirname(path) === path ? null : dirname(path)
  return { path, parent, entries, omitted: Math.max(0, names.length - MAX_ENTRIES), file }
}
