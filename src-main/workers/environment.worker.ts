/** Hosts one environment. It leads a process group, so that whatever the environment starts ends with it. */
import { delimiter, dirname } from 'node:path'
import { Worker } from 'node:worker_threads'
import { environmentCalls, judgeCalls } from '../contract/workers/environment'
import { Episodes } from '../environments/open-episodes'
import { within } from '../runtime/watchdog'
import { host, serve } from './serve'

const CLOSING_SECONDS = 2
/** Windows has no groups, and ends a Node process's children with it. */
const everyone = process.platform === 'win32' ? process.pid : -process.pid

// An environment that is stuck in a loop would never notice that its host is gone. Another thread does.
const watchdog = `let gone = 0
setInterval(() => process.ppid !== ${process.ppid} && ++gone > ${CLOSING_SECONDS} && process.kill(${everyone}, 'SIGKILL'), 1000)`
new Worker(watchdog, { eval: true }).unref()

// A server that is run by `node` then starts on a computer that has only the one that Whetstone carries.
process.env.PATH = [process.env.PATH, dirname(process.execPath)].filter(Boolean).join(delimiter)

const judge = host(judgeCalls)
const episodes = new Episodes(async (question) => (await judge.call('judge', question)).answer)

serve(environmentCalls, episodes.handlers, () => {
  void within(CLOSING_SECONDS, 'The environment', () => episodes.close()).finally(() =>
    process.kill(everyone, 'SIGKILL'),
  )
})
