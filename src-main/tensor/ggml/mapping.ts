import { closeSync, fstatSync, openSync } from 'node:fs'
import koffi from 'koffi'
import type { Pointer } from './functions'
import { loadLibrary } from './libraries'

const READ_ONLY = 1
const SHARED = 1

export interface Mapping extends Disposable {
  address: Pointer
  bytes: number
}

/**
 * Memory-maps a whole file read-only, so that processes share one copy. Returns undefined on Windows, on a 32-bit
 * system, or if mmap fails.
 */
export function mapFile(path: string): Mapping | undefined {
  if (process.platform === 'win32' || koffi.sizeof('void *') < 8) return undefined
  const system = loadLibrary(null)
  const map = system.func('intptr_t mmap(void *, size_t, int, int, int, int64_t)')
  const descriptor = openSync(path, 'r')
  try {
    const bytes = fstatSync(descriptor).size
    const address = BigInt(map(null, bytes, READ_ONLY, SHARED, descriptor, 0) as number | bigint)
    if (address === -1n) return undefined
    return { address, bytes, [Symbol.dispose]: () => void system.func('int munmap(void *, size_t)')(address, bytes) }
  } finally {
    closeSync(descriptor)
  }
}
