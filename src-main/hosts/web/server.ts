/** The web host: the same renderer as the desktop's, in a browser on this computer or through an SSH tunnel. */
import { randomBytes } from 'node:crypto'
import { createServer, type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http'
import { dirname } from 'node:path'
import { WebSocketServer } from 'ws'
import type { App } from '../../api/app'
import { uploadLimitBytes, type WebCalls } from '../../contract/hosts'
import type { Handlers } from '../../contract/protocol'
import { listenOnLoopback, usualPort } from '../../runtime/loopback'
import { releaseGrids } from '../../services/forecasts/uploaded-grids'
import { adoptModel } from '../../services/models/adopt'
import { startJob } from '../../services/models/job'
import { readRendererFile, securityHeaders } from '../renderer'
import { removeStaleUploads } from '../upload-folders'
import { Downloads, type Offer } from './downloads'
import { authorize } from './guard'
import { HttpError, sendFailure, sendJson, statusOf } from './http'
import { listFolder } from './listing'
import { serveSocket } from './socket'
import { Uploads } from './uploads'

/** The size limit of a WebSocket message to the host. The largest message is a whole conversation. */
const MAX_MESSAGE_BYTES = 16_000_000

export interface WebHost {
  /** The address to open, token included. */
  url: string
  /** Stops serving and removes the uploads. The app stays open. */
  close(): Promise<void>
}

export interface WebHostOptions {
  /** 0 takes any free port. */
  port?: number
  uploadLimit?: number
}

export async function startWebHost(app: App, options: WebHostOptions = {}): Promise<WebHost> {
  const token = randomBytes(24).toString('base64url')
  const uploads = new Uploads(app.home.uploads, options.uploadLimit ?? uploadLimitBytes)
  const downloads = new Downloads()
  const offered = <Made extends Offer>(made: Made) => {
    downloads.offer(made)
    return made
  }
  const handlers: Handlers<WebCalls> = {
    ...app.handlers,
    'files.list': ({ path }) => listFolder(path),
    'uploads.open': (input) => uploads.open(input),
    'uploads.discard': ({ key }) => uploads.discard(key).then(() => ({})),
    'exports.create': async (input, context) => offered(await app.handlers['exports.create'](input, context)),
    async 'datasets.list'(input, context) {
      const listed = await app.handlers['datasets.list'](input, context)
      listed.datasets.forEach(offered)
      return listed
    },
    async 'settings.exports'(input, context) {
      const listed = await app.handlers['settings.exports'](input, context)
      listed.exports.forEach(offered)
      return listed
    },
    // An upload is deleted when the host closes, so a model cannot be used where it lies, as the user's own file is.
    'models.add': (input, context) =>
      dirname(dirname(input.source)) === app.home.uploads
        ? adoptModel(startJob(app.context, context), input.source, input.mmproj)
        : app.handlers['models.add'](input, context),
    'datasets.saveRejected': async (input, context) =>
      offered(await app.handlers['datasets.saveRejected'](input, context)),
    'recipes.save': async (input, context) => offered(await app.handlers['recipes.save'](input, context)),
    'predictions.create': async (input, context) => offered(await app.handlers['predictions.create'](input, context)),
    'forecasts.create': async (input, context) => offered(await app.handlers['forecasts.create'](input, context)),
  }

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    for (const [name, value] of Object.entries(securityHeaders)) response.setHeader(name, value)
    const { pathname, searchParams } = authorize(request, token)
    const route = `${request.method === 'HEAD' ? 'GET' : request.method} ${pathname}`
    if (route === 'GET /api/exports')
      return downloads.send(searchParams.get('path') ?? '', searchParams.has('whole'), response)
    if (route === 'POST /api/uploads') {
      const [key, name] = [searchParams.get('key'), searchParams.get('name') ?? '']
      const path = await (key === null ? uploads.receive(request, name) : uploads.receiveInto(key, request, name))
      return sendJson(response, 201, { path })
    }
    const file = route.startsWith('GET ') ? await readRendererFile(pathname) : null
    if (file) return void response.writeHead(200, { 'content-type': file.type }).end(file.body)
    if (route === 'GET /')
      throw new HttpError(500, 'missing_component', 'The app is not built.', 'Run `npm run build`.')
    throw new HttpError(404, 'not_found', 'There is nothing at this address.', 'Check the address.')
  }

  // Node gives a request five minutes by default, and a large upload over a slow tunnel takes longer.
  const server = createServer({ requestTimeout: 0, headersTimeout: 60_000 }, (request, response) => {
    answer(request, response).catch((error: unknown) => sendFailure(request, response, error))
  })
  const sockets = new WebSocketServer({ noServer: true, maxPayload: MAX_MESSAGE_BYTES })
  server.on('upgrade', (request, stream, head) => {
    const refuse = (status: number) =>
      stream.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nConnection: close\r\n\r\n`, () => stream.destroy())
    stream.on('error', () => stream.destroy())
    try {
      if (authorize(request, token).pathname !== '/api/socket') refuse(404)
      else sockets.handleUpgrade(request, stream, head, (socket) => serveSocket(app, handlers, socket))
    } catch (error) {
      refuse(statusOf(error))
    }
  })

  await removeStaleUploads(app.home.uploads)
  await releaseGrids(app.context)
  // Browser storage, which holds the wizard's draft, is separate for each port, so a home keeps its port if it can.
  const { address, port } = await listenOnLoopback(server, options.port, usualPort(app.home.root, 20_000))
  return {
    url: `http://${address}:${port}/?token=${token}`,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve))
      for (const socket of sockets.clients) socket.terminate()
      server.closeAllConnections()
      await closed
      await uploads.close()
    },
  }
}
