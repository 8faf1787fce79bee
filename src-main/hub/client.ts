/** Requests to the Hugging Face hub: the token, redirects, stalls, and plain words for each way that they fail. */
import { z } from 'zod'
import { WhetstoneError } from '../contract/errors'

const MAX_REDIRECTS = 10
const MAX_FILES = 20_000
const MAX_PAGES = 100
const MAX_PAGE_BYTES = 2 ** 24

export interface Repository {
  /** `organisation/name` */
  name: string
  revision: string
  /** A model, unless this says otherwise. */
  type?: 'dataset'
}

const Listed = z.object({
  type: z.string(),
  path: z.string(),
  size: z.int().min(0).default(0),
  oid: z.string().optional(),
  lfs: z.object({ oid: z.string() }).nullish(),
})

export interface HubFile {
  /** Inside the repository. It comes from the server, so it must never be joined to a local path unchecked. */
  path: string
  bytes: number
  /** Large files have a SHA-256. Small ones have the SHA-1 that Git gives them. */
  hash: string
}

/** A failure that may pass if the request is made again. */
export class TransientError extends WhetstoneError {}

export interface Reply {
  status: number
  headers: Headers
  body: AsyncIterable<Uint8Array>
}

export function hubEndpoint(): URL {
  const address = process.env.HF_ENDPOINT?.trim() || 'https://huggingface.co'
  const url = URL.canParse(address) ? new URL(address) : undefined
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url
  // The value is not shown, since it may hold a password.
  const message = 'HF_ENDPOINT is not a plain http or https address.'
  throw new WhetstoneError('bad_request', message, 'Set it to one like https://huggingface.co, or unset it.')
}

/** One repository on the hub that `HF_ENDPOINT` names. */
export class HubClient {
  private readonly endpoint = hubEndpoint()
  private readonly root = `${this.endpoint.origin}${this.endpoint.pathname.replace(/\/+$/, '')}`
  readonly #token: string | undefined

  constructor(
    private readonly repository: Repository,
    readonly signal: AbortSignal,
    token: string | undefined,
    /** How long the server may say nothing, and how long to wait before trying again. */
    readonly timing = { stallMs: 30_000, retryMs: 1000 },
  ) {
    this.#token = token
  }

  private get page(): string {
    const { type, name } = this.repository
    return `${this.root}/${type ? 'datasets/' : ''}${name}`
  }

  async list(): Promise<HubFile[]> {
    // Loaded late, since most commands never need it.
    const { listFiles } = await import('@huggingface/hub')
    const { name, revision } = this.repository
    const tooMany = new WhetstoneError('limit_exceeded', `${name} has too many files.`, 'Add a local copy instead.')
    let pages = 0
    const fetchPage = async (url: unknown) => {
      if (++pages > MAX_PAGES) throw tooMany
      const { headers, body } = await this.request(new URL(String(url)), name)
      return new Response(await collect(body, MAX_PAGE_BYTES), { headers })
    }
    const files: HubFile[] = []
    try {
      const repo = { type: this.repository.type ?? 'model', name } as const
      for await (const item of listFiles({ repo, revision, recursive: true, hubUrl: this.root, fetch: fetchPage })) {
        const { type, path, size, oid, lfs } = Listed.parse(item)
        if (type === 'file') files.push({ path, bytes: size, hash: lfs?.oid ?? oid ?? '' })
        if (files.length > MAX_FILES) throw tooMany
      }
    } catch (error) {
      this.signal.throwIfAborted()
      if (error instanceof WhetstoneError) throw error
      const message = `${this.endpoint.host} did not answer with a list of files.`
      throw new WhetstoneError('network', message, 'If this network has a sign-in page, sign in. Check HF_ENDPOINT.')
    }
    return files
  }

  /** The answer to a question of the hub's API. Undefined when it refuses, or does not answer in JSON. */
  async ask(question: string): Promise<unknown> {
    try {
      const { body } = await this.request(new URL(`${this.root}/api/${question}`), this.repository.name)
      return JSON.parse((await collect(body, MAX_PAGE_BYTES)).toString())
    } catch (error) {
      if (error instanceof SyntaxError || (error instanceof WhetstoneError && error.code !== 'network'))
        return undefined
      throw error
    }
  }

  /** `range` is as in HTTP: "100-" or "0-99". A server is free to ignore it. The body must be iterated. */
  open(file: HubFile, range?: string): Promise<Reply> {
    const { name, revision } = this.repository
    const inside = [revision, ...file.path.split('/')].map(encodeURIComponent).join('/')
    return this.request(new URL(`${this.page}/resolve/${inside}`), `${name}/${file.path}`, range)
  }

  async readStart(file: HubFile, bytes: number): Promise<Uint8Array> {
    const start = await collect((await this.open(file, `0-${bytes - 1}`)).body, bytes)
    if (start.length < bytes) throw brokenOff(file.path)
    return start
  }

