/**
 * The HTTP client for the Hugging Face hub. It handles the token, redirects and stalls, and gives each failure a
 * readable error.
 */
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
  /** Omitted for a model repository. */
  type?: 'dataset'
}

const TreeEntry = z.object({
  type: z.string(),
  path: z.string(),
  size: z.int().min(0).default(0),
  oid: z.string().optional(),
  lfs: z.object({ oid: z.string() }).nullish(),
})

export interface HubFile {
  /** The path within the repository. It comes from the server, so never join it to a local path unchecked. */
  path: string
  bytes: number
  /** The SHA-256 of a Git LFS file, or the Git blob SHA-1 of a small file. */
  hash: string
}

/** A failure that is worth retrying. */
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

/** A client for one repository, on huggingface.co or the mirror that `HF_ENDPOINT` names. */
export class HubClient {
  private readonly endpoint = hubEndpoint()
  private readonly root = `${this.endpoint.origin}${this.endpoint.pathname.replace(/\/+$/, '')}`
  readonly #token: string | undefined

  constructor(
    private readonly repository: Repository,
    readonly signal: AbortSignal,
    token: string | undefined,
    /** `stallMs` is how long the server may send nothing. `retryMs` is the base delay between retries. */
    readonly timing = { stallMs: 30_000, retryMs: 1000 },
  ) {
    this.#token = token
  }

  private get page(): string {
    const { type, name } = this.repository
    return `${this.root}/${type ? 'datasets/' : ''}${name}`
  }

  async list(): Promise<HubFile[]> {
    // Imported lazily, since most commands never need it.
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
        const { type, path, size, oid, lfs } = TreeEntry.parse(item)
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

  /**
   * Fetches JSON from `/api/<path>`. Returns undefined when the hub refuses the request or does not answer in JSON, and
   * throws on a network failure.
   */
  async getJson(path: string): Promise<unknown> {
    try {
      const { body } = await this.request(new URL(`${this.root}/api/${path}`), this.repository.name)
      return JSON.parse((await collect(body, MAX_PAGE_BYTES)).toString())
    } catch (error) {
      if (error instanceof SyntaxError || (error instanceof WhetstoneError && error.code !== 'network'))
        return undefined
      throw error
    }
  }

  /**
   * Starts downloading a file. `range` is an HTTP byte range such as "100-" or "0-99", which a server may ignore. The
   * caller must iterate the body, which releases the connection.
   */
  open(file: HubFile, range?: string): Promise<Reply> {
    const { name, revision } = this.repository
    const inside = [revision, ...file.path.split('/')].map(encodeURIComponent).join('/')
    return this.request(new URL(`${this.page}/resolve/${inside}`), `${name}/${file.path}`, range)
  }

  async readStart(file: HubFile, bytes: number): Promise<Uint8Array> {
    const start = await collect((await this.open(file, `0-${bytes - 1}`)).body, bytes)
    if (start.length < bytes) throw connectionLost(file.path)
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
          const { done, value } = await wait(reader.read(), () => connectionLost(subject))
          if (done) return
          yield value
        }
      } finally {
        controller.abort()
      }
    }

    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      // Ranges are offsets into the uncompressed file, so ask for no content encoding.
      const headers = new Headers({ 'user-agent': 'whetstone', 'accept-encoding': 'identity' })
      if (range) headers.set('range', `bytes=${range}`)
      // Large files are served from another host, which must not see the token.
      if (this.#token && url.origin === this.endpoint.origin) headers.set('authorization', `Bearer ${this.#token}`)
      const pending = fetch(url, { headers, signal, redirect: 'manual' })
      const response = await wait(pending, (cause) => unreachable(url.host, cause))
      if (response.ok) return { status: response.status, headers: response.headers, body: read(response.body) }

      await response.body?.cancel().catch(() => {})
      const location = response.status < 400 ? response.headers.get('location') : null
      if (!location || !URL.canParse(location, url.href)) throw this.httpError(response, url, subject)
      const next = new URL(location, url)
      if (next.protocol !== 'https:' && next.protocol !== url.protocol) break
      url = next
    }
    const message = `${url.host} redirects the request for ${subject} in circles, or to an insecure address.`
    throw new WhetstoneError('network', message, 'Check HF_ENDPOINT and any proxy.')
  }

  private httpError({ status, headers }: Response, url: URL, subject: string): WhetstoneError {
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
      // The hub does not tell an unauthorised caller whether the repository is missing, private or gated.
      const message = `The hub refused ${subject} (HTTP ${status}): it does not exist, or is private or gated.`
      return new WhetstoneError('access_denied', message, `Check the spelling. If it is right, ${token}.`)
    }
    const message = `${url.host} answered the request for ${subject} with HTTP ${status}.`
    if (status === 429)
      return new WhetstoneError('network', message, 'That is a rate limit. Wait, or add a token in Settings.')
    return new TransientError('network', message, 'Try again later. The download resumes where it stopped.')
  }
}

/** Reads the first `limit` bytes of a body, or all of it if it is shorter. */
async function collect(body: AsyncIterable<Uint8Array>, limit: number) {
  const chunks = []
  let bytes = 0
  for await (const chunk of body) {
    chunks.push(chunk)
    if ((bytes += chunk.length) >= limit) break
  }
  return Buffer.concat(chunks, Math.min(bytes, limit))
}

const RESUME_HINT = 'Check the connection and try again. The download resumes where it stopped.'

export function connectionLost(subject: string): WhetstoneError {
  return new TransientError('network', `The connection broke during the download of ${subject}.`, RESUME_HINT)
}

function stalled(host: string, subject: string): WhetstoneError {
  return new TransientError('network', `The download of ${subject} stalled: ${host} stopped answering.`, RESUME_HINT)
}

function unreachable(host: string, error: unknown): WhetstoneError {
  const code = (error as { cause?: { code?: unknown } }).cause?.code
  const detail = typeof code === 'string' ? ` (${code})` : ''
  const hint = /CERT|SIGNATURE/.test(detail)
    ? 'If this network inspects traffic, set NODE_EXTRA_CA_CERTS to its certificate.'
    : 'Check the network connection and HF_ENDPOINT, or use a file on this computer.'
  return new TransientError('network', `Whetstone could not reach ${host}${detail}.`, hint)
}
