/** The backend's tfjs kernels. It has only those that the model and its gradients use, and any other use throws. */
import { BACKEND, type GraphBackend, type Recording } from './backend'
import * as tf from './tf'

type Info = tf.TensorInfo
/** A kernel adds nodes to the recording `on`. Each kernel declares the types of its own inputs and attributes. */
type Kernel = (on: Recording, inputs: never, attributes: never) => Info | Info[]

const sizeOf = tf.util.sizeFromShape
/**
 * The longest row for an elementwise operation. ggml divides a tensor among its threads by rows, and has a small
 * overhead for each row, so there should be many rows but not short ones.
 */
const MAX_ROW_LENGTH = 4096

function unsupported(what: string): never {
  throw new Error(`The ${BACKEND} backend has no kernel for ${what}.`)
}

/** Returns a [rows, length] shape for `size` values, with the longest rows that divide it and fit `MAX_ROW_LENGTH`. */
function asLongRows(size: number): number[] {
  let length = Math.min(size, MAX_ROW_LENGTH)
  while (size % length !== 0) length--
  return [size / length, length]
}

/** Builds an elementwise kernel. One operand may be a scalar or a single row, which is broadcast. */
const elementwise =
  (operation: 'add' | 'subtract' | 'multiply') =>
  (on: Recording, { a, b }: Record<'a' | 'b', Info>) => {
    const [whole, other] = sizeOf(a.shape) < sizeOf(b.shape) && operation !== 'subtract' ? [b, a] : [a, b]
    const [size, repeated] = [sizeOf(whole.shape), sizeOf(other.shape)]
    const shape = tf.backend_util.assertAndGetBroadcastShape(a.shape, b.shape)
    const isRow = repeated < size && repeated > 1
    if (sizeOf(shape) !== size || (isRow && other.shape.at(-1) !== repeated)) unsupported(`this ${operation}`)
    const rows = isRow ? [-1, repeated] : asLongRows(size)
    const result = on.graph[operation](on.node(whole, rows), on.node(other, repeated === size ? rows : [repeated]))
    return on.result(result, shape)
  }

/** Collapses a shape to three lengths: before `axis`, along it, and after it. */
const splitAtAxis = (shape: number[], axis: number) => [
  sizeOf(shape.slice(0, axis)),
  shape[axis]!,
  sizeOf(shape.slice(axis + 1)),
]
const asMatrices = ({ shape }: Info) => [-1, ...shape.slice(-2)]

const kernels: Record<string, Kernel> = {
  Identity: (_, { x }: { x: Info }) => ({ dataId: x.dataId, shape: x.shape, dtype: x.dtype }),
  Cast: (_, { x }: { x: Info }, { dtype }: tf.CastAttrs) =>
    dtype === x.dtype ? { dataId: x.dataId, shape: x.shape, dtype } : unsupported('a change of type'),
  Reshape: (_, { x }: { x: Info }, { shape }: tf.ReshapeAttrs) => ({
    dataId: x.dataId,
    dtype: x.dtype,
    shape: tf.util.inferFromImplicitShape(shape, sizeOf(x.shape)),
  }),

  Add: elementwise('add'),
  Sub: elementwise('subtract'),
  Multiply: elementwise('multiply'),
  Neg: (on, { x }: { x: Info }) => on.result(on.graph.scale(on.node(x, asLongRows(sizeOf(x.shape))), -1), x.shape),

  /** Sums over leading axes only, as a matrix product with a row of ones. */
  Sum(on, { x }: { x: Info }, { axis, keepDims }: tf.SumAttrs) {
    const axes = tf.util.parseAxisParam(axis, x.shape)
    if (keepDims || axes.some((each, index) => each !== index)) unsupported('this sum')
    const [count, shape] = [sizeOf(x.shape.slice(0, axes.length)), x.shape.slice(axes.length)]
    const ones = on.graph.once(on, `${count} ones`, () => on.graph.input(new Float32Array(count).fill(1)))
    return on.result(on.dense.product(ones, on.node(x, [count, -1]), false), shape)
  },

  BatchMatMul(on, { a, b }: Record<'a' | 'b', Info>, { transposeA, transposeB }: tf.BatchMatMulAttrs) {
    const [left, stored] = [on.node(a, asMatrices(a)), on.node(b, asMatrices(b))]
    const right = transposeB ? on.graph.once(stored, 'transposed', () => on.graph.transpose(stored)) : stored
    const batches = tf.backend_util.assertAndGetBroadcastShape(a.shape.slice(0, -2), b.shape.slice(0, -2))
    if (batches.length > 1 || left.shape[transposeA ? 1 : 0] !== right.shape[1]) unsupported('this product')
    const result = on.dense.product(left, right, transposeA)
    return on.result(result, [...batches, result.shape[1], result.shape[0]])
  },

  /** Supports only a permutation that swaps two axes. */
  Transpose(on, { x }: { x: Info }, { perm }: tf.TransposeAttrs) {
    const moved = perm.filter((axis, index) => axis !== index).map((axis) => perm.length - 1 - axis)
    if (moved.length !== 2) unsupported('this transposition')
    const shape = perm.map((axis) => x.shape[axis]!)
    return on.result(on.graph.swapAxes(on.node(x), moved[0]!, moved[1]!), shape)
  },

  Concat(on, parts: Info[], attributes: tf.ConcatAttrs) {
    const shapes = parts.map(({ shape }) => shape)
    const axis = tf.util.parseAxisParam(attributes.axis, shapes[0]!)[0]!
    const rows = parts.map((part) => on.node(part, [splitAtAxis(part.shape, axis)[0]!, -1]))
    return on.result(on.graph.concatenate(rows, 0), tf.backend_util.computeOutShape(shapes, axis))
  },

  SplitV(on, { x }: { x: Info }, { numOrSizeSplits, axis: given }: tf.SplitVAttrs) {
    const axis = tf.util.parseAxisParam(given, x.shape)[0]!
    const whole = on.node(x, splitAtAxis(x.shape, axis))
    let end = 0
    return tf.backend_util.prepareSplitSize(x, numOrSizeSplits, axis).map((length) => {
      end += length
      return on.result(on.graph.copy(on.graph.slice(whole, 1, end - length, length)), x.shape.with(axis, length))
    })
  },

  GatherV2(on, { x, indices }: Record<'x' | 'indices', Info>, { axis, batchDims }: tf.GatherV2Attrs) {
    if (axis !== 0 || batchDims) unsupported('this gather')
    const rows = on.graph.getRows(on.node(x, [x.shape[0]!, -1]), on.node(indices, [-1]))
    return on.result(rows, [...indices.shape, ...x.shape.slice(1)])
  },

  BiasedGelu(on, { bias, ...terms }: Record<string, Info>) {
    const rows = Object.values(terms).map((term) => on.node(term))
    return on.result(on.dense.gelu(on.node(bias!), rows), terms.first!.shape)
  },

  BiasedGeluGrad(on, { dy, bias, ...terms }: Record<string, Info>) {
    const rows = Object.values(terms).map((term) => on.node(term))
    return on.result(on.dense.geluBackward(on.node(bias!), rows, on.node(dy!)), dy!.shape)
  },
}

for (const [kernelName, kernel] of Object.entries(kernels)) {
  tf.registerKernel({
    kernelName,
    backendName: BACKEND,
    kernelFunc({ inputs, attrs, backend }) {
      const { recording } = backend as GraphBackend
      if (!recording) throw new Error(`${kernelName} was called outside \`record\`.`)
      return kernel(recording, inputs as never, attrs as never)
    },
  })
}
