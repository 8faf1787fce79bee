import { byteSize, elementCount, GgmlType } from '../formats/ggml-types'
import { ggml, type Pointer } from './ggml/functions'
import { floatsOf, type Four, shapeOf, stridesOf, typeOf } from './ggml/layout'

/** A ggml tensor, which may be in a GPU's memory. It lives as long as its owner. */
export class Tensor {
  /** Where a trained tensor's gradient is summed. */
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

  /** In ggml's order: the length of a row comes first. */
  get shape(): Four {
    return (this.knownShape ??= shapeOf(this.pointer))
  }

  /** In bytes. */
  get strides(): Four {
    return stridesOf(this.pointer)
  }

  get size(): number {
    return elementCount(this.shape)
  }

  /** Replaces the whole tensor, with data that is already of its type. */
  write(data: ArrayBufferView): void {
    const bytes = byteSize(this.type, this.shape)
    if (data.byteLength !== bytes) throw new Error(`A tensor of ${bytes} bytes was given ${data.byteLength}.`)
    ggml().writeTensor(this.pointer, data, 0, bytes)
  }

  /** The values themselves, of a contiguous f32 tensor on the CPU. They must not be used once it is released. */
  borrow(): Float32Array {
    return floatsOf(this.pointer, this.size)
  }

  read(): Float32Array<ArrayBuffer> {
    if (this.type !== GgmlType.F32 || !ggml().isContiguous(this.pointer)) {
      throw new Error('Only a contiguous f32 tensor can be read.')
    }
    const values = new Float32Array(this.size)
    ggml().readTensor(this.pointer, values, 0, values.byteLength)
    return values
  }
}
