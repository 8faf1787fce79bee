import { closeSync, openSync } from 'node:fs'
import { readBytes } from '../formats/arrays/raw'
import { byteSize } from '../formats/ggml-types'
import type { GgufTensor } from '../formats/gguf'
import type { Graph } from './graph'
import { Storage } from './storage'
import type { Tensor } from './tensor'

/**
 * A frozen matrix that stays in its file, because each pass reads only a few of its rows. Gemma 4's per-layer
 * embeddings are half of a small model, and too large for one buffer on many GPUs. Mapping them would not do either,
 * since the system maps many pages around each one that is read.
 */
export class LookupTable implements Disposable {
  private readonly file: { path: string; descriptor: number }

  constructor(
    path: string,
    private readonly stored: GgufTensor,
  ) {
    this.file = { path, descriptor: openSync(path, 'r') }
  }

  /** The rows at `indices`, in f32. Each distinct one is copied to the device, for as long as `graph` lives. */
  rows(graph: Graph, indices: Int32Array): Tensor {
    const { type, shape, offset } = this.stored
    const [length, count] = shape as [number, number]
    const rowBytes = byteSize(type, [length])
    const places = new Map([...new Set(indices)].map((row, place) => [row, place]))
    const bytes = new Uint8Array(places.size * rowBytes)
    for (const [row, place] of places) {
      if (row < 0 || row >= count) throw new Error(`There is no row ${row} among ${count}.`)
      bytes.set(readBytes(this.file, offset + row * rowBytes, rowBytes), place * rowBytes)
    }
    const storage = graph.own(new Storage(graph.device, 1))
    const distinct = storage.leaf([length, places.size], type)
    storage.allocate('a batch')
    distinct.write(bytes)
    return graph.getRows(distinct, graph.input(indices.map((row) => places.get(row)!)))
  }

  [Symbol.dispose](): void {
    closeSync(this.file.descriptor)
  }
}
