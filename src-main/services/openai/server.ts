/** The HTTP server: who may ask, what may be asked, and how much at once. */
import { addAbortListener, setMaxListeners } from 'node:events'
import { createServer, type IncomingMessage } from 'node:http'
import { MAX_BATCHED_REPLIES } from '../../contract/workers/completer'
import type { Context } from '../../runtime/context'
import { isLoopbackHost, listenOnLoopback, sameSecret, usualPort } from '../../runtime/loopback'
import { chatEndpoint } from './chat-endpoint'
import { answer, type Endpoint } from './endpoint'
import { ApiError, quoted, toApiError } from './errors'
import { Exchange, MAX_BODY_BYTES, MAX_PICTURED_BYTES } from './exchange'
import type { CommonFields } from './fields'
import { currentKey } from './key'
import { PictureReceiver } from './pictures'
import type { ServedModel } from './served-model'
import { ServedModels } from './served-models'
import { textEndpoint } from './text-endpoint'

/** The most replies that may be awaited at once: a batch that is being written, and three more in the queue. */
export const MAX_PLACES = 4 * MAX_BATCHED_REPLIES
/** The time that a client has to send its request. */
const REQUEST_TIMEOUT_MS = 60_000
/** Longer than the clients keep an idle connection, so that the server never closes one that is about to be reused. */
const KEEP_ALIVE_MS = 75_000
const LOWEST_USUAL_PORT = 11_000

function authorize({ headers }: IncomingMessage, key: () => string): void {
  const { host = '', origin, authorization = '' } = headers
  if (!isLoopbackHost(host)) throw new ApiError(403, 'access_denied', 'Whetstone answers only on localhost.')
  if (origin !== undefined) throw new ApiError(403, 'access_denied', 'Whetstone does not answer web pages.')
  if (sameSecret(/^Bearer +(\S+)$/i.exec(authorization)?.[1] ?? '', key())) return
  throw new ApiError(401, 'invalid_api_key', 'The key is missing or wrong. Send it as "Authorization: Bearer KEY".')
}

function pathOf({ url = '' }: IncomingMessage): string {
  const path = url.split('?')[0]!
  try {
    return decodeURIComponent(path)
  } catch {
    return path
  }
}

function describeModel({ id, run, model }: ServedModel) {
  const created = Math.floor(Date.parse((run ?? model).created_at) / 1000)
  return { id, object: 'model', created, owned_by: 'whetstone', name: (run ?? model).name }
}

export class OpenAiServer implements AsyncDisposable {
  readonly models: ServedModels
  port = 0
  private readonly receiver: PictureReceiver
  private placesTaken = 0
  private readonly http = createServer(
    { requestTimeout: REQUEST_TIMEOUT_MS, keepAliveTimeout: KEEP_ALIVE_MS },
    (request, response) => void this.serve(new Exchange(request, response)),
  )

  private constructor(private readonly context: Context) {
    this.models = new ServedModels(context)
    this.receiver = new PictureReceiver(context)
  }

  static async listen(context: Context, port: number | undefined): Promise<OpenAiServer> {
    const server = new OpenAiServer(context)
    server.port = (await listenOnLoopback(server.http, port, usualPort(context.home.root, LOWEST_USUAL_PORT))).port
    return server
  }

  get url(): string {
    return `http://127.0.0.1:${this.port}/v1`
  }

  /** Fails the requests in progress, ends the workers, and frees the port. */
  async [Symbol.asyncDispose](): Promise<void> {
    const closed = new Promise((resolve) => this.http.close(resolve))
    await this.models[Symbol.asyncDispose]()
    this.http.closeAllConnections()
    await closed
  }

  private async serve(exchange: Exchange): Promise<void> {
    try {
      authorize(exchange.request, () => currentKey(this.context.home))
      await this.route(exchange)
    } catch (error) {
      const failure = toApiError(error)
      if (failure.code === 'internal' && !exchange.closed.aborted) console.error(error)
      exchange.fail(failure)
    }
  }

  private async route(exchange: Exchange): Promise<void> {
    const route = `${exchange.request.method} ${pathOf(exchange.request)}`
    if (route === 'POST /v1/chat/completions') return this.complete(exchange, chatEndpoint)
    if (route === 'POST /v1/completions') return this.complete(exchange, textEndpoint)
    if (route === 'GET /v1/models')
      return exchange.sendJson({ object: 'list', data: this.models.all.map(describeModel) })
    const name = /^GET \/v1\/models\/(.+)/.exec(route)?.[1]
    if (name) return exchange.sendJson(describeModel((await this.models.find(name)).served))
    const routes = 'GET /v1/models, POST /v1/chat/completions and POST /v1/completions'
    throw new ApiError(404, 'unknown_url', `This server does not answer ${quoted(route)}. It answers ${routes}.`)
  }

  private async complete<Request extends CommonFields>(exchange: Exchange, endpoint: Endpoint<Request>): Promise<void> {
    // The first place is taken before the body is read, and a large body takes more, so that memory is bounded too.
    const takePlace = () => this.takePlaces(exchange, 1)
    takePlace()
    const limit = this.models.all.some(({ model }) => model.mmproj) ? MAX_PICTURED_BYTES : MAX_BODY_BYTES
    const request = endpoint.parse(await exchange.readJson(limit, takePlace))
    const sent = endpoint.pictures?.(request) ?? []
    exchange.checkCopies(request.n, sent)
    const { served: found, withdrawn } = await this.models.find(request.model)
    const { served, pictures } = await this.receiver.receive(sent, found, exchange.closed)
    const choices = endpoint.choices(request, served, pictures)
    this.takePlaces(exchange, choices.length - 1)
    exchange.nameUnused(endpoint.unused(request))

    withdrawn.throwIfAborted()
    setMaxListeners(0, withdrawn)
    using _listener = addAbortListener(withdrawn, () => exchange.fail(toApiError(withdrawn.reason)))
    await answer({
      ...{ exchange, request, choices, names: endpoint.names, model: served.id },
      complete: (job, options) => this.models.complete(served, job, options),
    })
  }

  /** Holds places until the response has been sent whole, or its client has gone. */
  private takePlaces({ closed }: Exchange, count: number): void {
    closed.throwIfAborted()
    if (this.placesTaken + count > MAX_PLACES) {
      const message = `The queue, which holds ${MAX_PLACES} replies, is full. Try again when some have been written.`
      throw new ApiError(429, 'rate_limit_exceeded', message)
    }
    this.placesTaken += count
    closed.addEventListener('abort', () => (this.placesTaken -= count))
  }
}
