import { toFailure, WhetstoneError } from '../../contract/errors'
import type { Input } from '../../contract/protocol'
import type { samplerCalls } from '../../contract/workers/sampler'
import type { Supervisor, WorkerOf } from '../../runtime/supervisor'

const TRIES = 3
/** It computes on other threads than the one that gives its pulse. */
const SILENT_SECONDS = 60

/** A sampler process that is started at first use, and again when it dies. It holds nothing that could be lost. */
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
    // If it has died, the next call finds that out.
    this.worker?.call('threads', { threads }).catch(() => {})
  }

  /** One call at a time. */
  async act(input: Input<typeof samplerCalls.act>, signal: AbortSignal) {
    for (let tries = TRIES; ; tries--) {
      if (this.closed) throw new WhetstoneError('cancelled', 'The sampler has been closed.', 'Start again when ready.')
      if (!this.worker?.alive) {
        this.worker = this.supervisor.start('sampler', { log: this.log, silentSeconds: SILENT_SECONDS })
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
    await this.worker?.dismiss()
  }
}
