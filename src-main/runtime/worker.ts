import { type ChildProcess, spawn } from 'node:child_process'
import { createWriteStream } from 'node:fs'
import { WhetstoneError } from '../contract/errors'
import { Caller, type CallMap, type Handlers, LEAVE, Reply, Responder } from '../contract/protocol'
import { Watchdog } from './watchdog'

const TAIL_CHARACTERS = 4000
const LEAVING_SECONDS = 3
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
  /** For Node. */
  flags?: string[] | undefined
  env?: NodeJS.ProcessEnv | undefined
  /** An open descriptor, which it gets as number 4. */
  descriptor?: number | undefined
  /** It starts programs of its own, which must end with it. */
  leadsGroup?: boolean | undefined
  /** It is killed when it has been silent for this long. */
  silentSeconds?: number | undefined
}

function killGroup(leader: number): void {
  try {
    process.kill(-leader, 'SIGKILL')
  } catch {
    // It had no other members.
  }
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
  private wasStuck = false
  /** The end of what it printed, which is where a native library says why it aborts. */
  private tail = ''

  constructor(
    calls: Calls,
    private readonly launch: Launch,
  ) {
    const detached = launch.leadsGroup === true && process.platform !== 'win32'
    const env = { ...launch.env, ...process.env }
    this.child = spawn(launch.node, [...(launch.flags ?? []), launch.script], {
      stdio: ['ignore', 'pipe', 'pipe', 'ipc', ...(launch.descriptor === undefined ? [] : [launch.descriptor])],
      windowsHide: true,
      detached,
      env,
    })
    this.caller = new Caller(calls, (request) => this.send(request))
    this.call = this.caller.call.bind(this.caller)

    // A log that cannot be written is no reason to lose the work.
    const log = createWriteStream(launch.log, { flags: 'a' }).on('error', () => {})
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream?.setEncoding('utf8').on('data', (text: string) => {
        log.write(text)
        this.tail = (this.tail + text).slice(-TAIL_CHARACTERS)
      })
    }
    const patience =
      launch.silentSeconds === undefined
        ? undefined
        : new Watchdog(launch.silentSeconds, () => {
            this.wasStuck = true
            this.child.kill('SIGKILL')
          })
    this.child.on('message', (message) => {
      patience?.renew()
      const reply = Reply.safeParse(message)
      if (reply.success) this.caller.receive(reply.data)
    })

    let launchError: Error | undefined
    this.child.on('error', (error) => (launchError ??= error))
    this.child.on('exit', () => {
      this.exited = true
      if (!detached) return
      killGroup(this.child.pid!)
      // A program that has left the group could keep these open for ever.
      setTimeout(() => [this.child.stdout, this.child.stderr].forEach((stream) => stream?.destroy()), 1000).unref()
    })
    this.ended = new Promise((resolve) => {
      this.child.on('close', (code, signal) => {
        this.exited = true
        patience?.[Symbol.dispose]()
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

  /** Answers the calls that the worker makes of its host. */
  answer<Asked extends CallMap>(calls: Asked, handlers: Handlers<Asked>): void {
    const responder = new Responder(calls, handlers, (reply) => this.send(reply))
    this.child.on('message', (message) => responder.receive(message))
    this.child.on('exit', () => responder.close())
  }

  /** Asks it to leave, so that it can close what it has opened, waits a moment, and then kills it. */
  async dismiss(): Promise<void> {
    if (this.alive) {
      this.disown()
      this.send(LEAVE)
    }
    using _watchdog = new Watchdog(LEAVING_SECONDS, () => this.child.kill('SIGKILL'))
    await this.ended
  }

  /** Ends the process at once. That harms nothing, since workers write their files atomically. */
  [Symbol.dispose](): void {
    if (!this.alive) return
    this.disown()
    this.child.kill('SIGKILL')
  }

  /** Also waits until its memory and files are free. */
  async [Symbol.asyncDispose](): Promise<void> {
    this[Symbol.dispose]()
    await this.ended
  }

  private disown(): void {
    this.disposed = true
    this.caller.close(new WhetstoneError('cancelled', 'The work was ended early.', 'Start it again when ready.'))
  }

  /** The callback swallows the error of a closed channel: `close` follows, and knows why. */
  private send(message: object | string): void {
    if (this.child.connected) this.child.send(message, () => {})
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
    if (this.wasStuck) {
      const message = `The ${name} process was stuck for ${this.launch.silentSeconds} s, and was ended.`
      return new WhetstoneError('worker_died', message, `Try again. If it happens again, see the log ${log}.`)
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
