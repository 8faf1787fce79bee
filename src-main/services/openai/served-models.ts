/** The runs and models that a host serves, with their workers. */
import { toFailure } from '../../contract/errors'
import type { Progress } from '../../contract/progress'
import type { CallContext, CallOptions } from '../../contract/protocol'
import type { CompletionDelta } from '../../contract/workers/completer'
import type { Context } from '../../runtime/context'
import { Completers, type Job, type Written } from './completers'
import { ApiError, modelNotFound } from './errors'
import { LabelChoosers } from './label-choosers'
import { isRemoved, refreshServed, resolveServed, type ServedModel } from './served-model'

interface Entry {
  served: ServedModel
  /** The names that it was asked for by, such as a model's path. A request may use these too. */
  aliases: Set<string>
  withdrawal: AbortController
  /** Shared by the requests that arrive together, so that a new checkpoint is hashed once. */
  refreshing?: Promise<void>
}

export class ServedModels implements AsyncDisposable {
  private readonly entries = new Map<string, Entry>()
  private readonly completers: Completers
  private readonly choosers: LabelChoosers
  /** The number of calls to `add` in progress, whose workers belong to no entry yet. */
  private adding = 0

  constructor(private readonly context: Context) {
    this.completers = new Completers(context.supervisor)
    this.choosers = new LabelChoosers(context)
  }

  get all(): ServedModel[] {
    return [...this.entries.values()].map(({ served }) => served)
  }

  /** Loads every target, and then serves them all. */
  async add(names: string[], call: CallContext<Progress>): Promise<void> {
    this.adding++
    try {
      const resolved = new Map<string, ServedModel>()
      for (const name of names) resolved.set(name, await resolveServed(this.context, name, call))
      for (const served of resolved.values()) await this.completers.load(served, call.signal)
      call.signal.throwIfAborted()
      for (const [name, served] of resolved) {
        if (!this.entries.has(served.id))
          this.entries.set(served.id, { served, aliases: new Set(), withdrawal: new AbortController() })
        this.entries.get(served.id)!.aliases.add(name)
      }
    } finally {
      this.adding--
      await this.endUnusedWorkers()
    }
  }

  /** Stops serving the models that match, and fails their requests. */
  async remove(matches: (served: ServedModel) => boolean, reason?: ApiError): Promise<void> {
    for (const [id, { served, withdrawal }] of this.entries) {
      if (!matches(served)) continue
      this.entries.delete(id)
      withdrawal.abort(reason ?? modelNotFound(id, 'It was switched off or removed.'))
    }
    await this.endUnusedWorkers()
  }

  /**
   * Finds the model that a request names. As in chat, its files are verified, and a run answers with the checkpoint
   * that it uses at that moment. `withdrawn` is aborted, with the client's error, if the model stops being served.
   */
  async find(name: string): Promise<{ served: ServedModel; withdrawn: AbortSignal }> {
    const entry = this.entries.get(name) ?? [...this.entries.values()].find(({ aliases }) => aliases.has(name))
    if (!entry) throw modelNotFound(name, `Ask for one of these: ${[...this.entries.keys()].join(', ')}.`)
    await (entry.refreshing ??= this.refresh(entry).finally(() => delete entry.refreshing))
    return { served: entry.served, withdrawn: entry.withdrawal.signal }
  }

  async complete(served: ServedModel, job: Job, options: CallOptions<CompletionDelta>): Promise<Written> {
    try {
      const { confidence, prompt } = job
      const chosen = confidence && 'messages' in prompt && (await this.choosers.choose(served, prompt, options.signal))
      // A prompt that was refused goes on to the completer, whose error says why in OpenAI's terms.
      if (!chosen) return await this.completers.complete(served, job, options)
      const constraint = { type: 'labels' as const, labels: [chosen.label] }
      const completion = await this.completers.complete(served, { ...job, constraint }, options)
      return { ...completion, confidence: chosen.confidence }
    } finally {
      void this.endUnusedWorkers()
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.remove(() => true, new ApiError(503, 'cancelled', 'The server is closing.'))
    await this.completers[Symbol.asyncDispose]()
  }

  private async refresh(entry: Entry): Promise<void> {
    const { id } = entry.served
    if (isRemoved(this.context, entry.served)) throw modelNotFound(id, 'It has been removed.')
    try {
      entry.served = await refreshServed(this.context, entry.served)
    } catch (error) {
      const { code, message } = toFailure(error)
      throw code === 'not_found' ? modelNotFound(id, message) : error
    }
  }

  private async endUnusedWorkers(): Promise<void> {
    if (this.adding === 0) await Promise.all([this.completers.keepOnly(this.all), this.choosers.keepOnly(this.all)])
  }
}
