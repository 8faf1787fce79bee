/** The file that each run was last given to predict. It outlasts a reload, after which the host goes on with it. */
import { Predicted, PromptReading } from '@contract/calls/predictions'
import { WhetstoneError } from '@contract/errors'
import { tableFormats } from '@contract/tables'
import { z } from 'zod'
import { call } from '../../api/connection'
import { type Dropped, isSheet, locateDropped } from '../../api/dropped'
import { fileName } from '../../api/files'
import { SavedStore } from '../../api/saved-store'
import { memoizeByKey } from '../../api/store'
import { Task, type TaskOptions } from '../../api/task'

const Source = PromptReading.pick({ map: true, sheet: true, header_row: true }).extend({
  name: z.string(),
  path: z.string(),
})
export type Source = z.infer<typeof Source>

/** A file with no `result` is being predicted, unless the user has cancelled that. */
const Job = z.object({ source: Source, isCancelled: z.boolean().optional(), result: Predicted.optional() })

/** The format of the result, or null for that of the file that was given. */
export const outputFormat = new SavedStore('whetstone.predictions.format', z.enum(tableFormats).nullable(), null)

class Predicting {
  readonly task = new Task<Predicted>()
  readonly job: SavedStore<z.infer<typeof Job> | null>

  constructor(private readonly run: string) {
    this.job = new SavedStore(`whetstone.predictions.${run}`, Job.nullable(), null)
    let before = this.task.get().status
    // Cancel and Dismiss both reset the task. Cancelled work can be taken up again, and a dismissed failure is forgotten.
    this.task.subscribe(() => {
      const [{ status }, job] = [this.task.get(), this.job.get()]
      if (status === 'idle') this.job.set(job && before === 'working' ? { ...job, isCancelled: true } : null)
      before = status
    })
  }

  takeDropped(items: Dropped[]): void {
    if (items.length === 0) return
    this.job.set(null)
    this.start(async (options) => {
      if (items.filter(isSheet).length <= 1) return locateDropped(items, options)
      throw new WhetstoneError('bad_request', 'Several files were dropped at once.', 'Drop one at a time.')
    })
  }

  takePath(path: string): void {
    this.predict({ name: fileName(path), path })
  }

  predict(source: Source): void {
    this.start(() => source)
  }

  /** Goes on with a file that was being predicted when the page was reloaded or closed. */
  resume(): void {
    const job = this.job.get()
    if (job && !job.result && !job.isCancelled && this.task.get().status === 'idle') this.predict(job.source)
  }

  private start(locate: (options: TaskOptions) => Source | Promise<Source>): void {
    this.task.start(async (options) => {
      const source = await locate(options)
      options.signal.throwIfAborted()
      this.job.set({ source })
      const { name, path: data, ...reading } = source
      const input = { target: this.run, data, format: outputFormat.get() ?? undefined, ...reading }
      const result = await call('predictions.create', input, options).catch((error: unknown) => {
        if (!(error instanceof WhetstoneError && error.code === 'not_found' && error.message.includes(data)))
          throw error
        const hint = 'Drop it again. The rows that were already predicted are kept.'
        throw new WhetstoneError('not_found', `${name} is no longer where it was.`, hint)
      })
      if (!options.signal.aborted) this.job.set({ source, result })
      return result
    })
  }
}

export const predictingOf = memoizeByKey((run) => new Predicting(run))
