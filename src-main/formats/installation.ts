import { existsSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'

function findRoot(folder: string): string {
  if (existsSync(join(folder, 'package.json')) || dirname(folder) === folder) return folder
  return findRoot(dirname(folder))
}

const root = findRoot(dirname(fileURLToPath(import.meta.url)))

/** The path of something that ships with Whetstone, such as `resources/…` or `out/…`, from source or from a bundle. */
export function installedPath(...segments: string[]): string {
  return join(root, ...segments)
}

/**
 * Maps a stored path to a shipped resource onto this installation, if the stored one no longer exists. An AppImage is
 * mounted in a new place at each start, so such paths go stale.
 */
export function relocateShippedPath(path: string): string {
  const shipped = /[/\\]resources[/\\]app[/\\](resources[/\\].+)$/i.exec(path)?.[1]
  return shipped && !existsSync(path) && existsSync(installedPath(shipped)) ? installedPath(shipped) : path
}

export function version(): string {
  return (JSON.parse(readFileSync(installedPath('package.json'), 'utf8')) as { version: string }).version
}
