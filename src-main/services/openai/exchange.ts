/** One HTTP request and its response, which is a JSON document or a stream of server-sent events. */
import type { IncomingMessage, ServerResponse } from 'node:http'
import { MAX_JSON_NESTING } from '../../formats/json'
import { ApiError } from './errors'

export const MAX_BODY_BYTES = 4 * 2 ** 20
/** A body may be this large with its pictures, if the rest of it is within `MAX_BODY_BYTES`. */
export const MAX_PICTURED_BYTES = 32 * 2 ** 20
const MAX_COPIED_BYTES = 16 * 2 ** 20
/** A client is dropped when this much of a stream awaits it, or when it reads nothing of a finished reply this long. */
export const MAX_UNREAD_BYTES = 8 * 2 ** 20
const UNREAD_TIMEOUT_MS = 60_000
const MAX_HEADER_LENGTH = 2000
const RETRY_AFTER_SECONDS = 1

/** Whether JSON is nested too deeply for the recursive code that will walk it. This check itself does not recurse. */
function isTooDeep(value: unknown): boolean {
  let level = [value]
  for (let depth = 0; depth <= MAX_JSON_NESTING; depth++) {
    const containers = level.filter((item) => typeof item === 'object' && item !== null)
    if (containers.length === 0) return false
    level = containers.flatMap((container) => Object.values(container) as unknown[])
  }
  return true
}

function parseBody(bytes: Buffer): unknown {
  let body: unknown
  try {
    body = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes))
  } catch {
    throw new ApiError(400, 'invalid_json', 'The body of the request is not valid JSON in UTF-8.')
  }
  if (!isTooDeep(body)) return body
  throw new ApiError(400, 'invalid_json', `The request is nested more than ${MAX_JSON_NESTING} levels deep.`)
}

const tooLarge = (subject: string, limit: number) =>
  new ApiError(413, 'request_too_large', `${subject} is larger than ${limit / 2 ** 20} MiB. Send a shorter one.`)

export class Exchange {
  /** Aborted when the response has been sent whole, or when the client has gone. */
  readonly closed: AbortSignal
  private bytes = 0

  constructor(
    readonly request: IncomingMessage,
    private readonly response: ServerResponse,
  ) {
    const controller = new AbortController()
    this.closed = controller.signal
    const close = () => {
      request.socket.off('close', close)
      controller.abort()
    }
    response.once('close', close)
    // A pipelined response that awaits its turn is never told that the connection has closed.
    request.socket.once('close', close)
  }

  /**
   * `makeRoom` is called for each `MAX_BODY_BYTES` after the first, and may throw. The rest of a refused body is read
   * and discarded, since most clients see no reply until they have sent it.
   */
  async readJson(limit: number, makeRoom: () => void): Promise<unknown> {
    const { request } = this
    const chunks: Buffer[] = []
    await new Promise((resolve, reject) => {
      if (Number(request.headers['content-length']) > limit) throw tooLarge('The request', limit)
      let room = MAX_BODY_BYTES
      const keep = (chunk: Buffer) => {
        try {
          if ((this.bytes += chunk.length) > limit) throw tooLarge('The request', limit)
          for (; room < this.bytes; room += MAX_BODY_BYTES) makeRoom()
          chunks.push(chunk)
        } catch (error) {
          chunks.length = 0
          request.off('data', keep).resume()
          reject(error instanceof Error ? error : new Error(String(error)))
        }
      }
      request.on('data', keep).on('end', resolve).on('error', reject)
    })
    return parseBody(Buffer.concat(chunks))
  }

  /** Each of a request's `n` replies takes a copy of all but its pictures to the worker, and those must fit in memory. */
  checkCopies(n: number, pictures: { url: string }[]): void {
    const bytes = pictures.reduce((left, { url }) => left - url.length, this.bytes)
    if (bytes > MAX_BODY_BYTES) throw tooLarge('Apart from any pictures, the request', MAX_BODY_BYTES)
    if (n * bytes <= MAX_COPIED_BYTES) return
    const message = `The request's size times "n" is more than ${MAX_COPIED_BYTES / 2 ** 20} MiB. Lower "n".`
    throw new ApiError(413, 'request_too_large', message, 'n')
  }

  /** Names, in a header, the parts of the request that were accepted and have no effect. */
  nameUnused(fields: string[]): void {
    // A schema's keys may hold any character and be of any length, and a header may not.
    const names = fields.join(', ').replace(/[^ -~]/gu, '?')
    const value = names.length > MAX_HEADER_LENGTH ? `${names.slice(0, MAX_HEADER_LENGTH)}...` : names
    if (value !== '') this.response.setHeader('whetstone-unused', value)
  }

  sendJson(body: object, status = 200): void {
    if (this.isOver) return
    this.response.writeHead(status, { 'content-type': 'application/json' })
    this.end(JSON.stringify(body))
  }

  /** The status goes out with the first event, so that an error before that is still a plain HTTP error. */
  sendEvent(event: object): void {
    const { response } = this
    if (this.isOver) return
    if (!response.headersSent)
      response.writeHead(200, { 'content-type': 'text/event-stream; charset=utf-8', 'cache-control': 'no-cache' })
    // Sequences are decoded together, so one cannot wait for its reader without holding up the others.
    if (response.writableLength > MAX_UNREAD_BYTES) response.destroy()
    else response.write(`data: ${JSON.stringify(event)}\n\n`)
  }

  endEvents(): void {
    this.end('data: [DONE]\n\n')
  }

  /** In a stream, the error is the last event, and the clients raise it. */
  fail(error: ApiError): void {
    if (this.isOver) return
    if (this.response.headersSent) return this.end(`data: ${JSON.stringify(error.body)}\n\n`)
    if (error.status === 401) this.response.setHeader('www-authenticate', 'Bearer')
    if (error.status === 429) this.response.setHeader('retry-after', String(RETRY_AFTER_SECONDS))
    this.sendJson(error.body, error.status)
  }

  private get isOver(): boolean {
    return this.response.writableEnded || this.response.destroyed
  }

  private end(text: string): void {
    if (!this.isOver) this.response.setTimeout(UNREAD_TIMEOUT_MS).end(text)
  }
}
