/**
 * Pictures at http(s) addresses. Reading data never fetches one. It saves a list of those that the home lacks and asks
 * about it, and `fetchPictures` fetches a list that the person has agreed to.
 */
import { readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { z } from 'zod'
import type { Question } from '../../contract/dataset'
import { WhetstoneError } from '../../contract/errors'
import { Picture } from '../../contract/picture'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { writeAtomically } from '../../formats/atomic'
import { BadPicture, pictureFromBytes, pictureFromFile } from '../../formats/picture-file'
import { pathOfPicture, pictureFolder } from '../../formats/picture-folder'
import { RowProblem } from '../../formats/row-problem'
import { sha256OfText } from '../../formats/sha256'
import { limits } from '../limits'

const MAX_REDIRECTS = 5
const AT_ONCE = 4
/** An address that failed is a rejected row for this long, and is then asked about again. */
const FAILURE_MILLISECONDS = 3600 * 1000

const Outcome = z.union([z.object({ picture: Picture }), z.object({ problem: z.string(), at: z.number() })])
type Outcome = z.infer<typeof Outcome>

const folder = () => join(pictureFolder('files'), 'addresses')
const outcomePath = (address: string) => join(folder(), `${sha256OfText(address)}.json`)
const listPath = (list: string) => join(folder(), `${list}.txt`)

/** The address in its normal form. Throws a `BadPicture` for one that cannot be fetched. */
export function normalAddress(reference: string): string {
  const url = reference.length <= limits.addressCharacters && URL.canParse(reference) ? new URL(reference) : undefined
  if (!url || url.username || url.password)
    throw new BadPicture(
      url?.host ?? reference,
      'has an address that is not valid, or has a password in it',
      'Correct it.',
    )
  return url.href
}

/** The picture that was fetched from an address, or undefined if it has yet to be. Throws if fetching it failed. */
export async function fetchedPicture(address: string): Promise<Picture | undefined> {
  const outcome = await readFile(outcomePath(address), 'utf8')
    .then((text) => Outcome.parse(JSON.parse(text)))
    .catch(() => undefined)
  if (!outcome) return undefined
  if ('picture' in outcome) return pictureFromFile(pathOfPicture(outcome.picture), address).catch(() => undefined)
  if (Date.now() - outcome.at < FAILURE_MILLISECONDS) throw new RowProblem(outcome.problem)
  return undefined
}

const hostsOf = (addresses: string[]) => [...new Set(addresses.map((address) => new URL(address).host))]

/** Saves the list, and returns the question about it. `ignore` would leave the pictures out, if that can be done. */
export async function askToFetch(addresses: string[], column: string, ignore: string[] | undefined): Promise<Question> {
  const hosts = hostsOf(addresses)
  if (addresses.length > limits.addresses || hosts.length > limits.addressHosts) {
    const message = `The data has pictures at over ${limits.addresses.toLocaleString('en')} addresses, or on over ${limits.addressHosts} sites.`
    const hint = 'Download them yourself and give their paths, or leave their column out with `ignore`.'
    throw new WhetstoneError('limit_exceeded', message, hint)
  }
  const text = addresses.join('\n')
  const list = sha256OfText(text)
  await writeAtomically(listPath(list), (temporary) => writeFile(temporary, text))
  const pictures = addresses.length === 1 ? '1 picture is' : `${addresses.length.toLocaleString('en')} pictures are`
  return {
    column,
    may_be: 'picture',
    text: `${pictures} on the web, at ${hosts.join(', ')}. May Whetstone contact ${hosts.length === 1 ? 'that site' : 'those sites'} to fetch them?`,
    answers: [
      { label: 'Yes, fetch them once and keep them', reading: {}, fetch: list },
      ...(ignore ? [{ label: 'No, use the text alone', reading: { ignore } }] : []),
    ],
  }
}

async function bodyOf({ body, headers }: Response, address: string): Promise<Buffer> {
  const pieces: Uint8Array[] = []
  let bytes = 0
  for await (const piece of (body ?? []) as AsyncIterable<Uint8Array>) {
    if (Math.max((bytes += piece.length), Number(headers.get('content-length'))) > limits.fetchedBytes) {
      const reason = `is over the limit of ${limits.fetchedBytes / 1e6} MB for an address`
      throw new BadPicture(address, reason, 'Download it yourself, and give its path.')
    }
    pieces.push(piece)
  }
  return Buffer.concat(pieces)
}

/** A redirection is followed only to one of the `hosts`, which are those that the person saw. */
async function download(address: string, hosts: string[], signal: AbortSignal): Promise<Buffer> {
  let url = new URL(address)
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await fetch(url, { signal, redirect: 'manual' })
    if (response.ok) return bodyOf(response, address)
    await response.body?.cancel()
    const location = response.status < 400 && response.headers.get('location')
    if (!location) throw new BadPicture(address, `got the answer ${response.status}`, 'Check its address.')
    url = new URL(location, url)
    if (!/^https?:$/.test(url.protocol) || !hosts.includes(url.host)) {
      const reason = `has moved to ${url.host || url.protocol}, which you were not asked about`
      throw new BadPicture(address, reason, 'Put its new address in the data.')
    }
  }
  throw new BadPicture(address, 'is redirected too many times', 'Check its address.')
}

async function fetchPicture(address: string, hosts: string[], signal: AbortSignal): Promise<Picture> {
  const timeout = new AbortController()
  const timer = setTimeout(() => timeout.abort(), 1000 * limits.fetchSeconds)
  const bytes = await download(address, hosts, AbortSignal.any([signal, timeout.signal]))
    .catch((error: unknown) => {
      signal.throwIfAborted()
      if (error instanceof BadPicture) throw error
      const reason = timeout.signal.aborted
        ? `did not arrive in ${limits.fetchSeconds} seconds`
        : 'could not be fetched'
      throw new BadPicture(address, reason, 'Check its address and your connection, and try again in an hour.')
    })
    .finally(() => clearTimeout(timer))
  return pictureFromBytes(bytes, address)
}

/** Fetches the addresses of a list that `askToFetch` saved, apart from those that the home has by now. */
export async function fetchPictures({ list }: { list: string }, { signal, report }: CallContext<Progress>) {
  const text = await readFile(listPath(list), 'utf8').catch(() => '')
  if (sha256OfText(text) !== list)
    throw new WhetstoneError('not_found', 'The list of pictures to fetch is gone.', 'Read the data again.')
  const addresses = text.split('\n')
  const [hosts, waiting, problems] = [hostsOf(addresses), addresses.values(), new Map<string, BadPicture>()]
  const save = (address: string, outcome: Outcome) => writeFile(outcomePath(address), JSON.stringify(outcome))
  let done = 0
  async function work(): Promise<void> {
    for (const address of waiting) {
      try {
        if (!(await fetchedPicture(address).catch(() => undefined)))
          await save(address, { picture: await fetchPicture(address, hosts, signal) })
      } catch (error) {
        if (!(error instanceof BadPicture)) throw error
        problems.set(address, error)
      }
      report({ label: 'Fetching pictures', done: ++done, total: addresses.length, unit: 'pictures' })
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, work))

  for (const [address, { message }] of problems) await save(address, { problem: message, at: Date.now() })
  return { fetched: addresses.length - problems.size, failed: problems.size }
}
