import { delimiter, dirname } from 'node:path'
import { Worker } from 'node:worker_threads'
import type { CallMap, Handlers } from '../contract/protocol'
import { withTimeout } from '../runtime/watchdog'
import { serve } from './serve'

const CLOSE_TIMEOUT_SECONDS = 2
/** A negative pid signals the process group. Windows has no groups, but ends a Node process's children with it. */
const killTarget = process.platform === 'win32' ? process.pid : -process.pid

/** As `serve`, for a worker that runs a user's code. It leads a process group, so whatever that starts ends with it. */
export function serveGuest<Calls extends CallMap>(
  calls: Calls,
  handlers: Handlers<Calls>,
  close: () => Promise<void> | void = () => {},
): void {
  // Code that is stuck in a loop blocks the main thread, so a second thread watches for the host's death.
  const watchdog = `let gone = 0
setInterval(() => process.ppid !== ${process.ppid} && ++gone > ${CLOSE_TIMEOUT_SECONDS} && process.kill(${killTarget}, 'SIGKILL'), 1000)`
  new Worker(watchdog, { eval: true }).unref()

  // Put our own Node on the PATH, so that a program whose command is `node` starts even where Node is not installed.
  process.env.PATH = [process.env.PATH, dirname(process.execPath)].filter(Boolean).join(delimiter)

  serve(calls, handlers, () => {
    void withTimeout(CLOSE_TIMEOUT_SECONDS, 'Closing', close).finally(() => process.kill(killTarget, 'SIGKILL'))
  })
}
