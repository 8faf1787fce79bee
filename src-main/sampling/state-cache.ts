/**
 * Decides after which tokens the states of recurrent layers are saved. One state can take tens of megabytes, so only a
 * few are kept, and a sequence goes on from the nearest. The tokens since then are computed again, with the same result.
 */
import type { LanguageModel } from '../models/language-model'
import { layerTotal } from '../models/model-spec'
import type { Slot } from './slot'

/** In one pass a sequence may need a state to start from, one at its end, and one where it parts from another. */
const STATES_PER_SEQUENCE = 3
const [MIN_STATES, MAX_STATES] = [8, 256]
/** The states may take this share of the memory that is free, and no more than the weights or these bytes. */
const [MEMORY_SHARE, USUAL_BYTES] = [0.2, 2 ** 30]
/** The cache grows to this many states to keep those of finished sequences, and further only for running ones. */
const KEPT_STATES = 16

/** How many states a model's cache may hold. */
export function affordableStates({ spec, device, weightBytes }: LanguageModel): number {
  const bytes = Math.min(MEMORY_SHARE * (device.found.freeBytes - weightBytes), Math.max(USUAL_BYTES, weightBytes))
  const count = Math.floor(bytes / (4 * layerTotal(spec, 'stateFloats')))
  return count > MIN_STATES ? Math.min(count, MAX_STATES) : MIN_STATES
}

export interface Priorities {
  /** The slots from which sequences outside the pass will go on. Their states are kept. */
  needed?: Iterable<Slot>
  /** Slots from which a later pass may go on. Those in this pass get a state if there is room. */
  wanted?: Iterable<Slot>
}

export class StateCache {
  /** The number of rows that have been handed out. Row 0 is the state of every root. */
  rows = 1
  /** The row of each slot that has a state, with the least recently used first. */
  private readonly saved = new Map<Slot, number>()
  private readonly free: number[] = []

  /** `limit` is the most rows. */
  constructor(readonly limit: number) {}

  /** Returns none for a model that has no recurrent layer. */
  static for(model: LanguageModel, limit = affordableStates(model)): StateCache | undefined {
    return layerTotal(model.spec, 'stateFloats') > 0 ? new StateCache(limit) : undefined
  }

  /** How many sequences may be in progress, so that each is sure to advance. */
  get sequences(): number {
    return Math.floor((this.limit - 1) / STATES_PER_SEQUENCE)
  }

  drop(slot: Slot): void {
    const row = this.saved.get(slot)
    if (row === undefined) return
    this.saved.delete(slot)
    this.free.push(row)
    slot.resumable = false
  }

  /** Cuts a pass's slots, which are in depth-first order, into the `runs` of `CachedStates`. */
  plan(order: readonly Slot[], { needed = [], wanted = [] }: Priorities): Int32Array {
    const inPass = new Set(order)
    const starts = order.filter((slot, index) => slot.parent !== order[index - 1]).map(({ parent }) => parent!)
    const leaves = order.filter((slot, index) => order[index + 1]?.parent !== slot)
    const ends = new Set([...leaves, ...starts.filter((slot) => inPass.has(slot))])
    const pinned = new Set([...needed, ...starts, ...ends].filter(({ parent }) => parent))
    // Where sequences have parted before, as after a system prompt, others are likely to.
    for (const slot of [...wanted, ...order.filter(({ children }) => children.size > 1)]) {
      if (!inPass.has(slot) || pinned.size >= this.limit - 1) continue
      ends.add(slot)
      pinned.add(slot)
    }

    const runs: number[] = []
    let first = 0
    order.forEach((slot, index) => {
      if (!ends.has(slot)) return
      const start = order[first]!.parent!
      if (!start.resumable) throw new Error('A pass starts after a token that has no recurrent state.')
      const from = start.parent ? this.touch(start, this.saved.get(start)!) : 0
      runs.push(first, index + 1, from, this.touch(slot, this.saved.get(slot) ?? this.take(pinned)))
      first = index + 1
    })
    return Int32Array.from(runs)
  }

  private touch(slot: Slot, row: number): number {
    this.saved.delete(slot)
    this.saved.set(slot, row)
    slot.resumable = true
    return row
  }

  /** Finds a row. A state that no sequence holds is given up first, and a held one only if the cache cannot grow. */
  private take(pinned: ReadonlySet<Slot>): number {
    if (this.free.length === 0 && this.rows >= Math.min(KEPT_STATES, this.limit)) {
      const spare = [...this.saved.keys()].filter((slot) => !pinned.has(slot))
      const evicted = spare.find(({ users }) => users === 0) ?? (this.rows < this.limit ? undefined : spare[0])
      if (evicted) this.drop(evicted)
      else if (this.rows === this.limit) throw new Error('A pass needs more recurrent states than the cache holds.')
    }
    return this.free.pop() ?? this.rows++
  }
}
