/** The temporary folders that hold what a person dropped, until the services have read it or kept a copy. */
import { mkdir, mkdtemp, readdir, rm, stat } from 'node:fs/promises'
import { join } from 'node:path'

/** An upload older than this was left by a killed host, or has long since been copied or abandoned. */
const MAX_AGE_MS = 24 * 60 * 60 * 1000

export const removeUpload = (folder: string) => rm(folder, { recursive: true, force: true, maxRetries: 3 })

/** Deletes old uploads. Other hosts may share the folder, so age is the only sign that one is abandoned. */
export async function removeStaleUploads(root: string): Promise<void> {
  for (const name of await readdir(root).catch(() => [])) {
    if (!name.startsWith('upload-')) continue
    const folder = join(root, name)
    const status = await stat(folder).catch(() => null)
    if (status && Date.now() - status.mtimeMs > MAX_AGE_MS) await removeUpload(folder)
  }
}

export async function newUploadFolder(root: string): Promise<string> {
  await removeStaleUploads(root)
  await mkdir(root, { recursive: true })
  return mkdtemp(join(root, 'upload-'))
}
