import { elementCount } from '../formats/ggml-types'
import type { Device } from './device'
import { ggml } from './ggml/functions'
import { Storage } from './storage'
import type { Tensor } from './tensor'

/** In floats. GPUs bind a tensor only at a multiple of up to 256 bytes. */
const ALIGNMENT = 64
/** Threads share a tensor by its rows. */
const ROW = 4096

/**
 * Trained f32 tensors, as views of one flat tensor, with their gradients as views of another. The optimizer, clipping
 * and a sum between machines then each take a single operation. The gaps between the views stay zero.
 */
export class Parameters implements Disposable {
  readonly values: Tensor
  readonly gradient: Tensor
  readonly byName = new Map<string, Tensor>()
  private readonly valueStorage: Storage
  private readonly gradientStorage: Storage

  constructor(
    readonly device: Device,
    shapes: ReadonlyMap<string, readonly number[]>,
  ) {
    const padded = (shape: readonly number[]) => Math.ceil(elementCount(shape) / ALIGNMENT) * ALIGNMENT
    const rows = Math.ceil([...shapes.values()].reduce((total, shape) => total + padded(shape), 0) / ROW)
    this.valueStorage = new Storage(device, shapes.size + 1)
    this.gradientStorage = new Storage(device, shapes.size + 1)
    this.values = this.valueStorage.leaf([ROW, rows])
    this.gradient = this.gradientStorage.leaf([ROW, rows])
    ggml().setParameter(this.values.pointer)

    let start = 0
    for (const [name, shape] of shapes) {
      const tensor = this.valueStorage.section(this.values, start, shape)
      tensor.gradient = this.gradientStorage.section(this.gradient, start, shape)
      this.byName.set(name, tensor)
      start += padded(shape)
    }
    this.valueStorage.allocate('the trained weights')
    this.gradientStorage.allocate('the gradients')
  }

  clearGradient(): void {
    this.gradientStorage.clear()
  }

  [Symbol.dispose](): void {
    this.valueStorage[Symbol.dispose]()
    this.gradientStorage[Symbol.dispose]()
  }
}
