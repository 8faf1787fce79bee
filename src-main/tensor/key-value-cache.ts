import type { Device } from './device'
import { Graph } from './graph'
import { checkAttention, primitivesFor } from './operations'
import type { Attention, CachedKeys, CachedStates } from './primitives'
import { Storage } from './storage'
import type { Tensor } from './tensor'
import { firstReaders } from './token-tree'

/** How one forward pass uses a cache. `cells` has the cell that each of its tokens is written to. */
export interface CachedPass {
  cache: KeyValueCache
  cells: Int32Array
  keys: CachedKeys
  /** Only a model with recurrent layers needs these. */
  runs?: CachedStates['runs'] | undefined
}

/** Lets all the tokens of each non-causal span read that span's keys. A span is computed whole, in one pass. */
function keysWithSpans({ cells, keys }: CachedPass, spans: Attention['spans']): CachedKeys {
  if (!spans?.length) return keys
  const firsts = firstReaders(cells.length, spans)
  // A key that this pass computes is first read by its own token, which has its cell.
  return keys.map((value, index) => (index % 4 === 2 && cells[value] === keys[index - 2] ? firsts[value]! : value))
}

/** Matrices that have the same number of rows, and grow together. Each is allocated, as zeros, when it is first used. */
class Tables implements Disposable {
  private readonly tables = new Map<string, { tensor: Tensor } & Disposable>()
  private capacity = 0

  /** They grow by a whole number of `growth` rows. `purpose` describes them in the out-of-memory error. */
  constructor(
    private readonly device: Device,
    private readonly growth: number,
    private readonly purpose: string,
  ) {}

  get(name: string, width: number): Tensor {
    return this.tables.get(name)?.tensor ?? this.allocate(name, width)
  }

  /** Makes room for this many rows, and keeps their contents. One matrix is copied at a time, to limit the peak. */
  async reserve(rows: number, max = Infinity): Promise<void> {
    if (rows <= this.capacity) return
    const { capacity: kept, growth } = this
    this.capacity = Math.max(rows, Math.min(max, growth * Math.ceil(Math.max(rows, 1.25 * kept) / growth)))
    for (const [name, table] of this.tables) {
      const larger = this.allocate(name, table.tensor.shape[0])
      using old = table
      using graph = new Graph(this.device)
      graph.keep(graph.copyInto(graph.slice(larger, 1, 0, kept), old.tensor))
      await graph.run()
    }
  }

  private allocate(name: string, width: number): Tensor {
    const storage = new Storage(this.device, 1)
    const tensor = storage.leaf([width, this.capacity])
    storage.allocate(this.purpose)
    this.tables.set(name, { tensor, [Symbol.dispose]: () => storage[Symbol.dispose]() })
    return tensor
  }

  [Symbol.dispose](): void {
    for (const table of this.tables.values()) table[Symbol.dispose]()
    this.tables.clear()
  }
}

/**
 * What is kept of the tokens that have been computed: attention's keys and values in a cell for each token, and the
 * states of recurrent layers after some of them. Its user decides which token each cell and each state belongs to.
 */
export class KeyValueCache implements Disposable {
  private readonly cells: Tables
  private readonly savedStates: Tables
  /** Each pass's keys after `keysWithSpans`. All the layers have the same spans, so they share one input and mask. */
  private readonly widened = new WeakMap<CachedKeys, CachedKeys>()

  constructor(device: Device) {
    this.cells = new Tables(device, 512, 'the keys and values of these prompts')
    this.savedStates = new Tables(device, 4, 'the recurrent states of these prompts')
  }

  /** Makes room for this many cells and rows of states. Spare rows are added too, up to the states' `limit`. */
  async reserve(cells: number, states?: { rows: number; limit: number }): Promise<void> {
    await this.cells.reserve(cells)
    if (states) await this.savedStates.reserve(states.rows, states.limit)
  }

  /** The states of one recurrent operation, each of `floats` values. */
  states(name: string, floats: number, { runs }: CachedPass): CachedStates {
    if (!runs) throw new Error(`${name} keeps a state, so its layer must declare \`stateFloats\`.`)
    return { states: this.savedStates.get(name, floats), runs }
  }

  /** Stores the keys and values of a pass's tokens in one layer, and returns the output of their attention. */
  attend(graph: Graph, index: number, attention: Attention, pass: CachedPass): Tensor {
    const { cells } = pass
    const keys = this.widened.get(pass.keys) ?? keysWithSpans(pass, attention.spans)
    this.widened.set(pass.keys, keys)
    const [size, heads] = checkAttention(attention).key.shape
    const rows = graph.once(cells, 'cells', () => graph.input(cells))
    const stored = (part: 'key' | 'value') =>
      graph.setRowsInPlace(
        this.cells.get(`${index}.${part}`, size * heads),
        graph.reshape(attention[part], [size * heads, cells.length]),
        rows,
      )
    return primitivesFor(graph).cachedAttention({ ...attention, key: stored('key'), value: stored('value'), keys })
  }

  [Symbol.dispose](): void {
    this.cells[Symbol.dispose]()
    this.savedStates[Symbol.dispose]()
  }
}
