import { type CallMap, type Handlers, Responder } from '../contract/protocol'

/** Answers the parent's calls over Node's IPC channel, until the parent is gone. */
export function serve<Calls extends CallMap>(calls: Calls, handlers: Handlers<Calls>): void {
  // The callback swallows the error of a channel that has just closed: `disconnect` follows.
  const responder = new Responder(calls, handlers, (reply) => process.send?.(reply, undefined, undefined, () => {}))
  process.on('message', (message) => responder.receive(message))
  // `process.exit` would wait for a native call in flight, which can take minutes. Every write is atomic.
  process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'))
  // A terminal or a service manager signals the whole group. The parent decides how the work ends.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {})
}
