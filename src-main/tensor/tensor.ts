import { byteSize, elementCount, GgmlType } from '../formats/ggml-types'
import { ggml, type Pointer } from './ggml/functions'
import { floatsOf, type Four, shapeOf, stridesOf, typeOf } from './ggml/layout'

/** A ggml tensor, whose data may be on a GPU. It is valid until the graph or storage that created it is released. */
export class Tensor {
  /** The tensor in which this one's gradient is accumulated. Only trainable tensors have one. */
  gradient: Tensor | undefined
  private knownShape: Four | undefined

  constructor(
    private readonly address: Pointer,
    private readonly owner: { released: boolean },
  ) {}

  get pointer(): Pointer {
    if (this.owner.released) throw new Error('A tensor was used after its release.')
    return this.address
  }

  get type(): number {
    return typeOf(this.pointer)
  }

  /** The shape in ggml's order, which is the reverse of PyTorch's: the length of a row comes first. */
  get shape(): Four {
    return (this.knownShape ??= shapeOf(this.pointer))
  }

  /** The stride of each axis, in bytes. */
  get strides(): Four {
    return stridesOf(this.pointer)
  }

  get size(): number {
    return elementCount(this.shape)
  }

  /** Overwrites the whole tensor. `data` must already be encoded in the tensor's type. */
  write(data: ArrayBufferView): void {
    const bytes = byteSize(this.type, this.shape)
    if (data.byteLength !== bytes) throw new Error(`A tensor of ${bytes} bytes was given ${data.byteLength}.`)
    ggml().writeTensor(this.pointer, data, 0, bytes)
  }

  /** Returns a view of the memory of a contiguous f32 tensor on the CPU. Do not use it after the tensor is released. */
  borrow(): Float32Array {
    return floatsOf(this.pointer, this.size)
  }

  /** Returns a copy of the values, from any device. */
  read(): Float32Array<ArrayBuffer> {
    if (this.type !== GgmlType.F32 || !ggml().isContiguous(this.pointer)) {
      throw new Error('Only a contiguous f32 tensor can be read.')
    }
    const values = new Float32Array(this.size)
    ggml().readTensor(this.pointer, values, 0, values.byteLength)
    return values
  }
}
