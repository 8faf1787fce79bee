/**
 * A TensorFlow.js backend built on `tensor/`. Its kernels are lazy: each adds nodes to a graph, which is run
 * afterwards. So a whole pass has its memory planned, skips unused gradients, can be cancelled, and runs on any device.
 */
import { type Dense, denseOn } from '../../tensor/dense'
import type { Graph } from '../../tensor/graph'
import type { Tensor } from '../../tensor/tensor'
import * as tf from './tf'

export const BACKEND = 'whetstone'

type Values = Float32Array | Int32Array

/** Maps tfjs tensors to the nodes of the graph that is being built. */
export class Recording {
  readonly dense: Dense

  constructor(
    readonly graph: Graph,
    private readonly contents: WeakMap<object, Values | Tensor>,
  ) {
    this.dense = denseOn(graph)
  }

  /**
   * Returns the graph node of a tfjs tensor, reshaped to `shape`. `shape` is in tfjs's order, with the innermost axis
   * last, which is the reverse of ggml's.
   */
  node({ dataId, shape: own }: tf.TensorInfo, shape: readonly number[] = own): Tensor {
    const { graph } = this
    const content = this.contents.get(dataId)!
    const node = ArrayBuffer.isView(content) ? graph.once(content, 'input', () => graph.input(content)) : content
    return graph.once(node, shape.join(), () => graph.reshape(node, shape.toReversed()))
  }

  /** Registers a graph node as the output of a kernel. */
  result(node: Tensor, shape: readonly number[]): tf.TensorInfo {
    const dataId = {}
    this.contents.set(dataId, node)
    return { dataId, shape: [...shape], dtype: 'float32' }
  }

  /** Wraps a tensor that is already on the device, such as a trained weight, as a tfjs tensor. */
  wrap(node: Tensor, shape: readonly number[]): tf.Tensor {
    return tf.engine().makeTensorFromTensorInfo(this.result(node, shape))
  }
}

export class GraphBackend extends tf.KernelBackend {
  /**
   * The values or the graph node behind each tfjs data id. A graph owns the memory of its nodes, so the backend has no
   * references to count and nothing to free.
   */
  readonly contents = new WeakMap<object, Values | Tensor>()
  recording: Recording | undefined

  override write(values: tf.BackendValues): object {
    const dataId = {}
    this.contents.set(dataId, values as Values)
    return dataId
  }

  override readSync(dataId: object): Values {
    const content = this.contents.get(dataId)
    if (ArrayBuffer.isView(content)) return content
    throw new Error('A computed tensor is read through its graph.')
  }

  override incRef(): void {}
  override numDataIds = () => 0
  override disposeData = () => false
  override floatPrecision = () => 32 as const
  override dispose(): void {}
}

tf.registerBackend(BACKEND, () => new GraphBackend())

/** Calls `build`, and adds the tfjs operations that it runs to `graph`. Its tfjs tensors are disposed of afterwards. */
export function record(graph: Graph, build: (recording: Recording) => void): void {
  // This backend initialises synchronously, so there is no need to await the promise.
  if (tf.getBackend() !== BACKEND) void tf.setBackend(BACKEND)
  const backend = tf.backend() as GraphBackend
  const recording = (backend.recording = new Recording(graph, backend.contents))
  try {
    tf.tidy(() => build(recording))
  } finally {
    backend.recording = undefined
  }
}
