import { type ChildProcess, spawn } from 'node:child_process'
import { createWriteStream } from 'node:fs'
import { WhetstoneError } from '../contract/errors'
import { Caller, type CallMap, type Handlers, LEAVE, Reply, Responder } from '../contract/protocol'
import { Watchdog } from './watchdog'

const TAIL_CHARACTERS = 4000
const SHUTDOWN_GRACE_SECONDS = 3
const OUT_OF_MEMORY =
  /out of memory|bad_alloc|failed to allocate|insufficient memory|OutOfDeviceMemory|Cannot allocate memory/i
const LESS_MEMORY_HINT = 'close other programs, choose a smaller model, or lower `max_length` or `micro_batch_size`'

export interface Launch {
  /** The worker's name in error messages. */
  name: string
  node: string
  script: string
  /** The file that the worker's stdout and stderr are appended to. */
  log: string
  /** Command-line flags for Node. */
  flags?: string[] | undefined
  /** Variables that the worker gets unless this process has its own. */
  env?: NodeJS.ProcessEnv | undefined
  /** Variables that it gets in any case. */
  fixedEnv?: NodeJS.ProcessEnv | undefined
  /** An open file descriptor that the worker inherits as descriptor 4. */
  descriptor?: number | undefined
  /** Makes the worker the leader of a new process group, so that any programs it starts are killed when it exits. */
  ownProcessGroup?: boolean | undefined
  /** The heartbeat timeout: the worker is killed when it has sent no message for this many seconds. */
  heartbeatTimeoutSeconds?: number | undefined
}

function killGroup(leader: number): void {
  try {
    process.kill(-leader, 'SIGKILL')
  } catch {
    // The group has no processes left.
  }
}

/**
 * One worker process, seen from its host. If it dies, its pending calls fail with the reason and the host keeps
 * running.
 */
export class Worker<Calls extends CallMap> implements Disposable, AsyncDisposable {
  readonly call: Caller<Calls>['call']
  /** Resolves when the process has ended: to the reason for a crash, or to null when it was asked to end. */
  readonly ended: Promise<WhetstoneError | null>
  private readonly child: ChildProcess
  private readonly caller: Caller<Calls>
  private disposed = false
  private exited = false
  private timedOut = false
  /** The end of the worker's output, which is where a native library prints its reason for aborting. */
  private tail = ''

  constructor(
    calls: Calls,
    private readonly launch: Launch,
  ) {
    const detached = launch.ownProcessGroup === true && process.platform !== 'win32'
    const env = { ...launch.env, ...process.env, ...launch.fixedEnv }
    this.child = spawn(launch.node, [...(launch.flags ?? []), launch.script], {
      stdio: ['ignore', 'pipe', 'pipe', 'ipc', ...(launch.descriptor === undefined ? [] : [launch.descriptor])],
      windowsHide: true,
      detached,
      env,
    })
    this.caller = new Caller(calls, (request) => this.send(request))
    this.call = this.caller.call.bind(this.caller)

    // Ignore errors in writing the log, which must not fail the work itself.
    const log = createWriteStream(launch.log, { flags: 'a' }).on('error', () => {})
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream?.setEncoding('utf8').on('data', (text: string) => {
        log.write(text)
        this.tail = (this.tail + text).slice(-TAIL_CHARACTERS)
      })
    }
    const watchdog =
      launch.heartbeatTimeoutSeconds === undefined
        ? undefined
        : new Watchdog(launch.heartbeatTimeoutSeconds, () => {
            this.timedOut = true
            this.child.kill('SIGKILL')
          })
    this.child.on('message', (message) => {
      watchdog?.renew()
      const reply = Reply.safeParse(message)
      if (reply.success) this.caller.receive(reply.data)
    })

