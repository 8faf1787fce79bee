/** Gives a run's label and its calibrated confidence, as `predict` does. Its workers start on first use. */
import type { Prompt } from '../../contract/task'
import { confidenceAt } from '../../metrics/task/calibration'
import type { Context } from '../../runtime/context'
import { temperatureOf } from '../tasks/calibration'
import { type Outcome, Predictor } from '../tasks/predictor'
import type { ServedModel } from './served-model'

interface Entry {
  /** The checkpoint and the number of threads, both of which a predictor keeps for life. */
  key: string
  predictor: Promise<Predictor>
  calls: number
  hasFailed: boolean
}

export class LabelChoosers {
  private readonly entries = new Set<Entry>()

  constructor(private readonly context: Context) {}

  /** Returns undefined for a prompt that is refused. */
  async choose(served: ServedModel, prompt: Prompt, signal?: AbortSignal) {
    const entry = this.entryFor(served)
    let outcome: Outcome | undefined
    entry.calls++
    try {
      for await (const only of (await entry.predictor).predict([prompt], signal)) outcome = only
    } catch (error) {
      entry.hasFailed ||= !signal?.aborted
      throw error
    } finally {
      entry.calls--
    }
    if (!outcome || 'refused' in outcome) return undefined
    const confidence = confidenceAt(outcome.log_probabilities!, temperatureOf(this.context, served))
    return { label: outcome.reply.content, confidence }
  }

  /** Ends each idle worker that has failed, or that none of these models needs. */
  async keepOnly(models: ServedModel[]): Promise<void> {
    const needed = models.map((served) => this.keyOf(served))
    const unused = [...this.entries].filter(
      ({ key, calls, hasFailed }) => !calls && (hasFailed || !needed.includes(key)),
    )
    for (const entry of unused) this.entries.delete(entry)
    await Promise.allSettled(unused.map(async ({ predictor }) => (await predictor)[Symbol.asyncDispose]()))
  }

  private keyOf({ trained }: ServedModel): string {
    return `${this.context.supervisor.threads} ${trained?.path}`
  }

  private entryFor(served: ServedModel): Entry {
    const key = this.keyOf(served)
    for (const entry of this.entries) if (entry.key === key && !entry.hasFailed) return entry
    const predictor = Predictor.open(this.context, served, { task: served.task! })
    const entry = { key, predictor, calls: 0, hasFailed: false }
    this.entries.add(entry)
    return entry
  }
}
