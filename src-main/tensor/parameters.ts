import { elementCount, GgmlType } from '../formats/ggml-types'
import { type Gguf, readTensor, type TensorToWrite } from '../formats/gguf'
import type { Device } from './device'
import { ggml } from './ggml/functions'
import { Storage } from './storage'
import type { Tensor } from './tensor'

/** In floats. GPUs bind a tensor only at a multiple of up to 256 bytes. */
const ALIGNMENT = 64
/** Threads share a tensor by its rows. */
const ROW = 4096

type Shapes = ReadonlyMap<string, readonly number[]>

/** Named f32 tensors as views of one flat tensor, so that one operation covers them all. The gaps stay zero. */
export class FlatTensors extends Storage {
  readonly whole: Tensor
  readonly byName = new Map<string, Tensor>()

  /** `purpose` names the contents, for the error when they do not fit. */
  constructor(
    device: Device,
    readonly shapes: Shapes,
    purpose: string,
  ) {
    super(device, shapes.size + 1)
    const padded = (shape: readonly number[]) => Math.ceil(elementCount(shape) / ALIGNMENT) * ALIGNMENT
    const rows = Math.ceil([...shapes.values()].reduce((total, shape) => total + padded(shape), 0) / ROW)
    this.whole = this.leaf([ROW, rows])
    let start = 0
    for (const [name, shape] of shapes) {
      this.byName.set(name, this.section(this.whole, start, shape))
      start += padded(shape)
    }
    this.allocate(purpose)
  }

  /** They are stored by name, so that a file does not depend on this layout. */
  toWrite(prefix = ''): TensorToWrite[] {
    return [...this.shapes].map(([name, shape]) => ({
      name: prefix + name,
      type: GgmlType.F32,
      shape,
      data: () => new Uint8Array(this.byName.get(name)!.read().buffer),
    }))
  }

  async readFrom(gguf: Gguf, prefix = ''): Promise<void> {
    for (const [name, tensor] of this.byName) tensor.write(await readTensor(gguf, prefix + name))
  }
}

/** Trained tensors, each with a place where its gradient is summed. */
export class Parameters implements Disposable {
  readonly values: FlatTensors
  readonly gradients: FlatTensors

  constructor(
    readonly device: Device,
    shapes: Shapes,
  ) {
    this.values = new FlatTensors(device, shapes, 'the trained weights')
    this.gradients = new FlatTensors(device, shapes, 'the gradients')
    ggml().setParameter(this.values.whole.pointer)
    for (const [name, tensor] of this.byName) tensor.gradient = this.gradients.byName.get(name)
  }

  get byName(): ReadonlyMap<string, Tensor> {
    return this.values.byName
  }

  [Symbol.dispose](): void {
    this.values[Symbol.dispose]()
    this.gradients[Symbol.dispose]()
  }
}
