/** Hosts one environment. It leads a process group, so that whatever the environment starts ends with it. */
import { delimiter, dirname } from 'node:path'
import { Worker } from 'node:worker_threads'
import { environmentCalls, judgeCalls } from '../contract/workers/environment'
import { OpenEpisodes } from '../environments/open-episodes'
import { withTimeout } from '../runtime/watchdog'
import { host, serve } from './serve'

const CLOSE_TIMEOUT_SECONDS = 2
/** A negative pid signals the process group. Windows has no groups, but ends a Node process's children with it. */
const killTarget = process.platform === 'win32' ? process.pid : -process.pid

// An environment that is stuck in a loop blocks the main thread, so a second thread watches for the host's death.
const watchdog = `let gone = 0
setInterval(() => process.ppid !== ${process.ppid} && ++gone > ${CLOSE_TIMEOUT_SECONDS} && process.kill(${killTarget}, 'SIGKILL'), 1000)`
new Worker(watchdog, { eval: true }).unref()

// Put our own Node on the PATH, so that an MCP server whose command is `node` starts even where Node is not installed.
process.env.PATH = [process.env.PATH, dirname(process.execPath)].filter(Boolean).join(delimiter)

const judge = host(judgeCalls)
const episodes = new OpenEpisodes(async (question) => (await judge.call('judge', question)).answer)

serve(environmentCalls, episodes.handlers, () => {
  void withTimeout(CLOSE_TIMEOUT_SECONDS, 'The environment', () => episodes.close()).finally(() =>
    process.kill(killTarget, 'SIGKILL'),
  )
})
