/** The key that clients of the API must give. A home has one, in a file that only its owner can read. */
import { randomBytes } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { writeAtomically } from '../../formats/atomic'
import type { Home } from '../../runtime/home'

const SHORTEST_KEY = 16

export const keyFile = (home: Home) => join(home.root, 'api-key.txt')

const writeNewKey = (path: string, flag = 'w') =>
  writeFile(path, `sk-whetstone-${randomBytes(24).toString('hex')}\n`, { mode: 0o600, flag })

/** Reads the key afresh, so that replacing it in one host locks old clients out of all. */
export function readKey(home: Home): string {
  const key = readFileSync(keyFile(home), 'utf8').trim()
  if (key.length >= SHORTEST_KEY && /^[\x21-\x7e]+$/.test(key)) return key
  throw new WhetstoneError(
    'unreadable_file',
    `${keyFile(home)} does not hold a key of at least ${SHORTEST_KEY} ASCII characters with no spaces.`,
    'Correct the file, or delete it to get a new key.',
  )
}

/** Makes the key if the home has none yet, and returns it. */
export async function ensureKey(home: Home): Promise<string> {
  // The file is created exclusively, so that two hosts that start together agree on one key.
  await writeNewKey(keyFile(home), 'wx').catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EEXIST') throw error
  })
  return readKey(home)
}

export const replaceKey = (home: Home) => writeAtomically(keyFile(home), writeNewKey)
