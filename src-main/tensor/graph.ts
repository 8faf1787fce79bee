import { promisify } from 'node:util'
import { WhetstoneError } from '../contract/errors'
import { GgmlType } from '../formats/ggml-types'
import type { Device } from './device'
import { ggml, type Pointer } from './ggml/functions'
import { isAllocated } from './ggml/layout'
import { Nodes } from './ggml/nodes'
import type { Tensor } from './tensor'

/** The operations in each of a graph's contexts. On a GPU, a step of a model with many experts fills several. */
export const CONTEXT_OPERATIONS = 2 ** 16
/** How many nodes ggml computes in one native call. A graph can be cancelled only between calls. */
const NODES_PER_CALL = 256
const ALLOCATION_FAILED = -2

type Values = Float32Array | Int32Array

/** JavaScript that runs in the middle of a graph, once the graph's first `after` tensors are computed. */
interface HostCallback {
  after: number
  run: () => void
}

/**
 * A computation graph, which is built and then run once. Operations run in the order in which they were created, which
 * makes in-place updates safe and memory use predictable. An operation is skipped unless something passed to `keep` or
 * `observe` depends on it.
 */
export class Graph extends Nodes {
  /** Which of its products with quantized weights may be rounded to 8 bits, which is faster on some CPUs. */
  byteProducts = { forward: false, backward: false }
  private readonly inputs = new Map<Tensor, Values>()
  private readonly memoized = new Map<unknown, Map<string, Tensor>>()
  private readonly roots: Tensor[] = []
  private readonly hostCallbacks: HostCallback[] = []
  private readonly owned: Disposable[] = []

  /**
   * With `isForMeasuring`, the graph is built only for `measure` and never runs, so the code that builds it need not
   * compute real values, such as the routing of tokens to experts.
   */
  constructor(
    readonly device: Device,
    readonly isForMeasuring = false,
  ) {
    super(CONTEXT_OPERATIONS)
  }

  /** Disposes of `owned` when the graph is disposed of. */
  own<Owned extends Disposable>(owned: Owned): Owned {
    this.owned.push(owned)
    return owned
  }

  override [Symbol.dispose](): void {
    for (const owned of this.owned.splice(0)) owned[Symbol.dispose]()
    super[Symbol.dispose]()
  }

  /** Creates an input tensor. `values` are copied to the device when the graph runs. */
  input(values: Values, shape: readonly number[] = [values.length]): Tensor {
    const tensor = this.leaf(shape, values instanceof Int32Array ? GgmlType.I32 : GgmlType.F32)
    ggml().setInput(tensor.pointer)
    this.inputs.set(tensor, values)
    return tensor
  }

  /** Memoizes `make` by `source` and `name`, so that all layers share one tensor, such as an attention mask. */
  once(source: unknown, name: string, make: () => Tensor): Tensor {
    const named = this.memoized.get(source) ?? new Map<string, Tensor>()
    this.memoized.set(source, named)
    if (!named.has(name)) named.set(name, make())
    return named.get(name)!
  }

  /** Makes sure that an operation runs even if nothing reads its result, as an in-place update needs. */
  keep(effect: Tensor): void {
    this.roots.push(effect)
  }

  /** When the graph runs, it pauses at this point and passes the values of `source` to `receive`. */
  observe(source: Tensor, receive: (values: Float32Array) => void): void {
    // Copy first: `source` may be a view, and ggml reuses the memory behind a view even if it is marked as an output.
    const output = this.copy(source)
    ggml().setOutput(output.pointer)
    this.keep(output)
    this.hostCallbacks.push({ after: this.tensors.length, run: () => receive(output.read()) })
  }

  /** Returns a tensor shaped like `source`, whose values `compute` derives from it while the graph is paused. */
  onHost(source: Tensor, compute: (values: Float32Array) => Float32Array): Tensor {
    const result = this.input(new Float32Array(source.size), source.shape)
    this.observe(source, (values) => result.write(compute(values)))
    return result
  }

