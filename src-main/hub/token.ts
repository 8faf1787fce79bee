/** Stores the Hugging Face token in the system's keychain, or, without one, in a file that only its owner can read. */
import { existsSync, readFileSync } from 'node:fs'
import { rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { z } from 'zod'
import { WhetstoneError } from '../contract/errors'
import type { Preferences } from '../contract/preferences'
import { writeAtomically } from '../formats/atomic'
import type { Home } from '../runtime/home'

/**
 * The content of `hub-token.json`: the keychain account that holds the token, or the token itself. Without this file
 * the keychain is never opened, since opening it may prompt for a password.
 */
const StoredToken = z.union([z.object({ account: z.string() }), z.object({ token: z.string() })])
const tokenFile = (home: Home) => join(home.root, 'hub-token.json')
const fromEnvironment = () => process.env.HF_TOKEN?.trim() || undefined

function readStored(home: Home): z.infer<typeof StoredToken> | undefined {
  if (!existsSync(tokenFile(home))) return undefined
  try {
    return StoredToken.parse(JSON.parse(readFileSync(tokenFile(home), 'utf8')))
  } catch {
    // Drop the error, whose message could quote the token.
    return undefined
  }
}

async function keychainEntry(account: string) {
  const { AsyncEntry } = await import('@napi-rs/keyring')
  // Use the Secret Service on Linux, because the alternative, the kernel keyring, is emptied at each reboot.
  return new AsyncEntry('Whetstone hub token', account, { linux: { store: 'secret-service' } })
}

/** Rejects a token that is not valid in an HTTP header. Left to `fetch`, the error would quote the token. */
function validateToken(token: string, name: string): string {
  if (/^[\x21-\x7e]{1,1000}$/.test(token)) return token
  throw new WhetstoneError('bad_request', `${name} holds characters that no token has.`, 'Copy the token again.')
}

export function tokenSource(home: Home): Preferences['token'] {
  if (fromEnvironment()) return 'environment'
  const stored = readStored(home)
  return stored ? ('token' in stored ? 'file' : 'keychain') : null
}

/** Returns HF_TOKEN, or else the stored token. A locked keychain counts as no token, since most models need none. */
export async function readToken(home: Home): Promise<string | undefined> {
  const given = fromEnvironment()
  if (given) return validateToken(given, 'HF_TOKEN')
  const stored = readStored(home)
  if (!stored) return undefined
  const token =
    'token' in stored
      ? stored.token
      : await keychainEntry(stored.account)
          .then((entry) => entry.getPassword())
          .catch(() => null)
  return token ? validateToken(token, 'The stored token') : undefined
}

export async function saveToken(home: Home, typed: string): Promise<void> {
  const token = validateToken(typed.trim(), 'That')
  const stored = await keychainEntry(home.root)
    .then((entry) => entry.setPassword(token))
    .then(
      () => ({ account: home.root }),
      () => ({ token }),
    )
  await writeAtomically(tokenFile(home), (temporary) => writeFile(temporary, JSON.stringify(stored), { mode: 0o600 }))
}

export async function deleteToken(home: Home): Promise<void> {
  const stored = readStored(home)
  try {
    if (stored && 'account' in stored) await (await keychainEntry(stored.account)).deleteCredential()
  } catch (cause) {
    throw new WhetstoneError(
      'access_denied',
      "The system's keychain could not be opened.",
      'Unlock it, and try again.',
      { cause },
    )
  }
  await rm(tokenFile(home), { force: true })
}
