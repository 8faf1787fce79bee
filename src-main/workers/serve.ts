import { Caller, type CallMap, type Handlers, HEARTBEAT, LEAVE, Reply, Responder } from '../contract/protocol'

const HEARTBEAT_MS = 1000

// The callback swallows the error of a channel that has just closed: `disconnect` follows.
const send = (message: unknown) => void process.send?.(message, undefined, undefined, () => {})

/**
 * Kills this process, since `process.exit` would wait for a native call in flight, which can take minutes. That is safe
 * because every file is written atomically.
 */
const killSelf = () => void process.kill(process.pid, 'SIGKILL')

/** Answers the parent's calls over Node's IPC channel, until the parent is gone or asks it to leave. */
export function serve<Calls extends CallMap>(calls: Calls, handlers: Handlers<Calls>, end = killSelf): void {
  const responder = new Responder(calls, handlers, send)
  process.on('message', (message) => (message === LEAVE ? end() : responder.receive(message)))
  process.on('disconnect', end)
  setInterval(() => send(HEARTBEAT), HEARTBEAT_MS).unref()
  // Ignore these signals: a terminal or service manager sends them to the whole group, and the parent handles them.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {})
}

/** Returns a caller for making calls to the parent process, over the same IPC channel. */
export function host<Calls extends CallMap>(calls: Calls): Caller<Calls> {
  const caller = new Caller(calls, send)
  process.on('message', (message) => {
    const reply = Reply.safeParse(message).data
    if (reply) caller.receive(reply)
  })
  return caller
}
