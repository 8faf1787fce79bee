/** The server's workers. Each base model has one, so the runs on it share its weights and are batched together. */
import { toFailure } from '../../contract/errors'
import type { CallOptions, Input } from '../../contract/protocol'
import { templateSettingsOf } from '../../contract/template-settings'
import type { completerCalls, Completion, CompletionDelta } from '../../contract/workers/completer'
import type { Supervisor, WorkerOf } from '../../runtime/supervisor'
import { ApiError } from './errors'
import type { ServedModel } from './served-model'

/** One reply to write, with nothing yet said of the model that writes it. `confidence` asks for that of its label. */
export type Job = Omit<Input<typeof completerCalls.complete>, 'model' | 'adapter' | 'threads'> & {
  confidence?: boolean
}
export type Written = Completion & { confidence?: number }

export class Completers implements AsyncDisposable {
  /** Keyed by the model's file. `calls` counts those in progress. */
  private readonly workers = new Map<string, { worker: WorkerOf<'completer'>; calls: number }>()

  constructor(private readonly supervisor: Supervisor) {}

  async load({ files }: ServedModel, signal: AbortSignal): Promise<void> {
    await this.use(files.model, (worker, threads) => worker.call('load', { ...files, threads }, { signal }))
  }

  async complete(
    { files, run, model, reasons }: ServedModel,
    job: Job,
    options: CallOptions<CompletionDelta>,
  ): Promise<Completion> {
    const input = { ...job, ...files, adapter_reasons: reasons, ...templateSettingsOf(run, model) }
    try {
      return await this.use(files.model, (worker, threads) => worker.call('complete', { ...input, threads }, options))
    } catch (error) {
      const { code, message } = toFailure(error)
      if (code !== 'limit_exceeded') throw error
      const param = 'text' in job.prompt ? 'prompt' : 'messages'
      throw new ApiError(400, 'context_length_exceeded', `${message} Send a shorter one.`, param)
    }
  }

  /** Ends each idle worker that none of these models needs, which frees its memory. */
  async keepOnly(models: ServedModel[]): Promise<void> {
    const needed = new Set(models.map(({ files }) => files.model))
    await this.end([...this.workers].filter(([path, { calls }]) => calls === 0 && !needed.has(path)))
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.end([...this.workers])
  }

  private async end(entries: [string, { worker: AsyncDisposable }][]): Promise<void> {
    for (const [path] of entries) this.workers.delete(path)
    await Promise.all(entries.map(async ([, { worker }]) => worker[Symbol.asyncDispose]()))
  }

  /** Starts the model's worker if it has none, as after a crash. The busy workers share the cores that are free. */
  private async use<Result>(
    path: string,
    work: (worker: WorkerOf<'completer'>, threads: number) => Promise<Result>,
  ): Promise<Result> {
    if (!this.workers.get(path)?.worker.alive)
      this.workers.set(path, { worker: this.supervisor.start('completer'), calls: 0 })
    const entry = this.workers.get(path)!
    entry.calls++
    try {
      const busy = [...this.workers.values()].filter(({ calls }) => calls > 0).length
      return await work(entry.worker, Math.max(1, Math.floor(this.supervisor.threads / busy)))
    } finally {
      entry.calls--
    }
  }
}
