import type { Supervisor, WorkerName, WorkerOf } from './supervisor'

const IDLE_MS = 60_000

/** Starts a worker on first use and keeps it alive for a minute after the last, so that its caches can be reused. */
export class WarmWorker<Name extends WorkerName> {
  private worker: WorkerOf<Name> | undefined
  private users = 0
  private idleTimer: NodeJS.Timeout | undefined

  constructor(
    private readonly supervisor: Supervisor,
    private readonly name: Name,
  ) {}

  async use<Result>(work: (worker: WorkerOf<Name>) => Promise<Result>): Promise<Result> {
    clearTimeout(this.idleTimer)
    const worker = (this.worker = this.worker?.alive ? this.worker : this.supervisor.start(this.name))
    this.users++
    try {
      return await work(worker)
    } finally {
      if (--this.users === 0) this.idleTimer = setTimeout(() => this.worker?.[Symbol.dispose](), IDLE_MS).unref()
    }
  }
}
