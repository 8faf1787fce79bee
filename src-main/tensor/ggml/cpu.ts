/**
 * Functions that only ggml's CPU backend has. That backend is a plug-in, so they are looked up through its registry.
 */
import koffi from 'koffi'
import { ggml, type Pointer } from './functions'

const MAX_THREADS = 512
/**
 * An upper bound on the size of `struct ggml_threadpool_params`. ggml fills the struct in, so its layout is not needed.
 */
const THREAD_OPTIONS_BYTES = 1024
const Feature = koffi.struct({ name: 'const char *', value: 'const char *' })

function call(device: Pointer, name: string, result: string, types: string[], ...args: unknown[]): Pointer {
  const address = ggml().registryFunction(ggml().deviceRegistry(device), name)
  return koffi.call(address, koffi.proto(result, types), ...args) as Pointer
}

/** The instruction sets, such as `AVX2`, of the CPU library that ggml chose for this machine. */
export function cpuFeatures(device: Pointer): Set<string> {
  const list = call(device, 'ggml_backend_get_features', 'void *', ['void *'], ggml().deviceRegistry(device))
  const features = new Set<string>()
  for (;;) {
    const { name } = koffi.decode(list, features.size * Feature.size, Feature) as { name: string | null }
    if (name === null) return features
    features.add(name)
  }
}

/** Gives a CPU backend a persistent thread pool. Without one, ggml would start new threads for every graph. */
export function attachThreads(device: Pointer, backend: Pointer, wanted: number): Disposable {
  const threads = Math.min(wanted, MAX_THREADS)
  const options = new Uint8Array(THREAD_OPTIONS_BYTES)
  ggml().initThreadOptions(options, threads)
  const pool = call(device, 'ggml_threadpool_new', 'void *', ['void *'], options)
  call(device, 'ggml_backend_set_n_threads', 'void', ['void *', 'int'], backend, threads)
  call(device, 'ggml_backend_cpu_set_threadpool', 'void', ['void *', 'void *'], backend, pool)
  return { [Symbol.dispose]: () => void call(device, 'ggml_threadpool_free', 'void', ['void *'], pool) }
}
