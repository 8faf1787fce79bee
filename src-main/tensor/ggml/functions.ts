/** The parts of ggml's C interface that the engine calls, apart from the graph operations in `nodes.ts`. */
import koffi, { type KoffiFunc } from 'koffi'
import { checkLayout } from './layout'
import { loadLibraries } from './libraries'

export type Pointer = bigint
type Bytes = ArrayBufferView
type Out = [number]

koffi.struct('ggml_init_params', { mem_size: 'size_t', mem_buffer: 'void *', no_alloc: 'bool' })

function bind() {
  const { base, ggml: registry } = loadLibraries('cpu')
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- koffi's own constraint on a function's type
  const declare = <Signature extends (...args: any[]) => unknown>(declaration: string, library = base) =>
    library.func(declaration) as KoffiFunc<Signature>
  const release = (name: string) => declare<(owned: Pointer) => void>(`void ${name}(void *)`)
  const pointerGetter = (name: string) => declare<(from: Pointer) => Pointer>(`void *${name}(void *)`)
  const stringGetter = (name: string) => declare<(of: Pointer) => string>(`const char *${name}(void *)`)

  return {
    newContext: declare<(size: { mem_size: number; mem_buffer: null; no_alloc: true }) => Pointer>(
      'void *ggml_init(ggml_init_params)',
    ),
    freeContext: release('ggml_free'),
    tensorOverhead: declare<() => number>('size_t ggml_tensor_overhead()'),
    newTensor: declare<(context: Pointer, type: number, rank: number, shape: number[]) => Pointer>(
      'void *ggml_new_tensor(void *, int, int, const int64_t *)',
    ),
    isContiguous: declare<(tensor: Pointer) => boolean>('bool ggml_is_contiguous(void *)'),
    operationName: stringGetter('ggml_op_desc'),
    setInput: declare<(tensor: Pointer) => void>('void ggml_set_input(void *)'),
    setOutput: declare<(tensor: Pointer) => void>('void ggml_set_output(void *)'),
    setParameter: declare<(tensor: Pointer) => void>('void ggml_set_param(void *)'),
    addSinks: declare<(softmax: Pointer, sinks: Pointer) => void>('void ggml_soft_max_add_sinks(void *, void *)'),
    setPrecision: declare<(product: Pointer, precision: number) => void>('void ggml_mul_mat_set_prec(void *, int)'),

    quantize: declare<
      (type: number, from: Bytes, into: Bytes, start: 0, rows: number, row: number, weights: null) => number
    >('size_t ggml_quantize_chunk(int, const void *, _Out_ void *, int64_t, int64_t, int64_t, const void *)'),

    graphOverhead: declare<(size: number, gradients: false) => number>(
      'size_t ggml_graph_overhead_custom(size_t, bool)',
    ),
    newGraph: declare<(context: Pointer, size: number, gradients: false) => Pointer>(
      'void *ggml_new_graph_custom(void *, size_t, bool)',
    ),
    expandGraph: declare<(graph: Pointer, tensor: Pointer) => void>('void ggml_build_forward_expand(void *, void *)'),
    clearGraph: release('ggml_graph_clear'),
    addNode: declare<(graph: Pointer, tensor: Pointer) => void>('void ggml_graph_add_node(void *, void *)'),
    nodeCount: declare<(graph: Pointer) => number>('int ggml_graph_n_nodes(void *)'),
    nodeAt: declare<(graph: Pointer, index: number) => Pointer>('void *ggml_graph_node(void *, int)'),
    compute: declare<(backend: Pointer, graph: Pointer) => number>('int ggml_backend_graph_compute(void *, void *)'),

    newAllocator: pointerGetter('ggml_gallocr_new'),
    freeAllocator: release('ggml_gallocr_free'),
    reserve: declare<(allocator: Pointer, graph: Pointer) => boolean>('bool ggml_gallocr_reserve(void *, void *)'),
    allocate: declare<(allocator: Pointer, graph: Pointer) => boolean>('bool ggml_gallocr_alloc_graph(void *, void *)'),
    measure: declare<(allocator: Pointer, graph: Pointer, nodes: null, leaves: null, bytes: Out) => void>(
      'void ggml_gallocr_reserve_n_size(void *, void *, void *, void *, _Out_ size_t *)',
    ),

    allocateContext: declare<(context: Pointer, backend: Pointer) => Pointer | null>(
      'void *ggml_backend_alloc_ctx_tensors(void *, void *)',
    ),
    wrapMemory: declare<(address: Pointer, bytes: number) => Pointer>(
      'void *ggml_backend_cpu_buffer_from_ptr(void *, size_t)',
    ),
    placeTensor: declare<(buffer: Pointer, tensor: Pointer, address: Pointer) => number>(
      'int ggml_backend_tensor_alloc(void *, void *, void *)',
    ),
    clearBuffer: declare<(buffer: Pointer, byte: number) => void>('void ggml_backend_buffer_clear(void *, uint8_t)'),
    freeBuffer: release('ggml_backend_buffer_free'),
    writeTensor: declare<(tensor: Pointer, from: Bytes, offset: number, bytes: number) => void>(
      'void ggml_backend_tensor_set(void *, const void *, size_t, size_t)',
    ),
    readTensor: declare<(tensor: Pointer, into: Bytes, offset: number, bytes: number) => void>(
      'void ggml_backend_tensor_get(void *, _Out_ void *, size_t, size_t)',
    ),

    deviceCount: declare<() => number>('size_t ggml_backend_dev_count()', registry),
    deviceAt: declare<(index: number) => Pointer>('void *ggml_backend_dev_get(size_t)', registry),
    deviceType: declare<(device: Pointer) => number>('int ggml_backend_dev_type(void *)'),
    deviceDescription: stringGetter('ggml_backend_dev_description'),
    deviceMemory: declare<(device: Pointer, free: Out, total: Out) => void>(
      'void ggml_backend_dev_memory(void *, _Out_ size_t *, _Out_ size_t *)',
    ),
    deviceRegistry: pointerGetter('ggml_backend_dev_backend_reg'),
    registryName: stringGetter('ggml_backend_reg_name'),
    registryFunction: declare<(registry: Pointer, name: string) => Pointer>(
      'void *ggml_backend_reg_get_proc_address(void *, const char *)',
    ),
    newBackend: declare<(device: Pointer, options: null) => Pointer | null>(
      'void *ggml_backend_dev_init(void *, const char *)',
    ),
    freeBackend: release('ggml_backend_free'),
    bufferType: pointerGetter('ggml_backend_get_default_buffer_type'),
    supports: declare<(backend: Pointer, node: Pointer) => boolean>('bool ggml_backend_supports_op(void *, void *)'),
    initThreadOptions: declare<(options: Bytes, threads: number) => void>(
      'void ggml_threadpool_params_init(_Out_ void *, int)',
    ),
  }
}

let functions: ReturnType<typeof bind> | undefined

/** Loads the libraries on first use, so that importing the engine costs nothing. */
export function ggml(): ReturnType<typeof bind> {
  if (!functions) {
    checkLayout(loadLibraries('cpu').base)
    functions = bind()
  }
  return functions
}
