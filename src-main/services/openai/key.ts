/** The key that clients of the API must give. A home has one, in a file that only its owner can read. */
import { randomBytes } from 'node:crypto'
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { writeAtomically } from '../../formats/atomic'
import type { Home } from '../../runtime/home'

const SHORTEST_KEY = 16

export const keyFile = (home: Home) => join(home.root, 'api-key.txt')

const newKey = () => `sk-whetstone-${randomBytes(24).toString('hex')}\n`

/** Makes the key if there is none. It is read afresh each time, so that replacing it in one host affects them all. */
export function currentKey(home: Home): string {
  const path = keyFile(home)
  try {
    // The file is created exclusively, so that two hosts that start together agree on one key.
    if (!existsSync(path)) writeFileSync(path, newKey(), { mode: 0o600, flag: 'wx' })
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error
  }
  const key = readFileSync(path, 'utf8').trim()
  if (key.length >= SHORTEST_KEY && /^[\x21-\x7e]+$/.test(key)) return key
  throw new WhetstoneError(
    'unreadable_file',
    `${path} does not hold a key of at least ${SHORTEST_KEY} ASCII characters with no spaces.`,
    'Correct the file, or delete it to get a new key.',
  )
}

export const replaceKey = (home: Home) =>
  writeAtomically(keyFile(home), (temporary) => writeFile(temporary, newKey(), { mode: 0o600 }))