    let launchError: Error | undefined
    this.child.on('error', (error) => (launchError ??= error))
    this.child.on('exit', () => {
      this.exited = true
      if (!detached) return
      killGroup(this.child.pid!)
      // A descendant that has left the process group could hold the pipes open, and `close` would never fire.
      setTimeout(() => [this.child.stdout, this.child.stderr].forEach((stream) => stream?.destroy()), 1000).unref()
    })
    this.ended = new Promise((resolve) => {
      this.child.on('close', (code, signal) => {
        this.exited = true
        watchdog?.[Symbol.dispose]()
        const crash = this.disposed ? null : this.exitError(code, signal, launchError)
        if (crash) this.caller.close(crash)
        log.end(crash ? `${new Date().toISOString()} ${crash.message}\n` : '', () => resolve(crash))
      })
    })
  }

  get pid(): number | undefined {
    return this.child.pid
  }

  /** False once the worker has exited or been disposed of. */
  get alive(): boolean {
    return !this.disposed && !this.exited
  }

  /** Answers the calls that the worker makes of its host. */
  answer<Asked extends CallMap>(calls: Asked, handlers: Handlers<Asked>): void {
    const responder = new Responder(calls, handlers, (reply) => this.send(reply))
    this.child.on('message', (message) => responder.receive(message))
    this.child.on('exit', () => responder.close())
  }

  /**
   * Shuts the worker down gracefully, so that it can close its resources. It is killed if it has not exited within the
   * grace period.
   */
  async shutDown(): Promise<void> {
    if (this.alive) {
      this.markDisposed()
      this.send(LEAVE)
    }
    using _watchdog = new Watchdog(SHUTDOWN_GRACE_SECONDS, () => this.child.kill('SIGKILL'))
    await this.ended
  }

  /** Kills the process at once. This is safe because workers write their files atomically. */
  [Symbol.dispose](): void {
    if (!this.alive) return
    this.markDisposed()
    this.child.kill('SIGKILL')
  }

  /** Kills the process and waits for it to end, so that its memory and files have been released. */
  async [Symbol.asyncDispose](): Promise<void> {
    this[Symbol.dispose]()
    await this.ended
  }

  private markDisposed(): void {
    this.disposed = true
    this.caller.close(new WhetstoneError('cancelled', 'The work was ended early.', 'Start it again when ready.'))
  }

  /** The callback ignores the error of a closed channel, since the `close` event follows and reports the real cause. */
  private send(message: object | string): void {
    if (this.child.connected) this.child.send(message, () => {})
  }

  /** Builds the error for an unexpected exit from the exit status, the signal and the end of the worker's output. */
  private exitError(code: number | null, signal: string | null, launchError: Error | undefined): WhetstoneError {
    const { name, node, log } = this.launch
    if (launchError && this.pid === undefined) {
      return new WhetstoneError(
        'missing_component',
        `The ${name} process could not be started with ${node}: ${launchError.message}.`,
        'Set WHETSTONE_NODE to the path of Node 20.19 or newer.',
      )
    }
    if (this.timedOut) {
      const message = `The ${name} process was stuck for ${this.launch.heartbeatTimeoutSeconds} s, and was ended.`
      return new WhetstoneError('worker_died', message, `Try again. If it happens again, see the log ${log}.`)
    }
    if (signal === 'SIGKILL') {
      return new WhetstoneError(
        'worker_died',
        `The ${name} process was killed (SIGKILL), by a person or by the system when memory ran out.`,
        `Try again. If memory was short, ${LESS_MEMORY_HINT}.`,
      )
    }
    // A running worker ignores these signals, so this one (a Ctrl-C, say) arrived while the worker was still loading.
    if (signal === 'SIGINT' || signal === 'SIGTERM' || signal === 'SIGHUP') {
      return new WhetstoneError(
        'cancelled',
        `The ${name} process was stopped (${signal}).`,
        'Start it again when ready.',
      )
    }
    const lines = this.tail.split('\n').map((line) => line.trim().slice(0, 300))
    const outOfMemoryLine = lines.findLast((line) => OUT_OF_MEMORY.test(line))
    if (outOfMemoryLine) {
      return new WhetstoneError(
        'out_of_memory',
        `The ${name} process ran out of memory: ${outOfMemoryLine}`,
        `To need less, ${LESS_MEMORY_HINT}.`,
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
