/** Chooses labels for many prompts at once, by continuous batching. docs/engine.md describes how. */
import { WhetstoneError } from '../contract/errors'
import type { LanguageModel } from '../models/language-model'
import type { Tuning } from '../models/tuning'
import { Graph } from '../tensor/graph'
import { KeyValueCache } from '../tensor/key-value-cache'
import { Operations } from '../tensor/operations'
import { type Choice, LabelSearch } from './label-search'
import type { LabelNode } from './label-tree'
import { PrefixCache } from '../sampling/prefix-cache'
import { pastTile, type Slot } from '../sampling/slot'
import { StateCache } from '../sampling/state-cache'
import { Turns } from '../sampling/turns'

export interface Limits {
  /** The most tokens in one forward pass. A longer prompt takes several, but a picture's tile is never cut. */
  passTokens: number
  /** The cells of the KV cache, beyond those of the longest prompt. No prompt is started while all are in use. */
  cells: number
  /** The most saved states of a model that has recurrent layers. By default, the free memory decides. */
  states?: number
}

const LIMITS: Limits = { passTokens: 384, cells: 2048 }

interface Request {
  prompt: readonly number[]
  labels: LabelNode
  signal: AbortSignal | undefined
  resolve: (choice: Choice) => void
  reject: (error: unknown) => void
}

/** A prompt that has been started. Its search waits for the logits that follow the token `end`. */
interface Row extends Request {
  search: LabelSearch<Slot>
  end: Slot
  held: Slot[]
}

export class Classifier implements Disposable {
  /** Each pass takes a turn. So must anything else that uses the device. */
  readonly turns = new Turns()
  private readonly prefixes: PrefixCache
  private readonly cache: KeyValueCache
  private readonly waiting: Request[] = []
  private readonly started = new Set<Row>()
  private isRunning = false
  /** A pass that fails leaves the cache in an unknown state, so every later prompt fails too. */
  private failure: { error: unknown } | undefined

  /** The caller disposes of `model` and `tuning`. */
  constructor(
    private readonly model: LanguageModel,
    private readonly tuning?: Tuning,
    private readonly limits = LIMITS,
  ) {
    this.cache = new KeyValueCache(model.device)
    this.prefixes = new PrefixCache(StateCache.for(model, limits.states))
  }

  /** The cells of the KV cache that have been used. */
  get cells(): number {
    return this.prefixes.cells
  }

  /** Returns the likeliest of `labels` after the tokens of `prompt`. Calls may overlap, and then share passes. */
  classify(prompt: readonly number[], labels: LabelNode, signal?: AbortSignal): Promise<Choice> {
    return new Promise((resolve, reject) => {
      if (this.failure) throw this.failure.error
      if (labels.children.length === 0) return resolve({ label: labels.label, log_probabilities: [0] })
      this.waiting.push({ prompt, labels, signal, resolve, reject })
      if (!this.isRunning) void this.run()
    })
  }

  private async run(): Promise<void> {
    this.isRunning = true
    try {
      // Wait for the requests that arrived together with the first.
      await new Promise(setImmediate)
      while (this.started.size + this.waiting.length > 0) {
        await this.turns.take(async () => {
          const { batch, ready } = this.schedule()
          if (batch.size > 0) await this.pass(batch, ready)
        })
      }
    } catch (error) {
      this.failure = { error }
      for (const { reject } of [...this.started, ...this.waiting.splice(0)]) reject(error)
    }
    this.isRunning = false
  }

  /** Fills a pass, oldest prompt first. `ready` has the rows that it gives logits to. */
  private schedule(): { batch: Set<Slot>; ready: Row[] } {
    const [batch, ready] = [new Set<Slot>(), [] as Row[]]
    for (const row of this.rows()) {
      if (row.signal?.aborted) {
        this.finish(row).reject(row.signal.reason)
        continue
      }
      // The cache keeps no logits, so the last token is computed even if an identical prompt has left it there.
      const missing = [row.end]
      for (let slot = row.end.parent!; !slot.resumable && !batch.has(slot); slot = slot.parent!) missing.push(slot)
      const count = pastTile(missing.reverse(), this.limits.passTokens - batch.size)
      for (const slot of missing.slice(0, count)) batch.add(slot)
      if (count === missing.length) ready.push(row)
      if (batch.size >= this.limits.passTokens) break
    }
    return { batch, ready }
  }

  /** Yields the rows that have been started, and then starts more for as long as the cache has room. */
  private *rows(): Generator<Row> {
    const { prefixes, started, waiting } = this
    yield* started
    const most = prefixes.states?.sequences ?? Infinity
    while (waiting.length > 0 && (started.size === 0 || !prefixes.isFull) && started.size < most) {
      const request = waiting.shift()!
      prefixes.limit = Math.max(prefixes.limit, this.limits.cells + request.prompt.length)
      const held: Slot[] = []
      const prompt = prefixes.extend(prefixes.root, request.prompt, held)
      const end = prefixes.extend(prompt, request.labels.tokens, held)
      const row = { ...request, search: new LabelSearch(request.labels, prompt), end, held }
      started.add(row)
      yield row
    }
  }

  private async pass(batch: Set<Slot>, ready: Row[]): Promise<void> {
    const { model, tuning, cache, prefixes } = this
    // A search may come back to any of its choices.
    const { order, tree, ...cached } = prefixes.plan(prefixes.root, batch, { wanted: ready.map(({ end }) => end) })
    const options = ready.map(({ search }) => search.next!.node.children.map(({ tokens }) => tokens[0]!))
    const columns = new Map([...new Set(options.flat())].map((token, column) => [token, column]))
    // A pass in the middle of a long prompt has no choice to make. It asks for one logit so that every layer runs.
    const [places, among] =
      ready.length > 0
        ? [Int32Array.from(ready, ({ end }) => order.indexOf(end)), Int32Array.from(columns.keys())]
        : [Int32Array.of(0), Int32Array.of(0)]

    await cache.reserve(prefixes.cells, prefixes.states)
    using graph = new Graph(model.device)
    const how = { tuning, cached: { cache, ...cached } }
    const logits = await graph.evaluate(await model.someLogits(new Operations(graph), { tree, places, among }, how))
    if (!logits.every(Number.isFinite)) throw notFinite(tuning)

    ready.forEach((row, index) => {
      const own = options[index]!.map((token) => logits[index * among.length + columns.get(token)!]!)
      row.search.advance(own, row.end)
      const { next } = row.search
      if (next) row.end = prefixes.extend(next.after, next.node.tokens, row.held)
      else this.finish(row).resolve(row.search.choice)
    })
  }

  private finish(row: Row): Row {
    this.started.delete(row)
    this.prefixes.release(row.held)
    return row
  }

  [Symbol.dispose](): void {
    this.cache[Symbol.dispose]()
  }
}

function notFinite(tuning: Tuning | undefined): WhetstoneError {
  return tuning
    ? new WhetstoneError(
        'diverged',
        "With these trained weights the labels' probabilities are not finite numbers.",
        'Train again with a lower learning rate.',
      )
    : new WhetstoneError(
        'bad_model',
        'The model gives the labels probabilities that are not finite numbers.',
        'Download or convert it again.',
      )
}
