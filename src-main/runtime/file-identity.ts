/** Compares files by device and inode, which holds through symlinks, hard links and case-insensitive names. */
import { type BigIntStats, lstatSync, readdirSync, readlinkSync, realpathSync, statSync } from 'node:fs'
import { basename, dirname, join, resolve } from 'node:path'

/** The most symlinks that Linux follows for one path. */
const MAX_LINKS = 40

/** The result of a look at the file system, or undefined when the path is missing, unreadable or no path at all. */
function orAbsent<Result>(look: () => Result): Result | undefined {
  try {
    return look()
  } catch {
    return undefined
  }
}

export const statsOf = (path: string) => orAbsent(() => statSync(path, { bigint: true }))

/** Whether anything has this name, even a symlink that leads nowhere. */
export const isTaken = (path: string) => orAbsent(() => lstatSync(path)) !== undefined

export const identityIn = ({ dev, ino }: BigIntStats) => `${dev}:${ino}`

export function identityOf(path: string): string | undefined {
  const stats = statsOf(path)
  // Some network file systems give every file the inode 0.
  return stats && (stats.ino === 0n ? realpathSync.native(path) : identityIn(stats))
}

/** The path with the symlinks among its folders resolved. Neither it nor its folders need exist. */
function placeOf(path: string): string {
  const folder = dirname(path)
  if (folder === path) return path
  return join(orAbsent(() => realpathSync.native(folder)) ?? placeOf(folder), basename(path))
}

/** Where the name `path` is and, if it is a symlink, each place that it leads to. The last may not exist. */
export function placesOf(path: string): string[] {
  const places = [placeOf(resolve(path))]
  while (places.length <= MAX_LINKS) {
    const link = places.at(-1)!
    const target = orAbsent(() => readlinkSync(link))
    if (target === undefined) break
    places.push(placeOf(resolve(dirname(link), target)))
  }
  return places
}

/** Whether `place`, whose folders are not symlinks, is `folder` or lies under it. */
export function liesIn(place: string, folder: string): boolean {
  const wanted = identityOf(folder)
  for (let at = place; wanted; at = dirname(at)) {
    if (identityOf(at) === wanted) return true
    if (dirname(at) === at) break
  }
  return false
}

/**
 * The name by which a file is found at or under `roots`, or undefined. Symlinks are followed, and the folders `except`
 * are not entered.
 */
export function findByIdentity(identity: string, roots: string[], except: string[] = []): string | undefined {
  const entered = new Set(except.map(identityOf))
  const waiting = [...roots]
  for (const path of waiting) {
    const own = identityOf(path)
    if (own === identity) return path
    if (!own || entered.has(own) || !statsOf(path)?.isDirectory()) continue
    entered.add(own)
    for (const name of orAbsent(() => readdirSync(path)) ?? []) waiting.push(join(path, name))
  }
  return undefined
}
