/** The hub's token: in the system's keychain where there is one, and otherwise in a file that only its owner can read. */
import { existsSync, readFileSync } from 'node:fs'
import { rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { z } from 'zod'
import { WhetstoneError } from '../contract/errors'
import type { Preferences } from '../contract/preferences'
import { writeAtomically } from '../formats/atomic'
import type { Home } from '../runtime/home'

/** A home that has no such file never touches the keychain, which may ask for a password. */
const Kept = z.union([z.object({ account: z.string() }), z.object({ token: z.string() })])
const fileOf = (home: Home) => join(home.root, 'hub-token.json')
const fromEnvironment = () => process.env.HF_TOKEN?.trim() || undefined

function readKept(home: Home): z.infer<typeof Kept> | undefined {
  if (!existsSync(fileOf(home))) return undefined
  try {
    return Kept.parse(JSON.parse(readFileSync(fileOf(home), 'utf8')))
  } catch {
    // The parser's own message would quote the file.
    return undefined
  }
}

async function keychainEntry(account: string) {
  const { AsyncEntry } = await import('@napi-rs/keyring')
  // Linux's other store is emptied at each restart.
  return new AsyncEntry('Whetstone hub token', account, { linux: { store: 'secret-service' } })
}

/** fetch would quote a malformed header in its error. */
function checked(token: string, name: string): string {
  if (/^[\x21-\x7e]{1,1000}$/.test(token)) return token
  throw new WhetstoneError('bad_request', `${name} holds characters that no token has.`, 'Copy the token again.')
}

export function tokenPlace(home: Home): Preferences['token'] {
  if (fromEnvironment()) return 'environment'
  const kept = readKept(home)
  return kept ? ('token' in kept ? 'file' : 'keychain') : null
}

/** A locked keychain gives none, since most models need none. */
export async function readToken(home: Home): Promise<string | undefined> {
  const given = fromEnvironment()
  if (given) return checked(given, 'HF_TOKEN')
  const kept = readKept(home)
  if (!kept) return undefined
  const token =
    'token' in kept
      ? kept.token
      : await keychainEntry(kept.account)
          .then((entry) => entry.getPassword())
          .catch(() => null)
  return token ? checked(token, 'The stored token') : undefined
}

export async function keepToken(home: Home, typed: string): Promise<void> {
  const token = checked(typed.trim(), 'That')
  const kept = await keychainEntry(home.root)
    .then((entry) => entry.setPassword(token))
    .then(
      () => ({ account: home.root }),
      () => ({ token }),
    )
  await writeAtomically(fileOf(home), (temporary) => writeFile(temporary, JSON.stringify(kept), { mode: 0o600 }))
}

export async function forgetToken(home: Home): Promise<void> {
  const kept = readKept(home)
  try {
    if (kept && 'account' in kept) await (await keychainEntry(kept.account)).deleteCredential()
  } catch (cause) {
    throw new WhetstoneError(
      'access_denied',
      "The system's keychain could not be opened.",
      'Unlock it, and try again.',
      { cause },
    )
  }
  await rm(fileOf(home), { force: true })
}
