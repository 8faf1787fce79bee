import { statSync } from 'node:fs'
import { sha256OfFile } from '../formats/sha256'
import { identityOf } from './file-identity'

/** File hashes by identity. Chat verifies the weights before every reply, and hashing a whole model takes seconds. */
const knownHashes = new Map<string, { stamp: string; sha256: string }>()

/** The SHA-256 of a file, which is read again only after it has changed. Undefined when `path` is not a file. */
export async function hashOf(path: string): Promise<string | undefined> {
  const stats = statSync(path, { throwIfNoEntry: false })
  if (!stats?.isFile()) return undefined
  const [identity, stamp] = [identityOf(path) ?? path, `${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`]
  if (knownHashes.get(identity)?.stamp !== stamp) knownHashes.set(identity, { stamp, sha256: await sha256OfFile(path) })
  return knownHashes.get(identity)!.sha256
}
