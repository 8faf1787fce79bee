import type { Device } from './device'
import { ggml, type Pointer } from './ggml/functions'
import { Nodes } from './ggml/nodes'

/** Tensors that outlive a graph, such as weights. Create them all first, and then call `allocate` once. */
export class Storage extends Nodes {
  protected buffer: Pointer | null = null

  constructor(
    protected readonly device: Device,
    count: number,
  ) {
    super(count)
  }

  /** Allocates the tensors on the device, filled with zeros. `purpose` describes them in the out-of-memory error. */
  allocate(purpose: string): void {
    if (this.contexts.length !== 1) throw new Error('A storage must have from one tensor to the declared count.')
    this.buffer = ggml().allocateContext(this.contexts[0]!, this.device.native.backend)
    if (!this.buffer) throw this.device.outOfMemory(purpose)
    this.clear()
  }

  clear(): void {
    if (!this.buffer) throw new Error('The storage has no memory.')
    ggml().clearBuffer(this.buffer, 0)
  }

  override [Symbol.dispose](): void {
    if (this.buffer) ggml().freeBuffer(this.buffer)
    this.buffer = null
    super[Symbol.dispose]()
  }
}
