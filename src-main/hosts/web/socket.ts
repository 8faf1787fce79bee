import type { WebSocket } from 'ws'
import type { App } from '../../api/app'
import { type WebCalls, webCalls } from '../../contract/hosts'
import type { Handlers } from '../../contract/protocol'
import { openPageSession } from '../renderer'

/** Milliseconds. The pings keep an idle tunnel open, and find out when it has died without a word. */
const pingEvery = 30_000

/** Speaks the contract over one WebSocket, a JSON message to a frame. */
export function serveSocket(app: App, handlers: Handlers<WebCalls>, socket: WebSocket): void {
  const session = openPageSession(app, webCalls, handlers, (message) => socket.send(JSON.stringify(message)))
  let answered = true
  const pings = setInterval(() => {
    if (!answered) return socket.terminate()
    answered = false
    socket.ping()
  }, pingEvery)

  socket.on('pong', () => (answered = true))
  socket.on('message', (data: Buffer) => {
    try {
      session.receive(JSON.parse(data.toString()))
    } catch {
      socket.close(1007, 'Each message must be JSON.')
    }
  })
  // `ws` has already begun to close the socket, with the code that says why. Unheard, the error would end the host.
  socket.on('error', () => {})
  socket.on('close', () => {
    clearInterval(pings)
    session.close()
  })
}
