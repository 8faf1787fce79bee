import { type ChildProcess, spawn } from 'node:child_process'
import { createWriteStream } from 'node:fs'
import { WhetstoneError } from '../contract/errors'
import { Caller, type CallMap, Reply } from '../contract/protocol'

const TAIL_CHARACTERS = 4000
const OUT_OF_MEMORY =
  /out of memory|bad_alloc|failed to allocate|insufficient memory|OutOfDeviceMemory|Cannot allocate memory/i
const LESS_MEMORY = 'close other programs, choose a smaller model, or lower `max_length` or `micro_batch_size`'

export interface Launch {
  /** What messages call it. */
  name: string
  node: string
  script: string
  /** The file that its standard output and error are added to. */
  log: string
}

/** One worker process. When it dies, its calls fail with the reason, and the host goes on. */
export class Worker<Calls extends CallMap> implements Disposable, AsyncDisposable {
  readonly call: Caller<Calls>['call']
  /** Resolves when the process has ended: to the reason for a crash, or to null when it was asked to end. */
  readonly ended: Promise<WhetstoneError | null>
  private readonly child: ChildProcess
  private readonly caller: Caller<Calls>
  private disposed = false
  private exited = false
  /** The end of what it printed, which is where a native library says why it aborts. */
  private tail = ''

  constructor(
    calls: Calls,
    private readonly launch: Launch,
  ) {
    this.child = spawn(launch.node, [launch.script], { stdio: ['ignore', 'pipe', 'pipe', 'ipc'], windowsHide: true })
    // The callback swallows the error of a closed channel: `close` follows, and knows why.
    this.caller = new Caller(calls, (request) => this.child.connected && this.child.send(request, () => {}))
    this.call = this.caller.call.bind(this.caller)

    // A log that cannot be written is no reason to lose the work.
    const log = createWriteStream(launch.log, { flags: 'a' }).on('error', () => {})
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream?.setEncoding('utf8').on('data', (text: string) => {
        log.write(text)
        this.tail = (this.tail + text).slice(-TAIL_CHARACTERS)
      })
    }
    this.child.on('message', (message) => {
      const reply = Reply.safeParse(message)
      if (reply.success) this.caller.receive(reply.data)
    })

    let launchError: Error | undefined
    this.child.on('error', (error) => (launchError ??= error))
    this.child.on('exit', () => (this.exited = true))
    this.ended = new Promise((resolve) => {
      this.child.on('close', (code, signal) => {
        this.exited = true
        const crash = this.disposed ? null : this.explain(code, signal, launchError)
        if (crash) this.caller.close(crash)
        log.end(crash ? `${new Date().toISOString()} ${crash.message}\n` : '', () => resolve(crash))
      })
    })
  }

  get pid(): number | undefined {
    return this.child.pid
  }

  /** False once it has crashed or been disposed of. */
  get alive(): boolean {
    return !this.disposed && !this.exited
  }

  /** Ends the process at once. That harms nothing, since workers write their files atomically. */
  [Symbol.dispose](): void {
    if (!this.alive) return
    this.disposed = true
    this.caller.close(new WhetstoneError('cancelled', 'The work was ended early.', 'Start it again when ready.'))
    this.child.kill('SIGKILL')
  }

  /** Also waits until its memory and files are free. */
  async [Symbol.asyncDispose](): Promise<void> {
    this[Symbol.dispose]()
    await this.ended
  }

  private explain(code: number | null, signal: string | null, launchError: Error | undefined): WhetstoneError {
    const { name, node, log } = this.launch
    if (launchError && this.pid === undefined) {
      return new WhetstoneError(
        'missing_component',
        `The ${name} process could not be started with ${node}: ${launchError.message}.`,
        'Set WHETSTONE_NODE to the path of Node 20.19 or newer.',
      )
    }
    if (signal === 'SIGKILL') {
      return new WhetstoneError(
        'worker_died',
        `The ${name} process was killed (SIGKILL), by a person or by the system when memory ran out.`,
        `Try again. If memory was short, ${LESS_MEMORY}.`,
      )
    }
    // A worker ignores these once it has started, so this is a Ctrl-C that reached it while it was loading.
    if (signal === 'SIGINT' || signal === 'SIGTERM' || signal === 'SIGHUP') {
      return new WhetstoneError(
        'cancelled',
        `The ${name} process was stopped (${signal}).`,
        'Start it again when ready.',
      )
    }
    const lines = this.tail.split('\n').map((line) => line.trim().slice(0, 300))
    const shortage = lines.findLast((line) => OUT_OF_MEMORY.test(line))
    if (shortage) {
      return new WhetstoneError(
        'out_of_memory',
        `The ${name} process ran out of memory: ${shortage}`,
        `To need less, ${LESS_MEMORY}.`,
      )
    }
    const reason = lines.findLast((line) => /GGML_ASSERT|fatal error|^\w*Error\b|what\(\)/.test(line))
    const ending = signal ? `crashed (${signal})` : `exited early (status ${code})`
    const message = `The ${name} process ${ending}${reason ? `: ${reason}` : '.'}`
    if (reason?.includes('Cannot find')) {
      return new WhetstoneError('missing_component', message, 'Run `npm start`, which installs and builds Whetstone.')
    }
    return new WhetstoneError('worker_died', message, `Try again. If it happens again, report it with the log ${log}.`)
  }
}
