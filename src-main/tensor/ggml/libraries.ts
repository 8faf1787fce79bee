/** Finds and loads the shared libraries that node-llama-cpp's platform packages ship. */
import { existsSync, readdirSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import koffi, { type LibraryHandle } from 'koffi'
import { WhetstoneError } from '../../contract/errors'
import type { DeviceChoice } from '../../contract/recipe'

export interface Libraries {
  /** Tensors, graphs and buffers. */
  base: LibraryHandle
  /** The registry of backends. */
  ggml: LibraryHandle
  llama: LibraryHandle
}

/** The library that each GPU's driver installs. If it is missing, ggml's backend for that GPU is not loaded. */
const drivers = {
  cuda: process.platform === 'win32' ? 'nvcuda.dll' : 'libcuda.so.1',
  vulkan: process.platform === 'win32' ? 'vulkan-1.dll' : 'libvulkan.so.1',
}
type Gpu = keyof typeof drivers

const STACK_BYTES = 8 << 20

/** Keeps every handle alive. A garbage-collected handle unloads its library, and leaves pointers into it dangling. */
const handles: LibraryHandle[] = []
const triedGpus = new Set<Gpu>()
const foundDrivers = new Set<Gpu>()
let base: LibraryHandle | undefined
let libraries: Libraries | undefined

/** Loads a shared library for the life of the process. A null `path` gives the symbols that the process already has. */
export function loadLibrary(path: string | null, options: { global?: boolean } = {}): LibraryHandle {
  // GPU drivers compile shaders on the calling thread, and koffi's stack for an asynchronous call is only 128 KiB.
  if (koffi.config().async_stack_size !== STACK_BYTES)
    koffi.config({ sync_stack_size: STACK_BYTES, async_stack_size: STACK_BYTES })
  const handle = koffi.load(path, options)
  handles.push(handle)
  return handle
}

function platformName(): string {
  if (process.platform === 'darwin') return process.arch === 'arm64' ? 'mac-arm64-metal' : 'mac-x64'
  return `${process.platform === 'win32' ? 'win' : process.platform}-${process.arch === 'arm' ? 'armv7l' : process.arch}`
}

function packageFolder(name: string, ...inside: string[]): string | undefined {
  try {
    const entry = createRequire(import.meta.url).resolve(`@node-llama-cpp/${name}`)
    const folder = join(dirname(entry), '..', 'bins', ...inside)
    return existsSync(folder) ? folder : undefined
  } catch {
    return undefined
  }
}

/** File names carry a version, and differ by platform: `libggml.v0.4.0.so`, `ggml-base.dll`. */
function findLibrary(folder: string | undefined, name: string): string | undefined {
  const pattern = new RegExp(`^(lib)?${name}\\.(.*\\.)?(so|dylib|dll)$`)
  const file = folder && readdirSync(folder).find((entry) => pattern.test(entry))
  return file ? join(folder, file) : undefined
}

function loadPackaged(name: string): LibraryHandle {
  const platform = platformName()
  const path = findLibrary(packageFolder(platform, platform), name)
  if (path) return loadLibrary(path)
  throw new WhetstoneError(
    'missing_component',
    `The ${name} library for ${platform} is not installed.`,
    'Install Whetstone again, with its optional dependencies (`npm ci --include=optional`).',
  )
}

/**
 * Loads only `ggml-base`. That starts no backend, so it is safe in a process where node-llama-cpp has its own build.
 */
export const loadBase = () => (base ??= loadPackaged('ggml-base'))

/** Loads node-llama-cpp's native addon alone, from the CPU build. The package around it takes a second to start. */
export function loadAddon(): unknown {
  loadLibraries('cpu')
  return createRequire(import.meta.url)(packageFolder(platformName(), platformName(), 'llama-addon.node')!)
}

function loadCore(): Libraries {
  const core = { base: loadBase(), ggml: loadPackaged('ggml'), llama: loadPackaged('llama') }
  core.ggml.func('void ggml_backend_load_all_from_path(const char *folder)')(
    packageFolder(platformName(), platformName()),
  )
  return core
}

/**
 * Loads a GPU's backend, if its driver is installed. All of node-llama-cpp's packages are built from the same source,
 * so the backend from a GPU package can plug into the registry of the CPU package.
 */
function loadGpu({ ggml }: Libraries, gpu: Gpu): void {
  triedGpus.add(gpu)
  try {
    loadLibrary(drivers[gpu])
    foundDrivers.add(gpu)
  } catch {
    return
  }
  const name = `${platformName()}-${gpu}`
  const load = ggml.func('void *ggml_backend_load(const char *path)')
  // The `-ext` package holds a fallback build for the previous CUDA release.
  for (const folder of [packageFolder(name, name), packageFolder(`${name}-ext`, name, 'fallback')]) {
    const path = findLibrary(folder, `ggml-${gpu}`)
    if (path && load(path)) return
  }
}

/** Whether a GPU's driver is installed. Always false until `loadLibraries` has looked for that kind of GPU. */
export const hasDriver = (gpu: Gpu) => foundDrivers.has(gpu)

/** The error to throw when the fields of a llama.cpp struct are not where our bindings expect them. */
export function wrongLlamaVersion(): WhetstoneError {
  const message = 'The installed llama.cpp is not the version that Whetstone was built for.'
  return new WhetstoneError('missing_component', message, 'Install Whetstone again (`npm ci`).')
}

/**
 * False on a Linux machine with no GPU device file. There, loading Vulkan would only load its software driver, which
 * keeps 70 MB of memory.
 */
export function mayHaveGpu(): boolean {
  if (process.platform !== 'linux' || process.env.GGML_VK_VISIBLE_DEVICES) return true
  return ['/dev/dri', '/dev/nvidiactl', '/dev/nvidia0', '/dev/dxg'].some(existsSync)
}

/** Loads ggml and llama.cpp with the CPU backend, Metal where there is one, and the backends that `device` may need. */
export function loadLibraries(device: DeviceChoice): Libraries {
  libraries ??= loadCore()
  for (const gpu of ['cuda', 'vulkan'] as const) {
    if ((device === gpu || (device === 'auto' && mayHaveGpu())) && !triedGpus.has(gpu)) loadGpu(libraries, gpu)
  }
  return libraries
}
