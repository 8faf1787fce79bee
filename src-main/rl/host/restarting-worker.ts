import { toFailure, WhetstoneError } from '../../contract/errors'
import type { WorkerName, WorkerOf } from '../../runtime/supervisor'

const MAX_TRIES = 3

/** A worker that starts on first use, and starts again if it dies. It must hold no state that `setUp` does not give it. */
export class RestartingWorker<Name extends WorkerName> implements AsyncDisposable {
  private current: { worker: WorkerOf<Name>; ready: unknown } | undefined
  private closed = false

  constructor(
    private readonly start: () => WorkerOf<Name>,
    private readonly setUp: (worker: WorkerOf<Name>) => unknown,
  ) {}

  /** The worker, if it has been started and has not died. */
  get running(): WorkerOf<Name> | undefined {
    return this.current?.worker.alive ? this.current.worker : undefined
  }

  get pids(): number[] {
    const pid = this.running?.pid
    return pid === undefined ? [] : [pid]
  }

  /** Runs `work`, and runs it again on a new worker if this one dies. */
  async use<Result>(work: (worker: WorkerOf<Name>) => Promise<Result>, signal: AbortSignal): Promise<Result> {
    for (let tries = MAX_TRIES; ; tries--) {
      if (this.closed) throw new WhetstoneError('cancelled', 'The worker has been closed.', 'Start again when ready.')
      if (!this.running) {
        const worker = this.start()
        this.current = { worker, ready: this.setUp(worker) }
      }
      const { worker, ready } = this.current!
      try {
        await ready
        return await work(worker)
      } catch (error) {
        const hasDied = !worker.alive || toFailure(error).code === 'worker_died'
        if (!hasDied || signal.aborted || tries === 1) throw error
      }
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.closed = true
    await this.current?.worker.shutDown()
  }
}
