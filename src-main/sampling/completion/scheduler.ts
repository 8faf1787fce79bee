/** Continuous batching: decides which tokens of which replies each forward pass computes. */
import { MAX_BATCHED_REPLIES } from '../../contract/workers/completer'
import type { LanguageModel } from '../../models/language-model'
import type { Tuning } from '../../models/tuning'
import { KeyValueCache } from '../../tensor/key-value-cache'
import { type Layout, PrefixCache } from '../prefix-cache'
import { newRoot, type Slot } from '../slot'
import { StateCache } from '../state-cache'
import { Turns } from '../turns'
import type { Logits } from './choose-token'
import { Drafts } from './drafts'
import { compute, fill } from './pass'

export interface Limits {
  /** The most cells of the KV cache. No prompt and its reply may be longer. */
  cells: number
  /** The most saved states of a model that has recurrent layers. They limit `replies` too. */
  states: number
  replies: number
  /** The most tokens of prompts in one pass, which bounds how long a prompt holds up the replies beside it. */
  promptTokens: number
  /**
   * A pass is filled up to this many tokens with guesses, as in speculative decoding. They cost little, since most of a
   * small pass's time goes on unpacking the weights.
   */
  draftedPass: number
}

export const DEFAULT_LIMITS = { replies: MAX_BATCHED_REPLIES, promptTokens: 256, draftedPass: 16 }
/** The cache grows to this many cells to keep finished prompts, and further only for replies in progress. */
const KEPT_CELLS = 2048
/** A reply starts only if this many cells are left for each one in progress, so that it is not soon set aside. */
const HEADROOM = 16
/** A finished reply is remembered with this many of its prompt's last tokens. */
const LEAD_TOKENS = 4

export interface Job {
  prompt: readonly number[]
  tuning: Tuning | undefined
  /** Is given the logits after the tokens so far. It returns the next token, or undefined to finish. */
  next(logits: Logits): number | undefined
}

interface Sequence {
  job: Job
  tokens: number[]
  /** A slot for each token, and during a pass for each guess. It has none while it waits. */
  slots: Slot[]
  /** The number of the last pass that it was in. */
  lastPass: number
  cachedTokens?: number
  resolve: () => void
  reject: (error: unknown) => void
}

/** What is kept for the base model, and for each adapter: its tree of cached tokens, and its recent replies. */
interface Memory {
  root: Slot
  drafts: Drafts
}

/** The slot from which a sequence would go on. Its last token is not one, since the cache keeps no logits. */
const resumePoint = ({ slots, tokens }: Sequence) =>
  slots.findLast((slot, index) => index < tokens.length - 1 && slot.resumable)

export class Scheduler implements Disposable {
  /** Each pass takes a turn. So must anything else that uses or changes the device. */
  readonly turns = new Turns()
  private prefixes: PrefixCache
  private cache: KeyValueCache
  private memories = new WeakMap<object, Memory>()
  /** Both are in order of arrival, and every running sequence came before every waiting one. */
  private waiting: Sequence[] = []
  private running: Sequence[] = []
  /** The tokens of replies, and the guesses, whose recurrent states are dropped once no reply goes on from them. */
  private readonly tips = new Set<Slot>()
  private passes = 0
  private isBusy = false

  /** The caller disposes of `model`, once no job is left. */
  constructor(
    private readonly model: LanguageModel,
    readonly limits: Limits,
  ) {
    this.cache = new KeyValueCache(model.device)
    this.prefixes = new PrefixCache(StateCache.for(model, limits.states))
  }

  /** Runs a job to its end, and returns how many of its prompt's tokens other jobs had computed. */
  async run(job: Job, signal: AbortSignal): Promise<number> {
    signal.throwIfAborted()
    let sequence!: Sequence
    const cancel = () => this.remove(sequence).reject(signal.reason)
    signal.addEventListener('abort', cancel)
    await new Promise<void>((resolve, reject) => {
      sequence = { job, tokens: [...job.prompt], slots: [], lastPass: 0, resolve, reject }
      this.waiting.push(sequence)
      if (!this.isBusy) void this.work()
    }).finally(() => signal.removeEventListener('abort', cancel))
    return sequence.cachedTokens!
  }

  private async work(): Promise<void> {
    this.isBusy = true
    while (this.running.length + this.waiting.length > 0) {
      // Take in the calls that have arrived.
      await new Promise(setImmediate)
      await this.turns.take(async () => {
        this.admit()
        if (this.running.length > 0) await this.step()
      })
    }
    this.isBusy = false
  }

  /**
   * Starts waiting sequences while there is room. Replies grow, so when the cache is full the youngest is set aside.
   * Whatever it loses of the cache is computed again later, with the same result.
   */
  private admit(): void {
    const { prefixes, limits, running, waiting } = this
    prefixes.limit = Math.min(KEPT_CELLS, limits.cells)
    while (running.length > 1 && prefixes.held + running.length > limits.cells) this.setAside(running.pop()!)
    const replies = Math.min(limits.replies, prefixes.states?.sequences ?? Infinity)
    while (waiting.length > 0 && running.length < replies) {
      const { job, tokens, slots } = waiting[0]!
      const { root } = this.memoryOf(job.tuning)
      const cost = prefixes.cost(root, tokens)
      if (running.length > 0 && prefixes.held + cost + HEADROOM * (running.length + 1) > limits.cells) break
      prefixes.extend(root, tokens, slots)
      // Tokens that a running sequence holds will be shared, unless a recurrent state has moved past them.
      const shared = prefixes.states ? 0 : tokens.length - cost
      const known = Math.max(shared, (resumePoint(waiting[0]!)?.position ?? -1) + 1)
      waiting[0]!.cachedTokens ??= Math.min(known, tokens.length - 1)
      running.push(waiting.shift()!)
    }
  }

