/** ggml's stock operations. Each is a forward operation that the CPU, CUDA, Vulkan and Metal backends all have. */
import { elementCount, GgmlType } from '../../formats/ggml-types'
import { Tensor } from '../tensor'
import { ggml, type Pointer } from './functions'
import { type Four, setKernelArguments } from './layout'
import { loadLibraries } from './libraries'

const T = 'void *'
const sizes = 'int64_t, int64_t, int64_t, int64_t'
/** The parameters of each `ggml_<name>`, after the context. */
const signatures = {
  add: `${T}, ${T}`,
  add_inplace: `${T}, ${T}`,
  sub: `${T}, ${T}`,
  mul: `${T}, ${T}`,
  div: `${T}, ${T}`,
  scale_bias: `${T}, float, float`,
  scale_inplace: `${T}, float`,
  sqr: T,
  sqrt: T,
  log: T,
  exp: T,
  sgn: T,
  clamp: `${T}, float, float`,
  gelu_erf: T,
  sigmoid: T,
  softplus: T,
  tanh: T,
  swiglu_split: `${T}, ${T}`,
  sum_rows: T,
  cumsum: T,
  argmax: T,
  top_k: `${T}, int`,
  rms_norm: `${T}, float`,
  soft_max_ext: `${T}, ${T}, float, float`,
  rope_ext: `${T}, ${T}, ${T}, int, int, int, float, float, float, float, float, float`,
  rope_multi: `${T}, ${T}, ${T}, int, int *, int, int, float, float, float, float, float, float`,
  mul_mat: `${T}, ${T}`,
  solve_tri: `${T}, ${T}, bool, bool, bool`,
  repeat_4d: `${T}, ${sizes}`,
  get_rows: `${T}, ${T}`,
  set_rows: `${T}, ${T}, ${T}`,
  cont: T,
  cpy: `${T}, ${T}`,
  permute: `${T}, int, int, int, int`,
  reshape_4d: `${T}, ${sizes}`,
  view_4d: `${T}, ${sizes}, size_t, size_t, size_t, size_t`,
  concat: `${T}, ${T}, int`,
  pad: `${T}, int, int, int, int`,
  opt_step_adamw: `${T}, ${T}, ${T}, ${T}, ${T}`,
  custom_4d: `int, ${sizes}, void **, int, void *, int, void *`,
  custom_inplace: `${T}, void **, int, void *, int, void *`,
}
type Name = keyof typeof signatures
type Argument = Tensor | Pointer | Pointer[] | Int32Array | number | boolean | null

type Constructor = (...args: unknown[]) => Pointer
const constructors: Partial<Record<Name, Constructor>> = {}
const FULL_PRECISION = 10
const ALL_THREADS = -1
const ROPE_MODES = { adjacent: 0, halves: 2 }
const SECTION_MODES = { consecutive: 8, axial: 24, interleaved: 40 }

/** Shares RoPE's pairs, which are then halves, among the four parts of a position. */
export interface Sections {
  /**
   * The parts take their pairs one after another, or in turn. `axial` is the picture encoders' form: it turns twice
   * `dimensions`, and each of its two parts starts again from the highest frequency.
   */
  order: keyof typeof SECTION_MODES
  /** The number of pairs for each part. */
  counts: readonly number[]
}

/** The settings of rotary position embedding (RoPE). */
export interface Rotary {
  /** How many of each head's dimensions are rotated. */
  dimensions: number
  /** Which dimensions form a rotated pair: adjacent ones (GPT-J style), or one from each half (GPT-NeoX style). */
  pairs: keyof typeof ROPE_MODES
  base: number
  scale: number
  /** An optional divisor for each frequency, as in Llama 3's RoPE scaling. */
  factors: Tensor | null
  /** The factor of the rotated dimensions. With `yarn`, ggml also multiplies them by 1 − 0.1 · ln(scale). */
  magnitude?: number | undefined
  /**
   * With YaRN, a pair that turns over `betaFast` times within `context` tokens ignores `scale`, and one that turns
   * under `betaSlow` times takes all of it. The ramp between them starts and ends at whole pairs.
   */
  yarn?: { context: number; betaFast: number; betaSlow: number } | undefined
  /** With these, the positions may have four parts, as in M-RoPE. */
  sections?: Sections | undefined
}

function toFour(shape: readonly number[]): Four {
  return [shape[0] ?? 1, shape[1] ?? 1, shape[2] ?? 1, shape[3] ?? 1]
}

/**
 * Owns a ggml context, and creates tensors and operations in it. The context holds only their metadata; the data is
 * allocated later. Shapes are in ggml's order, with the length of a row first.
 */
