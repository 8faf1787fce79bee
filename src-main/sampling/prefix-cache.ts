/** Decides which token each cell of a KV cache holds. Sequences that begin alike share their cells. */
import { isTileToken, tilesIn } from '../formats/tile-tokens'
import type { CachedPass } from '../tensor/key-value-cache'
import { lagSteps } from '../tensor/mrope'
import type { TokenTree } from '../tensor/token-tree'
import { newRoot, type Slot } from './slot'
import type { Priorities, StateCache } from './state-cache'

/** Two tiles may start with the same token. Going by their whole names, sequences part before a tile or after it. */
function keysOf(tokens: readonly number[]): Slot['key'][] {
  const keys: Slot['key'][] = [...tokens]
  for (const { start, name } of tilesIn(tokens)) keys[start] = name
  return keys
}

export class PrefixCache {
  readonly root = newRoot()
  /** The number of cells that have been handed out. */
  cells = 0
  /** Beyond this many cells, a new token takes the cell of the one that has been idle for longest, if there is one. */
  limit = 0
  /** The slots that nothing holds, oldest first. A slot is never older than its children, so the oldest is a leaf. */
  private readonly idle = new Set<Slot>()

  /** Only a model with recurrent layers has `states`. */
  constructor(readonly states?: StateCache) {}

  /** The number of cells that sequences hold. */
  get held(): number {
    return this.cells - this.idle.size
  }

  get isFull(): boolean {
    return this.held >= this.limit
  }

  /** How many more cells would be held if a sequence of these tokens were added at `root`. */
  cost(root: Slot, tokens: readonly number[]): number {
    const keys = keysOf(tokens)
    let shared = 0
    for (let slot = root.children.get(keys[0]!); slot?.users; slot = slot.children.get(keys[shared]!)) shared++
    return tokens.length - shared
  }

  /** Continues the sequence that ends at `from`, and returns its new end. Each slot on the way is added to `held`. */
  extend(from: Slot, tokens: readonly number[], held: Slot[]): Slot {
    const steps = lagSteps(tokens)
    return keysOf(tokens).reduce((parent, key, index) => {
      const slot = parent.children.get(key) ?? this.add(parent, tokens[index]!, key, parent.lag + steps[index]!)
      if (slot.users++ === 0) this.idle.delete(slot)
      held.push(slot)
      return slot
    }, from)
  }

  release(held: readonly Slot[]): void {
    for (const slot of held.toReversed()) if (--slot.users === 0) this.idle.add(slot)
  }

  /**
   * Lays out a forward pass that computes `batch`, and counts it as done, so the cache cannot be used again if the pass
   * fails. The parent of each of its slots must be resumable, or in it too.
   */
  plan(root: Slot, batch: ReadonlySet<Slot>, priorities: Priorities): Layout {
    const layout = layOut(root, batch)
    if (this.states) return { ...layout, runs: this.states.plan(layout.order, priorities) }
    for (const slot of batch) slot.resumable = !isTileToken(slot.token)
    return layout
  }

  private add(parent: Slot, token: number, key: Slot['key'], lag: number): Slot {
    const [evicted] = this.cells >= this.limit ? this.idle : []
    if (evicted) {
      this.idle.delete(evicted)
      this.states?.drop(evicted)
      evicted.parent!.children.delete(evicted.key)
    }
    const cell = evicted?.cell ?? this.cells++
    const position = parent.position + 1
    const slot = { token, key, position, lag, cell, parent, children: new Map(), users: 0, resumable: false }
    parent.children.set(key, slot)
    return slot
  }
}

export interface Layout extends Omit<CachedPass, 'cache'> {
  /** The slots to compute, in depth-first order. */
  order: Slot[]
  tree: TokenTree
}

function layOut(root: Slot, batch: ReadonlySet<Slot>): Layout {
  const below = new Map<Slot, Slot[]>([[root, []]])
  for (const last of batch) {
    const path: Slot[] = []
    for (let slot = last; !below.has(slot); slot = slot.parent!) path.push(slot)
    for (const slot of path.reverse()) below.set(slot, []).get(slot.parent!)!.push(slot)
  }

  const [order, ends, keys]: [Slot[], number[], number[]] = [[], [], []]
  // A prompt may be deeper than the call stack, so the walk keeps its own. A function in it closes a subtree.
  const stack: (Slot | (() => void))[] = [...below.get(root)!]
  for (let slot = stack.pop(); slot; slot = stack.pop()) {
    if (typeof slot === 'function') {
      slot()
      continue
    }
    const [first, isNew] = [order.length, batch.has(slot)]
    const endAt = keys.push(slot.cell, slot.position, first, first) - 1
    if (isNew) order.push(slot)
    const close = () => {
      keys[endAt] = order.length
      if (isNew) ends[first] = order.length
    }
    stack.push(close, ...below.get(slot)!)
  }
  const each = (field: 'token' | 'position' | 'lag' | 'cell') => Int32Array.from(order, (slot) => slot[field])
  const tree = { tokens: each('token'), positions: each('position'), lags: each('lag'), ends: Int32Array.from(ends) }
  return { order, tree, cells: each('cell'), keys: Int32Array.from(keys) }
}
