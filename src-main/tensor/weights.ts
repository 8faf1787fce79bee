import { type Gguf, readTensor } from '../formats/gguf'
import type { Device } from './device'
import { ggml } from './ggml/functions'
import { mapFile, type Mapping } from './ggml/mapping'
import type { Graph } from './graph'
import { LookupTable } from './lookup-table'
import { Storage } from './storage'
import type { Tensor } from './tensor'

/**
 * The frozen tensors of a GGUF file, still in the file's types. On the CPU they are memory-mapped where the system
 * allows it; otherwise they are copied to the device.
 */
export class Weights extends Storage {
  private readonly byName = new Map<string, Tensor>()
  private readonly tables = new Map<string, LookupTable>()
  private mapping: Mapping | undefined

  /** The tensors `lookupTables` are not loaded, and can be read only with `rows`. */
  static async load(device: Device, gguf: Gguf, lookupTables: readonly string[] = []): Promise<Weights> {
    const weights = new Weights(device, gguf.tensors.size)
    try {
      for (const name of lookupTables) weights.tables.set(name, new LookupTable(gguf.path, gguf.tensors.get(name)!))
      for (const { name, shape, type } of gguf.tensors.values())
        if (!weights.tables.has(name)) weights.byName.set(name, weights.leaf(shape, type))
      weights.mapping = device.isCpu ? mapFile(gguf.path) : undefined
      if (weights.mapping) weights.pointInto(weights.mapping, gguf)
      else await weights.copyFrom(gguf)
      return weights
    } catch (error) {
      weights[Symbol.dispose]()
      throw error
    }
  }

  get(name: string): Tensor {
    const tensor = this.byName.get(name)
    if (!tensor) throw new Error(`The model has no tensor ${name}.`)
    return tensor
  }

  /** Gathers rows of any tensor, in f32. Those of a stack of matrices are numbered through the whole stack. */
  rows(graph: Graph, name: string, indices: Int32Array): Tensor {
    const table = this.tables.get(name)
    if (table) return table.rows(graph, indices)
    const weight = this.get(name)
    return graph.getRows(graph.reshape(weight, [weight.shape[0], -1]), graph.input(indices))
  }

  private pointInto({ address, bytes }: Mapping, gguf: Gguf): void {
    this.buffer = ggml().wrapMemory(address, bytes)
    for (const [name, tensor] of this.byName) {
      ggml().placeTensor(this.buffer, tensor.pointer, address + BigInt(gguf.tensors.get(name)!.offset))
    }
  }

  private async copyFrom(gguf: Gguf): Promise<void> {
    this.allocate('the model')
    for (const [name, tensor] of this.byName) tensor.write(await readTensor(gguf, name))
  }

  override [Symbol.dispose](): void {
    super[Symbol.dispose]()
    this.mapping?.[Symbol.dispose]()
    this.mapping = undefined
    for (const table of this.tables.values()) table[Symbol.dispose]()
    this.tables.clear()
  }
}