export class Nodes implements Disposable {
  /** Every tensor, in creation order. */
  protected readonly tensors: Tensor[] = []
  /** A ggml context has a fixed size, so another is opened whenever the last one is full. */
  protected readonly contexts: Pointer[] = []
  released = false

  /** `capacity` is the number of operations in each context. Its memory is only touched as it fills. */
  constructor(private readonly capacity: number) {}

  [Symbol.dispose](): void {
    for (const context of this.contexts.splice(0)) ggml().freeContext(context)
    this.released = true
  }

  private make(create: (context: Pointer) => Pointer): Tensor {
    if (this.released) throw new Error('A context was used after its release.')
    if (this.tensors.length === this.capacity * this.contexts.length) {
      // Allow two tensors for each operation, since some create a second one internally. ggml aborts if a context is
      // full.
      const bytes = 2 * this.capacity * ggml().tensorOverhead()
      this.contexts.push(ggml().newContext({ mem_size: bytes, mem_buffer: null, no_alloc: true }))
    }
    const tensor = new Tensor(create(this.contexts.at(-1)!), this)
    this.tensors.push(tensor)
    return tensor
  }

  private node(name: Name, ...args: Argument[]): Tensor {
    const create = (constructors[name] ??= loadLibraries('cpu').base.func(
      `void *ggml_${name}(${T}, ${signatures[name]})`,
    ) as Constructor)
    return this.make((context) => create(context, ...args.map((arg) => (arg instanceof Tensor ? arg.pointer : arg))))
  }

  leaf(shape: readonly number[], type: number = GgmlType.F32): Tensor {
    return this.make((context) => ggml().newTensor(context, type, shape.length, [...shape]))
  }

  // In these four operations, `right` is broadcast to the shape of `left`.
  add = (left: Tensor, right: Tensor) => this.node('add', left, right)
  subtract = (left: Tensor, right: Tensor) => this.node('sub', left, right)
  multiply = (left: Tensor, right: Tensor) => this.node('mul', left, right)
  divide = (left: Tensor, right: Tensor) => this.node('div', left, right)

  sum = (terms: readonly Tensor[]) => terms.reduce((total, term) => this.add(total, term))
  scale = (input: Tensor, factor: number, offset = 0) => this.node('scale_bias', input, factor, offset)
  square = (input: Tensor) => this.node('sqr', input)
  squareRoot = (input: Tensor) => this.node('sqrt', input)
  log = (input: Tensor) => this.node('log', input)
  exp = (input: Tensor) => this.node('exp', input)
  sign = (input: Tensor) => this.node('sgn', input)
  clamp = (input: Tensor, least: number, most: number) => this.node('clamp', input, least, most)
  gelu = (input: Tensor) => this.node('gelu_erf', input)
  sigmoid = (input: Tensor) => this.node('sigmoid', input)
  softplus = (input: Tensor) => this.node('softplus', input)
  tanh = (input: Tensor) => this.node('tanh', input)
  swiglu = (gate: Tensor, up: Tensor) => this.node('swiglu_split', gate, up)
  sumRows = (input: Tensor) => this.node('sum_rows', input)
  runningSums = (input: Tensor) => this.node('cumsum', input)
  argmax = (input: Tensor) => this.node('argmax', input)
  /** The indices of each row's `count` largest values, in no particular order. */
  topK = (input: Tensor, count: number) => this.node('top_k', input, count)
  rmsNorm = (input: Tensor, epsilon: number) => this.node('rms_norm', input, epsilon)
  softmax = (input: Tensor, mask: Tensor | null = null, scale = 1) => this.node('soft_max_ext', input, mask, scale, 0)
  /** Gathers rows of `table`, and dequantizes them if it is quantized. */
  getRows = (table: Tensor, indices: Tensor) => this.node('get_rows', table, indices)

  copyInto = (into: Tensor, source: Tensor) => this.node('cpy', source, into)
  addInPlace = (into: Tensor, term: Tensor) => this.node('add_inplace', into, term)
  scaleInPlace = (into: Tensor, factor: number) => this.node('scale_inplace', into, factor)
  setRowsInPlace = (into: Tensor, rows: Tensor, indices: Tensor) => this.node('set_rows', into, rows, indices)
  adamwInPlace = (into: Tensor, gradient: Tensor, first: Tensor, second: Tensor, settings: Tensor) =>
    this.node('opt_step_adamw', into, gradient, first, second, settings)