  /** Runs the graph, and returns the values of `result`. */
  async evaluate(result: Tensor, signal?: AbortSignal): Promise<Float32Array> {
    let values!: Float32Array
    this.observe(result, (read) => (values = read))
    await this.run(signal)
    return values
  }

  async run(signal?: AbortSignal): Promise<void> {
    const api = ggml()
    const { backend, allocator } = this.device.native
    using plan = this.plan()
    const nodes = nodesOf(plan.graph)
    if (!this.device.isCpu) this.checkSupport(nodes)
    // Without `reserve`, ggml would reuse the previous graph's memory layout for any graph with as many nodes.
    if (!api.reserve(allocator, plan.graph) || !api.allocate(allocator, plan.graph)) {
      throw this.device.outOfMemory('a batch')
    }
    for (const [tensor, values] of this.inputs) if (isAllocated(tensor.pointer)) tensor.write(values)

    let done = 0
    for (const { end, run } of [...plan.pauses, { end: nodes.length, run: () => {} }]) {
      while (done < end) {
        signal?.throwIfAborted()
        const chunk = nodes.slice(done, Math.min(done + NODES_PER_CALL, end))
        api.clearGraph(plan.chunk)
        for (const node of chunk) api.addNode(plan.chunk, node)
        const status = await promisify(api.compute.async)(backend, plan.chunk)
        if (status === ALLOCATION_FAILED) throw this.device.outOfMemory('a batch')
        if (status !== 0) throw new Error(`ggml could not compute a graph (status ${status}).`)
        done += chunk.length
      }
      run()
    }
  }

  /** Returns the bytes of working memory that running the graph would take, without allocating them. */
  measure(): number {
    using plan = this.plan()
    const allocator = ggml().newAllocator(ggml().bufferType(this.device.native.backend))
    const bytes: [number] = [0]
    ggml().measure(allocator, plan.graph, null, null, bytes)
    ggml().freeAllocator(allocator)
    return Number(bytes[0])
  }

  /**
   * Builds the ggml graph of the needed operations, in creation order. `pauses` gives the node count at which each host
   * callback runs, and `chunk` is an empty graph that `run` fills for each native call.
   */
  private plan() {
    const api = ggml()
    // Leave room for tensors from outside this graph: each operation may read stored tensors, or views of them.
    const size = 4 * this.tensors.length + 64
    const bytes = api.graphOverhead(size, false) + api.graphOverhead(NODES_PER_CALL, false)
    const context = api.newContext({ mem_size: bytes, mem_buffer: null, no_alloc: true })
    const graph = api.newGraph(context, size, false)
    for (const root of this.roots) api.expandGraph(graph, root.pointer)
    const needed = new Set(nodesOf(graph))
    api.clearGraph(graph)

    let listed = 0
    const listUpTo = (count: number) => {
      for (const { pointer } of this.tensors.slice(listed, count))
        if (needed.has(pointer)) api.expandGraph(graph, pointer)
      listed = count
      return api.nodeCount(graph)
    }
    const pauses = this.hostCallbacks.map(({ after, run }) => ({ end: listUpTo(after), run }))
    listUpTo(this.tensors.length)
    const chunk = api.newGraph(context, NODES_PER_CALL, false)
    return { graph, chunk, pauses, [Symbol.dispose]: () => api.freeContext(context) }
  }

  /** Throws if the backend lacks an operation. The whole graph runs on one backend, with no fallback to the CPU. */
  private checkSupport(nodes: readonly Pointer[]): void {
    const unsupported = nodes.find((node) => !ggml().supports(this.device.native.backend, node))
    if (!unsupported) return
    const operation = ggml().operationName(unsupported)
    throw new WhetstoneError(
      'device_unavailable',
      `${this.device.found.name} cannot compute an operation that this model needs (${operation}).`,
      'Set the device to cpu.',
    )
  }
}

function nodesOf(graph: Pointer): Pointer[] {
  return Array.from({ length: ggml().nodeCount(graph) }, (_, index) => ggml().nodeAt(graph, index))
}
