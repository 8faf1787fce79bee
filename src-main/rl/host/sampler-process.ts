import type { Input } from '../../contract/protocol'
import type { samplerCalls } from '../../contract/workers/sampler'
import type { Supervisor, WorkerOf } from '../../runtime/supervisor'
import { RestartingWorker } from './restarting-worker'

/** Inference runs off the main thread, so a missed heartbeat means that the worker has hung. */
const HEARTBEAT_TIMEOUT_SECONDS = 60

/** A sampler process that starts on first use and restarts if it dies. It holds no state that could be lost. */
export class SamplerProcess extends RestartingWorker<'sampler'> {
  private threads = 1

  constructor(supervisor: Supervisor, log?: string) {
    super(
      () => supervisor.start('sampler', { log, heartbeatTimeoutSeconds: HEARTBEAT_TIMEOUT_SECONDS }),
      (worker) => this.sendThreads(worker),
    )
  }

  useThreads(threads: number): void {
    this.threads = threads
    this.sendThreads(this.running)
  }

  /** Samples an action for each prompt, and retries if the worker dies. Make one call at a time. */
  async act(input: Input<typeof samplerCalls.act>, signal: AbortSignal) {
    return (await this.use((worker) => worker.call('act', input, { signal }), signal)).actions
  }

  private sendThreads(worker: WorkerOf<'sampler'> | undefined): void {
    // A failure is ignored here, since the next `act` will find a dead worker and restart it.
    worker?.call('threads', { threads: this.threads }).catch(() => {})
  }
}