  /** `input` is [head size, heads, tokens]. `positions` has one value for each token, or four parts of that length. */
  rope(input: Tensor, positions: Tensor, rotary: Rotary): Tensor {
    const { dimensions, pairs, base, scale, factors, magnitude = 1, yarn, sections } = rotary
    const { context = 0, betaFast = 0, betaSlow = 0 } = yarn ?? {}
    const scaling = [context, base, scale, yarn ? 1 : 0, magnitude, betaFast, betaSlow]
    if (!sections || positions.size === input.shape[2])
      return this.node('rope_ext', input, positions, factors, dimensions, ROPE_MODES[pairs], ...scaling)
    const [counts, mode] = [
      new Int32Array(4).map((_, part) => sections.counts[part] ?? 0),
      SECTION_MODES[sections.order],
    ]
    return this.node('rope_multi', input, positions, factors, dimensions, counts, mode, ...scaling)
  }

  /** Softmax of `scores` [keys, queries, heads]. Each head's sink is one more score, whose weight is not returned. */
  attentionWeights(scores: Tensor, mask: Tensor, scale: number, sinks: Tensor | undefined): Tensor {
    const weights = this.softmax(scores, mask, scale)
    if (sinks) ggml().addSinks(weights.pointer, sinks.pointer)
    return weights
  }

  /** The dot product of each row of `left` [k, m] with each row of `right` [k, n], as [m, n]. */
  matmul(left: Tensor, right: Tensor): Tensor {
    const product = this.node('mul_mat', left, right)
    // GPUs would otherwise accumulate in f16.
    ggml().setPrecision(product.pointer, FULL_PRECISION)
    return product
  }

  /** Returns the X for which `lower` · X = `right`, where `lower` is lower triangular. */
  solveLower = (lower: Tensor, right: Tensor) => this.node('solve_tri', lower, right, true, true, false)

  /** Tiles `input` until it has the given shape. */
  repeat = (input: Tensor, shape: readonly number[]) => this.node('repeat_4d', input, ...toFour(shape))
  contiguous = (input: Tensor) => (ggml().isContiguous(input.pointer) ? input : this.copy(input))
  copy = (input: Tensor) => this.node('cont', input)

  /** A copy with two axes exchanged. */
  swapAxes(input: Tensor, first: number, second: number): Tensor {
    const order = [0, 1, 2, 3].with(first, second).with(second, first)
    return this.copy(this.node('permute', input, ...order))
  }

  transpose = (input: Tensor) => this.swapAxes(input, 0, 1)

  /** One dimension may be −1, and is then inferred from the others. */
  reshape(input: Tensor, shape: readonly number[]): Tensor {
    const lengths = shape.map((length) => (length === -1 ? input.size / -elementCount(shape) : length))
    if (elementCount(lengths) !== input.size || !lengths.every(Number.isInteger)) {
      throw new Error(`A tensor of ${input.shape.join('×')} cannot be reshaped to ${shape.join('×')}.`)
    }
    return this.node('reshape_4d', this.contiguous(input), ...toFour(lengths))
  }

  /** A view, which shares the memory of `input`. */
  slice(input: Tensor, axis: number, start: number, length: number): Tensor {
    const { shape, strides } = input
    return this.node('view_4d', input, ...shape.with(axis, length), ...strides.slice(1), start * strides[axis]!)
  }

  /** A view, in a new shape, of a contiguous f32 tensor from its flat index `start` on. */
  section(input: Tensor, start: number, shape: readonly number[]): Tensor {
    const lengths = toFour(shape)
    const strides = [1, 2, 3].map((axis) => 4 * elementCount(lengths.slice(0, axis)))
    return this.node('view_4d', input, ...lengths, ...strides, 4 * start)
  }

  concatenate(parts: readonly Tensor[], axis: number): Tensor {
    if (parts.length === 1) return parts[0]!
    const half = parts.length >> 1
    return this.node(
      'concat',
      this.concatenate(parts.slice(0, half), axis),
      this.concatenate(parts.slice(half), axis),
      axis,
    )
  }

  /** Pads the end of an axis with zeros, up to `length`. */
  padTo(input: Tensor, axis: number, length: number): Tensor {
    const missing = length - input.shape[axis]!
    return missing === 0 ? input : this.node('pad', input, ...[0, 0, 0, 0].with(axis, missing))
  }

  /**
   * Adds an operation that runs one of our C kernels on every thread of the CPU backend. If `result` is a shape, the
   * kernel fills a new tensor of that shape. If it is a tensor, the kernel updates it in place.
   */
  kernel(run: Pointer, result: Tensor | readonly number[], inputs: Tensor[], args: readonly number[] = []): Tensor {
    const sources = inputs.map((input) => this.contiguous(input).pointer)
    const call = [sources, sources.length, run, ALL_THREADS, null]
    const node =
      result instanceof Tensor
        ? this.node('custom_inplace', result, ...call)
        : this.node('custom_4d', GgmlType.F32, ...toFour(result), ...call)
    setKernelArguments(node.pointer, args)
    return node
  }
}
