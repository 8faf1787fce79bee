/** A stand-in for the Hugging Face hub on this machine. As on the real one, large files come from a second host. */
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { readdirSync, readFileSync } from 'node:fs'
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'

const PAGE_SIZE = 4
const LARGE_FILE = /\.(safetensors|gguf)$/

export type Files = Record<string, Uint8Array>

export interface Seen {
  host: 'hub' | 'storage'
  /** The file asked for. A listing has none. */
  file: string | undefined
  range: string | undefined
  authorization: string | undefined
}

export function filesOf(folder: string): Files {
  return Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name))]))
}

function describe(path: string, data: Uint8Array) {
  const oid = createHash('sha1').update(`blob ${data.length}\0`).update(data).digest('hex')
  const lfs = { oid: createHash('sha256').update(data).digest('hex'), size: data.length }
  return { type: 'file', path, size: data.length, oid, ...(LARGE_FILE.test(path) && { lfs }) }
}

function addressOf(server: Server): string {
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`
}

export class StandInHub implements AsyncDisposable {
  /**
   * By `organisation/name`, or `datasets/organisation/name`. Any revision but `main` follows as `@revision`. `token`
   * makes a repository gated.
   */
  readonly repositories = new Map<string, { files: Files; token?: string }>()
  readonly requests: Seen[] = []
  /** When set, it sends the responses for large files. `data` is the requested range, and the status is already set. */
  misbehave: ((response: ServerResponse, data: Uint8Array) => void) | undefined
  /** The models that a search can find, in the format of the hub's API. If undefined, the search route is absent. */
  searchable: ({ id: string } & Record<string, unknown>)[] | undefined
  /** The size of all the files and ranges that have been sent. */
  bytesSent = 0
  url = ''
  private readonly hub = createServer((request, response) => this.answer('hub', request, response))
  private readonly storage = createServer((request, response) => this.answer('storage', request, response))

  /** Point `HF_ENDPOINT` at its `url`. */
  static async start(repositories: Record<string, Files> = {}): Promise<StandInHub> {
    const standIn = new StandInHub()
    for (const [name, files] of Object.entries(repositories)) standIn.repositories.set(name, { files })
    for (const server of [standIn.hub, standIn.storage]) await once(server.listen(0, '127.0.0.1'), 'listening')
    standIn.url = addressOf(standIn.hub)
    return standIn
  }

  /** The requests that reached the storage host, which serves the large files. */
  get transfers(): Seen[] {
    return this.requests.filter(({ host }) => host === 'storage')
  }

  async [Symbol.asyncDispose](): Promise<void> {
    for (const server of [this.hub, this.storage]) {
      server.closeAllConnections()
      await new Promise((resolve) => server.close(resolve))
    }
  }

  private answer(host: Seen['host'], request: IncomingMessage, response: ServerResponse): unknown {
    const url = new URL(request.url!, this.url)
    if (url.pathname === '/api/models' && this.searchable) return response.end(JSON.stringify(this.search(url)))
    const route = /^(?:\/api(?:\/models)?)?\/((?:datasets\/)?[^/]+\/[^/]+)\/(?:tree|resolve)\/([^/]+)(?:\/(.+))?$/
    const [, name = '', revision, file] =
      route.exec(url.pathname)?.map((part) => part && decodeURIComponent(part)) ?? []
    const { range, authorization } = request.headers
    this.requests.push({ host, file, range, authorization })
    const refuse = (status: number, code: string) => response.writeHead(status, { 'x-error-code': code }).end()

    const repository = this.repositories.get(revision === 'main' ? name : `${name}@${revision}`)
    if (!repository && this.repositories.has(name)) return refuse(404, 'RevisionNotFound')
    // For a missing repository the real hub answers 404 to a request with a token, and 401 to one without.
    if (!repository) return refuse(authorization ? 404 : 401, 'RepoNotFound')
    if (!file) return this.list(repository.files, url, response)
    const isShut = host === 'hub' && repository.token && authorization !== `Bearer ${repository.token}`
    if (isShut) return refuse(authorization ? 403 : 401, 'GatedRepo')
    const whole = repository.files[file]
    if (!whole) return refuse(404, 'EntryNotFound')
    if (host === 'hub' && LARGE_FILE.test(file)) {
      return response.writeHead(302, { location: addressOf(this.storage) + url.pathname }).end()
    }

    const [, first, last] = /^bytes=(\d+)-(\d*)$/.exec(range ?? '') ?? []
    const data = whole.subarray(Number(first ?? 0), last ? Number(last) + 1 : undefined)
    this.bytesSent += data.length
    response.statusCode = first ? 206 : 200
    return host === 'storage' && this.misbehave ? this.misbehave(response, data) : response.end(data)
  }

  /** Beyond its id, a model has only the fields that were asked for. */
  private search({ searchParams }: URL): object[] {
    const fields = ['id', ...searchParams.getAll('expand')]
    const found = this.searchable!.filter(({ id }) => id.includes(searchParams.get('search')!))
    return found.map((model) => Object.fromEntries(fields.map((field) => [field, model[field]])))
  }

  private list(files: Files, url: URL, response: ServerResponse): void {
    const start = Number(url.searchParams.get('cursor'))
    const listed = Object.entries(files).map(([path, data]) => describe(path, data))
    url.searchParams.set('cursor', String(start + PAGE_SIZE))
    if (start + PAGE_SIZE < listed.length) response.setHeader('link', `<${url.href}>; rel="next"`)
    response.setHeader('content-type', 'application/json')
    response.end(JSON.stringify(listed.slice(start, start + PAGE_SIZE)))
  }
}
