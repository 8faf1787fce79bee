import type { Device } from './device'
import { Graph } from './graph'
import { checkAttention, primitivesFor } from './operations'
import type { Attention, CachedKeys } from './primitives'
import { Storage } from './storage'
import type { Tensor } from './tensor'

/** How one forward pass uses a cache. `cells` has the cell that each of its tokens is written to. */
export interface CachedPass {
  cache: KeyValueCache
  cells: Int32Array
  keys: CachedKeys
}

/** One layer's keys and values, each as [head size × KV heads, cells]. */
interface Layer extends Disposable {
  key: Tensor
  value: Tensor
}

/** The cache grows by a whole number of this many cells. */
const GROWTH = 512

/** The keys and values of tokens that have been computed. Its user decides which token each cell holds. */
export class KeyValueCache implements Disposable {
  private readonly layers = new Map<number, Layer>()
  private capacity = 0

  constructor(private readonly device: Device) {}

  /** Makes room for this many cells, and keeps their contents. One layer is copied at a time, to limit the peak. */
  async reserve(cells: number): Promise<void> {
    if (cells <= this.capacity) return
    const kept = this.capacity
    this.capacity = GROWTH * Math.ceil(Math.max(cells, 1.25 * kept) / GROWTH)
    for (const [index, layer] of this.layers) {
      const larger = this.allocate(index, layer.key.shape[0])
      using old = layer
      using graph = new Graph(this.device)
      for (const part of ['key', 'value'] as const)
        graph.keep(graph.copyInto(graph.slice(larger[part], 1, 0, kept), old[part]))
      await graph.run()
    }
  }

  /** Stores the keys and values of a pass's tokens in one layer, and returns the output of their attention. */
  attend(graph: Graph, index: number, attention: Attention, { cells, keys }: CachedPass): Tensor {
    const [size, heads] = checkAttention(attention).key.shape
    const layer = this.layers.get(index) ?? this.allocate(index, size * heads)
    const rows = graph.once(cells, 'cells', () => graph.input(cells))
    const stored = (part: 'key' | 'value') =>
      graph.setRowsInPlace(layer[part], graph.reshape(attention[part], [size * heads, cells.length]), rows)
    return primitivesFor(graph).cachedAttention({ ...attention, key: stored('key'), value: stored('value'), keys })
  }

  private allocate(index: number, width: number): Layer {
    const storage = new Storage(this.device, 2)
    const [key, value] = [storage.leaf([width, this.capacity]), storage.leaf([width, this.capacity])]
    storage.allocate('the keys and values of these prompts')
    const layer = { key, value, [Symbol.dispose]: () => storage[Symbol.dispose]() }
    this.layers.set(index, layer)
    return layer
  }

  [Symbol.dispose](): void {
    for (const layer of this.layers.values()) layer[Symbol.dispose]()
    this.layers.clear()
  }
}