  private async request(url: URL, subject: string, range?: string): Promise<Reply> {
    const controller = new AbortController()
    const signal = AbortSignal.any([this.signal, controller.signal])
    // Only time spent waiting for the server counts as a stall, not time spent writing to a slow disk.
    const wait = async <Value>(pending: Promise<Value>, failure: (cause: unknown) => Error): Promise<Value> => {
      const timer = setTimeout(() => controller.abort(), this.timing.stallMs)
      try {
        return await pending
      } catch (error) {
        this.signal.throwIfAborted()
        throw controller.signal.aborted ? stalled(url.host, subject) : failure(error)
      } finally {
        clearTimeout(timer)
      }
    }
    async function* read(stream: ReadableStream<Uint8Array> | null) {
      const reader = stream?.getReader()
      try {
        while (reader) {
          const { done, value } = await wait(reader.read(), () => brokenOff(subject))
          if (done) return
          yield value
        }
      } finally {
        controller.abort()
      }
    }

    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      // A range counts bytes of the file, so it must not arrive compressed.
      const headers = new Headers({ 'user-agent': 'whetstone', 'accept-encoding': 'identity' })
      if (range) headers.set('range', `bytes=${range}`)
      // Large files are served from another host, which must not see the token.
      if (this.#token && url.origin === this.endpoint.origin) headers.set('authorization', `Bearer ${this.#token}`)
      const pending = fetch(url, { headers, signal, redirect: 'manual' })
      const response = await wait(pending, (cause) => unreachable(url.host, cause))
      if (response.ok) return { status: response.status, headers: response.headers, body: read(response.body) }

      await response.body?.cancel().catch(() => {})
      const location = response.status < 400 ? response.headers.get('location') : null
      if (!location || !URL.canParse(location, url.href)) throw this.refusal(response, url, subject)
      const next = new URL(location, url)
      if (next.protocol !== 'https:' && next.protocol !== url.protocol) break
      url = next
    }
    const message = `${url.host} redirects the request for ${subject} in circles, or to an insecure address.`
    throw new WhetstoneError('network', message, 'Check HF_ENDPOINT and any proxy.')
  }

  private refusal({ status, headers }: Response, url: URL, subject: string): WhetstoneError {
    const { name, revision } = this.repository
    const reason = headers.get('x-error-code')
    if (reason === 'RevisionNotFound') {
      return new WhetstoneError('not_found', `${name} has no revision "${revision}".`, 'Check the name of the branch.')
    }
    if (status === 404) {
      const hint = 'Check the spelling. A private repository needs a token, and a local path must exist.'
      return new WhetstoneError('not_found', `The hub has no ${subject}.`, hint)
    }
    if ((status === 401 || status === 403) && url.origin === this.endpoint.origin) {
      const token = this.#token
        ? 'check that the token in HF_TOKEN or in Settings is valid and may read it'
        : 'set HF_TOKEN to an access token, or add one in Settings'
      if (reason === 'GatedRepo') {
        const hint = `Accept its terms at ${this.page}, and ${token}.`
        return new WhetstoneError('access_denied', `${name} is gated: its owner decides who may download it.`, hint)
      }
      // To a stranger the hub does not say which.
      const message = `The hub refused ${subject} (HTTP ${status}): it does not exist, or is private or gated.`
      return new WhetstoneError('access_denied', message, `Check the spelling. If it is right, ${token}.`)
    }
    const message = `${url.host} answered the request for ${subject} with HTTP ${status}.`
    if (status === 429)
      return new WhetstoneError('network', message, 'That is a rate limit. Wait, or add a token in Settings.')
    return new TransientError('network', message, 'Try again later. The download resumes where it stopped.')
  }
}

/** At most `limit` bytes of a body. */
async function collect(body: AsyncIterable<Uint8Array>, limit: number) {
  const pieces = []
  let bytes = 0
  for await (const piece of body) {
    pieces.push(piece)
    if ((bytes += piece.length) >= limit) break
  }
  return Buffer.concat(pieces, Math.min(bytes, limit))
}

const RESUME = 'Check the connection and try again. The download resumes where it stopped.'

export function brokenOff(subject: string): WhetstoneError {
  return new TransientError('network', `The connection broke during the download of ${subject}.`, RESUME)
}

function stalled(host: string, subject: string): WhetstoneError {
  return new TransientError('network', `The download of ${subject} stalled: ${host} stopped answering.`, RESUME)
}

function unreachable(host: string, error: unknown): WhetstoneError {
  const code = (error as { cause?: { code?: unknown } }).cause?.code
  const detail = typeof code === 'string' ? ` (${code})` : ''
  const hint = /CERT|SIGNATURE/.test(detail)
    ? 'If this network inspects traffic, set NODE_EXTRA_CA_CERTS to its certificate.'
    : 'Check the network connection and HF_ENDPOINT, or use a file on this computer.'
  return new TransientError('network', `Whetstone could not reach ${host}${detail}.`, hint)
}
