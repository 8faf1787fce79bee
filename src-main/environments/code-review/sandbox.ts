/**
 * Manages the process that runs model-written Python. Node's permission model is a second layer of defence, behind the
 * blocked imports of `interpreter.ts`.
 */
import { type ChildProcess, spawn } from 'node:child_process'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { z } from 'zod'
import { WhetstoneError } from '../../contract/errors'
import { installedPath } from '../../formats/installation'
import { withTimeout } from '../../runtime/watchdog'
import type { PythonJob, PythonResult } from './interpreter'

const MEMORY_MEGABYTES = 256
/** The interpreter has its own timeout for slow jobs. This one catches a process that has hung. */
const HANG_TIMEOUT_SECONDS = 120
const MAX_CACHED_RESULTS = 2000

/** The result is validated, since the code under test could overwrite it with anything. */
const Result = z
  .union([z.object({ values: z.array(z.string()) }), z.object({ error: z.string() })])
  .catch({ error: 'It crashed the interpreter.' })

function start(): ChildProcess {
  // Node's permission model does not follow symlinks, and node_modules may be one, so pass real paths.
  const pyodide = dirname(createRequire(import.meta.url).resolve('pyodide/package.json'))
  const readable = [pyodide, join(pyodide, '..', 'ws'), installedPath('out', 'main'), installedPath('package.json')]
  const options = [
    process.allowedNodeEnvironmentFlags.has('--permission') ? '--permission' : '--experimental-permission',
    ...readable.map((path) => `--allow-fs-read=${path}`),
    '--disallow-code-generation-from-strings',
    `--wasm-max-mem-pages=${16 * MEMORY_MEGABYTES}`,
    '--no-warnings',
  ]
  const script = installedPath('out', 'main', 'python.worker.js')
  return spawn(process.execPath, [...options, script, pathToFileURL(join(pyodide, 'pyodide.mjs')).href], {
    env: {},
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    windowsHide: true,
  })
}

export class Sandbox {
  private child: ChildProcess | undefined
  private queue: Promise<unknown> = Promise.resolve()
  /** Results are cached, since the episodes of a group mostly run the same code. */
  private readonly results = new Map<string, PythonResult>()

  /** Queues a job, since only one runs at a time. Throws only when the sandbox itself has failed twice. */
  run(job: PythonJob): Promise<PythonResult> {
    const runJob = async () => {
      const key = JSON.stringify(job)
      if (this.results.size > MAX_CACHED_RESULTS) this.results.clear()
      if (!this.results.has(key)) this.results.set(key, await this.send(job).catch(() => this.send(job)))
      return this.results.get(key)!
    }
    return (this.queue = this.queue.then(runJob, runJob))
  }

  close(): void {
    this.child?.kill('SIGKILL')
    this.child = undefined
  }

  private async send(job: PythonJob): Promise<PythonResult> {
    const child = (this.child ??= start())
    const answer = new Promise((resolve, reject) => {
      const fail = () =>
        reject(new WhetstoneError('environment_failed', 'The Python sandbox ended early.', "See the run's log."))
      child
        .removeAllListeners('exit')
        .removeAllListeners('error')
        .on('exit', fail)
        .on('error', fail)
        .once('message', resolve)
        .send(job)
    })
    try {
      return Result.parse(await withTimeout(HANG_TIMEOUT_SECONDS, 'The Python sandbox', () => answer))
    } catch (error) {
      this.close()
      throw error
    }
  }
}
