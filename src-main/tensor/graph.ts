import { promisify } from 'node:util'
import { WhetstoneError } from '../contract/errors'
import { GgmlType } from '../formats/ggml-types'
import type { Device } from './device'
import { ggml, type Pointer } from './ggml/functions'
import { isAllocated } from './ggml/layout'
import { Nodes } from './ggml/nodes'
import type { Tensor } from './tensor'

const CAPACITY = 2 ** 20
/** Nodes in one native call. Between calls a graph can be cancelled. */
const STRETCH = 256
const ALLOCATION_FAILED = -2

type Values = Float32Array | Int32Array

/** Host code that runs in the middle of a graph, once its first `after` tensors are computed. */
interface Interlude {
  after: number
  run: () => void
}

/**
 * One computation, built and then run once. Operations run in the order that they were made, which is what makes
 * changes in place safe and memory predictable. Those that nothing depends on are left out.
 */
export class Graph extends Nodes {
  private readonly inputs = new Map<Tensor, Values>()
  private readonly shared = new Map<unknown, Map<string, Tensor>>()
  private readonly roots: Tensor[] = []
  private readonly interludes: Interlude[] = []
  private readonly owned: Disposable[] = []

  /** A graph that is only for measuring is never run, so nothing need be computed to build it. */
  constructor(
    readonly device: Device,
    readonly isForMeasuring = false,
  ) {
    super(CAPACITY)
  }

  /** Releases something with the graph. */
  own<Owned extends Disposable>(owned: Owned): Owned {
    this.owned.push(owned)
    return owned
  }

  override [Symbol.dispose](): void {
    for (const owned of this.owned.splice(0)) owned[Symbol.dispose]()
    super[Symbol.dispose]()
  }

  /** A tensor of values from the host. */
  input(values: Values, shape: readonly number[] = [values.length]): Tensor {
    const tensor = this.leaf(shape, values instanceof Int32Array ? GgmlType.I32 : GgmlType.F32)
    ggml().setInput(tensor.pointer)
    this.inputs.set(tensor, values)
    return tensor
  }

  /** Makes a tensor once for each `source` and `name`, however many layers ask for it. */
  once(source: unknown, name: string, make: () => Tensor): Tensor {
    const named = this.shared.get(source) ?? new Map<string, Tensor>()
    this.shared.set(source, named)
    if (!named.has(name)) named.set(name, make())
    return named.get(name)!
  }

  /** Has an operation run for what it changes in place. */
  keep(effect: Tensor): void {
    this.roots.push(effect)
  }

  /** Pauses the graph here, and gives `source`'s values to `receive`. */
  observe(source: Tensor, receive: (values: Float32Array) => void): void {
    // A copy, since ggml would reuse the memory behind a view that is marked as an output.
    const output = this.copy(source)
    ggml().setOutput(output.pointer)
    this.keep(output)
    this.interludes.push({ after: this.tensors.length, run: () => receive(output.read()) })
  }

  /** A tensor of the shape of `source`, which the host computes from it while the graph is paused. */
  onHost(source: Tensor, compute: (values: Float32Array) => Float32Array): Tensor {
    const result = this.input(new Float32Array(source.size), source.shape)
    this.observe(source, (values) => result.write(compute(values)))
    return result
  }

  /** Runs the graph, and gives the values of `result`. */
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
    // Without `reserve`, ggml would reuse the last graph's addresses for any graph with as many nodes.
    if (!api.reserve(allocator, plan.graph) || !api.allocate(allocator, plan.graph)) {
      throw this.device.outOfMemory('a batch')
    }
    for (const [tensor, values] of this.inputs) if (isAllocated(tensor.pointer)) tensor.write(values)

    let done = 0
    for (const { end, run } of [...plan.pauses, { end: nodes.length, run: () => {} }]) {
      while (done < end) {
        signal?.throwIfAborted()
        const stretch = nodes.slice(done, Math.min(done + STRETCH, end))
        api.clearGraph(plan.stretch)
        for (const node of stretch) api.addNode(plan.stretch, node)
        const status = await promisify(api.compute.async)(backend, plan.stretch)
        if (status === ALLOCATION_FAILED) throw this.device.outOfMemory('a batch')
        if (status !== 0) throw new Error(`ggml could not compute a graph (status ${status}).`)
        done += stretch.length
      }
      run()
    }
  }

  /** The working memory that running would take, in bytes. */
  measure(): number {
    using plan = this.plan()
    const allocator = ggml().newAllocator(ggml().bufferType(this.device.native.backend))
    const bytes: [number] = [0]
    ggml().measure(allocator, plan.graph, null, null, bytes)
    ggml().freeAllocator(allocator)
    return Number(bytes[0])
  }

  /** Lists the operations that are needed, in the order that they were made. */
  private plan() {
    const api = ggml()
    // Each operation may also bring in stored tensors, and the tensors that those are views of.
    const size = 4 * this.tensors.length + 64
    const bytes = api.graphOverhead(size, false) + api.graphOverhead(STRETCH, false)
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
    const pauses = this.interludes.map(({ after, run }) => ({ end: listUpTo(after), run }))
    listUpTo(this.tensors.length)
    const stretch = api.newGraph(context, STRETCH, false)
    return { graph, stretch, pauses, [Symbol.dispose]: () => api.freeContext(context) }
  }

  private checkSupport(nodes: readonly Pointer[]): void {
    const refused = nodes.find((node) => !ggml().supports(this.device.native.backend, node))
    if (!refused) return
    throw new WhetstoneError(
      'device_unavailable',
      `${this.device.found.name} cannot compute an operation that this model needs (${ggml().operationName(refused)}).`,
      'Set the device to cpu.',
    )
  }
}

function nodesOf(graph: Pointer): Pointer[] {
  return Array.from({ length: ggml().nodeCount(graph) }, (_, index) => ggml().nodeAt(graph, index))
}
