/**
 * ggml has no accessors for a tensor's fields, so the engine reads `struct ggml_tensor` directly. So do the CPU
 * kernels, through `backends/cpu/kernels/ggml.h`.
 */
import koffi, { type LibraryHandle } from 'koffi'
import { WhetstoneError } from '../../contract/errors'
import { byteSize, GgmlType } from '../../formats/ggml-types'

const tensorStruct = koffi.struct({
  type: 'int',
  buffer: 'void *',
  ne: 'int64_t[4]',
  nb: 'size_t[4]',
  op: 'int',
  op_params: 'float[16]',
  flags: 'int32_t',
  src: koffi.array('void *', 10),
  view_src: 'void *',
  view_offs: 'size_t',
  data: 'void *',
  name: 'char[64]',
  extra: 'void *',
  padding: 'char[8]',
})
const offsets = Object.fromEntries(Object.values(tensorStruct.members!).map(({ name, offset }) => [name, offset]))

/** ggml stores a custom operation's function in the first half of `op_params`. Our kernels' arguments use the rest. */
const ARGUMENTS_OFFSET = offsets.op_params! + 32

/** A shape or its strides. Every ggml tensor has four axes. */
export type Four = readonly [number, number, number, number]

function field<Value>(tensor: bigint, name: string, type: string): Value {
  return koffi.decode(tensor, offsets[name]!, type) as Value
}

function four(tensor: bigint, name: string, type: string, bytes: number): Four {
  const at = (index: number) => Number(koffi.decode(tensor, offsets[name]! + index * bytes, type))
  return [at(0), at(1), at(2), at(3)]
}

const sizeBytes = koffi.sizeof('size_t')
export const typeOf = (tensor: bigint) => field<number>(tensor, 'type', 'int')
export const shapeOf = (tensor: bigint) => four(tensor, 'ne', 'int64_t', 8)
/** Strides are in bytes. */
export const stridesOf = (tensor: bigint) => four(tensor, 'nb', 'size_t', sizeBytes)
export const isAllocated = (tensor: bigint) => field(tensor, 'data', 'void *') !== null
export const floatsOf = (tensor: bigint, count: number) =>
  new Float32Array(koffi.view(field(tensor, 'data', 'void *'), 4 * count))

export function setKernelArguments(tensor: bigint, values: readonly number[]): void {
  values.forEach((value, index) => koffi.encode(tensor, ARGUMENTS_OFFSET + 4 * index, 'float', value))
}

/** Creates a few tensors through ggml, and checks that each field is where the engine and the kernels expect it. */
export function checkLayout(base: LibraryHandle): void {
  const call = (declaration: string, ...args: unknown[]) => base.func(declaration)(...args) as bigint
  const context = call('void *ggml_init(ggml_init_params)', { mem_size: 1 << 16, mem_buffer: null, no_alloc: false })
  const make = 'void *ggml_new_tensor_3d(void *, int, int64_t, int64_t, int64_t)'
  const source = call(make, context, GgmlType.Q4_0, 64, 3, 5)
  const custom = 'void *ggml_custom_inplace(void *, void *, void *, int, void *, int, void *)'
  const node = call(custom, context, source, null, 0, source, 7, source)
  call('void *ggml_set_name(void *, const char *)', node, 'probe')

  const row = byteSize(GgmlType.Q4_0, [64])
  const parameters = koffi.decode(node, offsets.op_params!, 'uint32_t', 16) as Uint32Array
  const fits =
    typeOf(node) === GgmlType.Q4_0 &&
    shapeOf(node).join() === '64,3,5,1' &&
    stridesOf(node).join() === [row / 2, row, 3 * row, 15 * row].join() &&
    parameters.includes(7) &&
    parameters.slice(8).every((word) => word === 0) &&
    field(node, 'src', 'void *') === source &&
    field(node, 'data', 'void *') === call('void *ggml_get_data(void *)', source) &&
    field(node, 'name', 'char[64]') === 'probe'
  call('void ggml_free(void *)', context)
  if (fits) return
  throw new WhetstoneError(
    'missing_component',
    'The installed ggml library is not the version that Whetstone was built for.',
    'Install the locked dependencies again with `npm ci`.',
  )
}
