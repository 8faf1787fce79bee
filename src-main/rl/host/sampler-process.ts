import { toFailure, WhetstoneError } from '../../contract/errors'
import type { Input } from '../../contract/protocol'
import type { samplerCalls } from '../../contract/workers/sampler'
import type { Supervisor, WorkerOf } from '../../runtime/supervisor'

const MAX_TRIES = 3
/** Inference runs off the main thread, so a missed heartbeat means that the worker has hung. */
const HEARTBEAT_TIMEOUT_SECONDS = 60

/** A sampler process that starts on first use and restarts if it dies. It holds no state that could be lost. */
export class SamplerProcess implements AsyncDisposable {
  private worker: WorkerOf<'sampler'> | undefined
  private threads = 1
  private closed = false

  constructor(
    private readonly supervisor: Supervisor,
    private readonly log?: string,
  ) {}

  get pids(): number[] {
    return this.worker?.alive && this.worker.pid !== undefined ? [this.worker.pid] : []
  }

  useThreads(threads: number): void {
    this.threads = threads
    // A failure is ignored here, since the next `act` will find a dead worker and restart it.
    this.worker?.call('threads', { threads }).catch(() => {})
  }

  /** Samples an action for each prompt, and retries if the worker dies. Make one call at a time. */
  async act(input: Input<typeof samplerCalls.act>, signal: AbortSignal) {
    for (let tries = MAX_TRIES; ; tries--) {
      if (this.closed) throw new WhetstoneError('cancelled', 'The sampler has been closed.', 'Start again when ready.')
      if (!this.worker?.alive) {
        this.worker = this.supervisor.start('sampler', {
          log: this.log,
          heartbeatTimeoutSeconds: HEARTBEAT_TIMEOUT_SECONDS,
        })
        this.useThreads(this.threads)
      }
      const { worker } = this
      try {
        return (await worker.call('act', input, { signal })).actions
      } catch (error) {
        const hasDied = !worker.alive || toFailure(error).code === 'worker_died'
        if (!hasDied || signal.aborted || tries === 1) throw error
      }
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.closed = true
    await this.worker?.shutDown()
  }
}