  /** Computes one pass for the adapter that has waited longest. */
  private async step(): Promise<void> {
    const { tuning } = this.running.reduce((one, other) => (other.lastPass < one.lastPass ? other : one)).job
    const members = this.running.filter(({ job }) => job.tuning === tuning)
    this.passes++
    for (const member of members) member.lastPass = this.passes
    const { batch, ready } = fill(members, this.limits.promptTokens)
    const spare = Math.min(this.limits.draftedPass - batch.size, this.limits.cells - this.prefixes.held - ready.length)
    const outputs = ready.map((sequence) => this.draft(sequence, Math.floor(spare / ready.length)))
    for (const slot of outputs.flat()) batch.add(slot)
    try {
      const layout = this.plan(this.memoryOf(tuning).root, batch, outputs)
      await this.cache.reserve(this.prefixes.cells, this.prefixes.states)
      const rows = await compute(this.model, this.cache, { tuning, layout, outputs: outputs.flat() })
      ready.forEach((sequence, index) => this.advance(sequence, rows.splice(0, outputs[index]!.length)))
    } catch (error) {
      for (const member of members) this.remove(member).reject(error)
      this.clearCache()
    }
  }

  /**
   * A recurrent state is saved after each reply's own last token, since the guesses that follow it may be wrong, and
   * just before a prompt's last token, from where the same prompt can be answered again.
   */
  private plan(root: Slot, batch: ReadonlySet<Slot>, outputs: Slot[][]): Layout {
    const { prefixes, running, tips } = this
    if (!prefixes.states) return prefixes.plan(root, batch, {})
    const needed = new Set(running.flatMap((sequence) => resumePoint(sequence) ?? []))
    for (const tip of tips) if (!needed.has(tip) && tips.delete(tip)) prefixes.states.drop(tip)
    for (const slot of outputs.flat()) tips.add(slot)
    const prompts = running.flatMap(({ job, slots }) => slots[job.prompt.length - 2] ?? [])
    return prefixes.plan(root, batch, { needed, wanted: [...outputs.map(([own]) => own!), ...prompts] })
  }

  /** Adds slots for up to `most` guessed tokens, and returns them after the slot of the sequence's own last token. */
  private draft({ job, tokens, slots }: Sequence, most: number): Slot[] {
    if (most > 0) this.prefixes.extend(slots.at(-1)!, this.memoryOf(job.tuning).drafts.guess(tokens, most), slots)
    return slots.slice(tokens.length - 1)
  }

  /** Gives a job the logits after its last token, and then those after each guess, for as long as it agrees. */
  private advance(sequence: Sequence, rows: Logits[]): void {
    const { job, tokens, slots } = sequence
    const isCancelled = () => slots.length === 0
    try {
      for (const logits of rows) {
        if (isCancelled()) return
        const token = job.next(logits)
        if (token === undefined) {
          this.memoryOf(job.tuning).drafts.remember(tokens.slice(Math.max(0, job.prompt.length - LEAD_TOKENS)))
          // The conversation's next turn may go on from here.
          this.tips.delete(slots.slice(0, tokens.length).findLast(({ resumable }) => resumable)!)
          return this.remove(sequence).resolve()
        }
        if (slots[tokens.push(token) - 1]?.token !== token) break
      }
      if (isCancelled()) return
      this.prefixes.release(slots.splice(tokens.length - 1))
      this.prefixes.extend(slots.at(-1)!, tokens.slice(-1), slots)
    } catch (error) {
      this.remove(sequence).reject(error)
    }
  }

  private memoryOf(tuning: Tuning | undefined): Memory {
    const key = tuning ?? this.model
    if (!this.memories.has(key)) this.memories.set(key, { root: newRoot(), drafts: new Drafts() })
    return this.memories.get(key)!
  }

  private setAside(sequence: Sequence): void {
    this.prefixes.release(sequence.slots.splice(0))
    this.waiting.unshift(sequence)
  }

  private remove(sequence: Sequence): Sequence {
    this.prefixes.release(sequence.slots.splice(0))
    this.running = this.running.filter((other) => other !== sequence)
    this.waiting = this.waiting.filter((other) => other !== sequence)
    return sequence
  }

  /** A pass that fails, as for lack of memory, leaves the cache in an unknown state. */
  private clearCache(): void {
    for (const sequence of this.running.splice(0).reverse()) this.setAside(sequence)
    this.cache[Symbol.dispose]()
    this.cache = new KeyValueCache(this.model.device)
    this.prefixes = new PrefixCache(StateCache.for(this.model, this.limits.states))
    this.memories = new WeakMap()
  }

  [Symbol.dispose](): void {
    this.cache[Symbol.dispose]()
  }
}
