/** Writes many replies at once with one model and its adapters. docs/engine.md describes how. */
import { picturesIn } from '../../contract/picture'
import type { Completion, CompletionDelta, CompletionRequest } from '../../contract/workers/completer'
import { readAdapter } from '../../models/adapters/adapter-file'
import { Lora } from '../../models/adapters/lora'
import { LanguageModel } from '../../models/language-model'
import { layerTotal } from '../../models/model-spec'
import type { DeviceOptions } from '../../tensor/device'
import { openVocabulary, type Vocabulary } from '../../tokenization/vocabulary'
import { PromptPictures } from '../prompt-pictures'
import { affordableStates } from '../state-cache'
import { Prompter } from './opening'
import { DEFAULT_LIMITS, type Limits, Scheduler } from './scheduler'
import { Spelling } from './spelling'
import { Writer } from './writer'

/** Adapters that no reply is using stay loaded, up to this many. */
const IDLE_ADAPTERS = 4
/** The KV cache and any recurrent states may take this share of the free memory, within these numbers of cells. */
const CACHE_SHARE = 0.4
const [MIN_CELLS, MAX_CELLS] = [2048, 32_768]
/** It is kept to this size, unless one sequence as long as the model's context needs more. */
const USUAL_CELLS = 8192

function cellsFor({ spec, device, weightBytes }: LanguageModel, contextLength: number, states: number): number {
  const bytes = CACHE_SHARE * (device.found.freeBytes - weightBytes) - 4 * states * layerTotal(spec, 'stateFloats')
  const affordable = Math.floor(bytes / (4 * layerTotal(spec, 'cacheFloats')))
  return Math.max(MIN_CELLS, Math.min(affordable, MAX_CELLS, Math.max(USUAL_CELLS, contextLength)))
}

/** Only our own kernels compute each token in the same way whatever is beside it. */
const isExact = ({ device }: LanguageModel) => device.kernels !== undefined

/** The limits that suit a model and the free memory, apart from those that are `given`. */
export function limitsFor(model: LanguageModel, contextLength: number, given: Partial<Limits> = {}): Limits {
  const { states = affordableStates(model), cells = cellsFor(model, contextLength, states) } = given
  return { ...DEFAULT_LIMITS, ...(!isExact(model) && { draftedPass: 0 }), ...given, cells, states }
}

export class Completer implements AsyncDisposable {
  private readonly scheduler: Scheduler
  private readonly prompter: Prompter
  private readonly pictures: PromptPictures
  private readonly spelling: Spelling
  /** By path, with the least recently used first. */
  private readonly adapters = new Map<string, { loading: Promise<Lora>; lora?: Lora; users: number }>()

  private constructor(
    private readonly model: LanguageModel,
    private readonly vocabulary: Vocabulary & Disposable,
    limits: Partial<Limits>,
  ) {
    this.scheduler = new Scheduler(model, limitsFor(model, vocabulary.contextLength, limits))
    this.prompter = new Prompter(vocabulary, Math.min(vocabulary.contextLength, this.scheduler.limits.cells))
    this.pictures = new PromptPictures(model.device, this.scheduler.turns)
    this.spelling = new Spelling(model.gguf, vocabulary)
  }

  static async open(path: string, options: DeviceOptions, limits: Partial<Limits> = {}): Promise<Completer> {
    const model = await LanguageModel.load(path, options)
    try {
      return new Completer(model, await openVocabulary(path), limits)
    } catch (error) {
      model[Symbol.dispose]()
      throw error
    }
  }

  get contextLength(): number {
    return this.prompter.contextLength
  }

  get isExact(): boolean {
    return isExact(this.model)
  }

  async complete(
    request: CompletionRequest,
    signal: AbortSignal,
    report: (delta: CompletionDelta) => void = () => {},
  ): Promise<Completion> {
    const { scheduler, model } = this
    const opening = this.prompter.open(request)
    const writer = new Writer(request, opening, this.spelling, report)
    void scheduler.turns.take(() => model.device.setThreads(request.threads))
    if ('messages' in request.prompt)
      await this.pictures.encode(picturesIn(request.prompt.messages), request.vision, signal)
    const cachedTokens = await this.withAdapter(request.adapter, (tuning) =>
      scheduler.run({ prompt: opening.prompt, tuning, next: (logits) => writer.next(logits) }, signal),
    )
    return writer.finish(cachedTokens)
  }

  /** Keeps the adapter at `path` loaded while `use` runs. */
  async withAdapter<Result>(path: string | null, use: (lora?: Lora) => Result | Promise<Result>): Promise<Result> {
    if (path === null) return use()
    const { adapters } = this
    const entry = adapters.get(path) ?? { loading: this.load(path), users: 0 }
    adapters.delete(path)
    adapters.set(path, entry)
    entry.users++
    try {
      return await use((entry.lora = await entry.loading))
    } finally {
      entry.users--
      // A file that could not be loaded is tried again next time, since it may have been mended.
      if (!entry.lora && adapters.get(path) === entry) adapters.delete(path)
      this.unloadIdle()
    }
  }

  private async load(path: string): Promise<Lora> {
    const adapter = await readAdapter(path, this.model)
    return this.scheduler.turns.take(() => new Lora(this.model, adapter))
  }

  private unloadIdle(): void {
    const idle = [...this.adapters].filter(([, { users }]) => users === 0)
    for (const [path, { lora }] of idle.slice(0, -IDLE_ADAPTERS)) {
      this.adapters.delete(path)
      // A pass may still be computing with it, for a reply that has been cancelled.
      void this.scheduler.turns.take(() => lora?.[Symbol.dispose]())
    }
  }

  /** Every call must have ended. One that was cancelled ends before its last pass does, so this waits for that. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.scheduler.turns.take(() => {
      for (const { lora } of this.adapters.values()) lora?.[Symbol.dispose]()
      for (const each of [this.pictures, this.scheduler, this.vocabulary, this.model]) each[Symbol.dispose]()
    })
  }
}
