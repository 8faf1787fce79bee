import { elementCount, GgmlType } from '../formats/ggml-types'
import { type Gguf, readTensor, type TensorToWrite } from '../formats/gguf'
import type { Device } from './device'
import { ggml } from './ggml/functions'
import { Storage } from './storage'
import type { Tensor } from './tensor'

/** Each tensor starts at a multiple of this many floats, since GPUs need offsets aligned to as much as 256 bytes. */
const ALIGNMENT = 64
/** The row length of the flat tensor. It has many rows because threads divide the work by rows. */
const ROW = 4096

type Shapes = ReadonlyMap<string, readonly number[]>

/**
 * Named f32 tensors that are views of one flat tensor, `whole`, so that a single operation can update them all. The
 * padding between them stays zero.
 */
export class FlatTensors extends Storage {
  readonly whole: Tensor
  readonly byName = new Map<string, Tensor>()

  /** `purpose` describes the contents in the out-of-memory error. */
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

  /**
   * Lists the tensors for a GGUF file. Each is written under its name, so the file is independent of the flat layout.
   */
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

/** The trainable tensors, each linked to the tensor in which its gradient is accumulated. */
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
