import { type Gguf, readTensor } from '../formats/gguf'
import type { Device } from './device'
import { ggml } from './ggml/functions'
import { mapFile, type Mapping } from './ggml/mapping'
import { Storage } from './storage'
import type { Tensor } from './tensor'

/**
 * The frozen tensors of a GGUF file, still in the file's types. On the CPU they are memory-mapped where the system
 * allows it; otherwise they are copied to the device.
 */
export class Weights extends Storage {
  private readonly byName = new Map<string, Tensor>()
  private mapping: Mapping | undefined

  static async load(device: Device, gguf: Gguf): Promise<Weights> {
    const weights = new Weights(device, gguf.tensors.size)
    try {
      for (const { name, shape, type } of gguf.tensors.values()) weights.byName.set(name, weights.leaf(shape, type))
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

  private pointInto({ address, bytes }: Mapping, gguf: Gguf): void {
    this.buffer = ggml().wrapMemory(address, bytes)
    for (const { name, offset } of gguf.tensors.values()) {
      ggml().placeTensor(this.buffer, this.get(name).pointer, address + BigInt(offset))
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
  }
}
