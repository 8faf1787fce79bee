import type { WebSocket } from 'ws'
import type { App } from '../../api/app'
import { type WebCalls, webCalls } from '../../contract/hosts'
import type { Handlers } from '../../contract/protocol'
import { openPageSession } from '../renderer'

/** Pings keep an idle tunnel open, and detect one that has died without closing the connection. */
const PING_INTERVAL_MS = 30_000

/** Serves the call protocol over one WebSocket, with one JSON message in each frame. */
export function serveSocket(app: App, handlers: Handlers<WebCalls>, socket: WebSocket): void {
  const session = openPageSession(app, webCalls, handlers, (message) => socket.send(JSON.stringify(message)))
  let answered = true
  const pings = setInterval(() => {
    if (!answered) return socket.terminate()
    answered = false
    socket.ping()
  }, PING_INTERVAL_MS)

  socket.on('pong', () => (answered = true))
  socket.on('message', (data: Buffer) => {
    try {
      session.receive(JSON.parse(data.toString()))
    } catch {
      socket.close(1007, 'Each message must be JSON.')
    }
  })
  // `ws` is already closing the socket with the right status code. Without a listener, the error would crash the host.
  socket.on('error', () => {})
  socket.on('close', () => {
    clearInterval(pings)
    session.close()
  })
}
