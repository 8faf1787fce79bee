/** Continuous batching: decides which tokens of which replies each forward pass computes. */
import { MAX_BATCHED_REPLIES } from '../../contract/workers/completer'
import type { LanguageModel } from '../../models/language-model'
import type { Tuning } from '../../models/tuning'
import { Graph } from '../../tensor/graph'
import { KeyValueCache } from '../../tensor/key-value-cache'
import { Operations, primitivesFor } from '../../tensor/operations'
import { layOut, newRoot, PrefixCache, type Slot } from '../prefix-cache'
import type { Logits } from './choose-token'

export interface Limits {
  /** The most cells of the KV cache. No prompt and its reply may be longer. */
  cells: number
  replies: number
  /** The most tokens of prompts in one pass, which bounds how long a prompt holds up the replies beside it. */
  promptTokens: number
}

export const DEFAULT_LIMITS = { replies: MAX_BATCHED_REPLIES, promptTokens: 256 }
/** The cache grows to this many cells to keep finished prompts, and further only for replies in progress. */
const KEPT_CELLS = 2048
/** A reply starts only if this many cells are left for each one in progress, so that it is not soon set aside. */
const HEADROOM = 16

export interface Job {
  prompt: readonly number[]
  tuning: Tuning | undefined
  /** Is given the logits after the tokens so far. It returns the next token, or undefined to finish. */
  next(logits: Logits): number | undefined
}

interface Sequence {
  job: Job
  tokens: number[]
  /** A slot for each token, or none while the sequence waits. */
  slots: Slot[]
  /** The number of the last pass that it was in. */
  lastPass: number
  cachedTokens?: number
  resolve: () => void
  reject: (error: unknown) => void
}

export class Scheduler implements Disposable {
  private prefixes = new PrefixCache()
  private cache: KeyValueCache
  private roots = new WeakMap<object, Slot>()
  /** Both are in order of arrival, and every running sequence came before every waiting one. */
  private waiting: Sequence[] = []
  private running: Sequence[] = []
  private readonly chores: (() => void)[] = []
  private passes = 0
  private isBusy = false

  /** The caller disposes of `model`, once no job is left. */
  constructor(
    private readonly model: LanguageModel,
    readonly limits: Limits,
  ) {
    this.cache = new KeyValueCache(model.device)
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

  /** Calls `chore` when no pass is being computed, as a change to the device needs. */
  async betweenPasses<Result>(chore: () => Result): Promise<Result> {
    if (!this.isBusy) return chore()
    return new Promise((resolve, reject) => this.chores.push(() => void (async () => chore())().then(resolve, reject)))
  }

  private async work(): Promise<void> {
    this.isBusy = true
    while (this.running.length + this.waiting.length > 0) {
      // Take in the calls that have arrived, including those that answer the replies just finished.
      await new Promise(setImmediate)
      this.admit()
      if (this.running.length > 0) await this.step()
      for (const chore of this.chores.splice(0)) chore()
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
    while (waiting.length > 0 && running.length < limits.replies) {
      const { job, tokens, slots } = waiting[0]!
      const root = this.rootOf(job.tuning)
      const needed = prefixes.held + prefixes.cost(root, tokens) + HEADROOM * (running.length + 1)
      if (running.length > 0 && needed > limits.cells) break
      const shared = tokens.length - prefixes.cost(root, tokens)
      prefixes.extend(root, tokens, slots)
      const known = Math.max(shared, slots.findLastIndex(({ computed }) => computed) + 1)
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
    const { batch, ready } = this.fill(members)
    try {
      const rows = await this.compute(batch, ready, tuning)
      ready.forEach((sequence, index) => this.advance(sequence, rows[index]!))
    } catch (error) {
      for (const member of members) this.remove(member).reject(error)
      this.clearCache()
    }
  }

  /**
   * Chooses a pass's tokens. Every reply gets its next one, and prompts share the rest equally, so that a short prompt
   * never waits for a long one. `ready` has the sequences whose last token is among them.
   */
  private fill(members: Sequence[]): { batch: Set<Slot>; ready: Sequence[] } {
    const [batch, ready] = [new Set<Slot>(), [] as Sequence[]]
    // The cache keeps no logits, so the last token is computed even if another sequence has left it there.
    const missingFrom = ({ slots }: Sequence) =>
      slots.slice(0, -1).findLastIndex((slot) => slot.computed || batch.has(slot)) + 1
    const byNeed = members
      .map((sequence) => ({ sequence, need: sequence.slots.length - missingFrom(sequence) }))
      .sort((one, other) => one.need - other.need)
    let room = this.limits.promptTokens
    byNeed.forEach(({ sequence }, index) => {
      const first = missingFrom(sequence)
      const taken = sequence.slots.slice(first, first + 1 + Math.floor(room / (byNeed.length - index)))
      for (const slot of taken) batch.add(slot)
      room -= taken.length - 1
      if (first + taken.length === sequence.slots.length) ready.push(sequence)
    })
    return { batch, ready }
  }

  private async compute(batch: Set<Slot>, ready: Sequence[], tuning: Tuning | undefined): Promise<Logits[]> {
    const { model, cache, prefixes } = this
    const { order, tree, ...cached } = layOut(this.rootOf(tuning), batch)
    // A pass in the middle of a long prompt needs no logits. It asks for one row so that every layer runs.
    const places =
      ready.length > 0 ? Int32Array.from(ready, ({ slots }) => order.indexOf(slots.at(-1)!)) : Int32Array.of(0)
    await cache.reserve(prefixes.cells)
    using graph = new Graph(model.device)
    const logits = await model.nextLogits(
      new Operations(graph),
      { tree, places },
      { tuning, cached: { cache, ...cached } },
    )
    let all!: Float32Array
    graph.observe(logits, (values) => (all = values))
    // Any one token's log-probability gives the softmax's divisor, which a kernel finds far faster than JavaScript.
    const ofFirstToken = await graph.evaluate(
      primitivesFor(graph).crossEntropy(logits, new Int32Array(places.length), undefined).output,
    )
    for (const slot of order) slot.computed = true
    const width = model.spec.vocabulary
    return ready.map((_, row) => {
      const values = all.subarray(row * width, (row + 1) * width)
      return { values, logSum: values[0]! - ofFirstToken[row]! }
    })
  }

  private advance(sequence: Sequence, logits: Logits): void {
    const { job, tokens, slots } = sequence
    const wasCancelled = slots.length === 0
    if (wasCancelled) return
    try {
      const token = job.next(logits)
      if (token === undefined) return this.remove(sequence).resolve()
      // The job may have cancelled itself, through its caller.
      if (slots.length === 0) return
      tokens.push(token)
      this.prefixes.extend(slots.at(-1)!, [token], slots)
    } catch (error) {
      this.remove(sequence).reject(error)
    }
  }

  private rootOf(tuning: Tuning | undefined): Slot {
    const key = tuning ?? this.model
    if (!this.roots.has(key)) this.roots.set(key, newRoot())
    return this.roots.get(key)!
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
    this.prefixes = new PrefixCache()
    this.roots = new WeakMap()
  }

  [Symbol.dispose](): void {
    this.cache[Symbol.dispose]()
  }
}
