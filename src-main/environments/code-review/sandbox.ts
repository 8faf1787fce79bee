/** The process that runs a model's Python. Node's permissions are a second wall, behind that of `interpreter.ts`. */
import { type ChildProcess, spawn } from 'node:child_process'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { z } from 'zod'
import { WhetstoneError } from '../../contract/errors'
import { installedPath } from '../../formats/installation'
import { within } from '../../runtime/watchdog'
import type { PythonJob, PythonResult } from './interpreter'

const MEMORY_MEGABYTES = 256
/** The interpreter ends a job that runs long. This is for a process that has itself stopped working. */
const SILENT_SECONDS = 120
const REMEMBERED = 2000

/** The code under test could write anything in its place. */
const Result = z
  .union([z.object({ values: z.array(z.string()) }), z.object({ error: z.string() })])
  .catch({ error: 'It crashed the interpreter.' })

function start(): ChildProcess {
  // Node's permissions follow no link, and node_modules may be one, so the process is given real paths.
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
  /** A group's episodes mostly run the same code. */
  private readonly results = new Map<string, PythonResult>()

  /** One job at a time. It throws only when the sandbox itself has failed. */
  run(job: PythonJob): Promise<PythonResult> {
    const turn = async () => {
      const key = JSON.stringify(job)
      if (this.results.size > REMEMBERED) this.results.clear()
      if (!this.results.has(key)) this.results.set(key, await this.send(job).catch(() => this.send(job)))
      return this.results.get(key)!
    }
    return (this.queue = this.queue.then(turn, turn))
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
      return Result.parse(await within(SILENT_SECONDS, 'The Python sandbox', () => answer))
    } catch (error) {
      this.close()
      throw error
    }
  }
}
