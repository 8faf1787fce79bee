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

/** The library that each GPU's driver installs. Without it there is no point in loading the backend. */
const drivers = {
  cuda: process.platform === 'win32' ? 'nvcuda.dll' : 'libcuda.so.1',
  vulkan: process.platform === 'win32' ? 'vulkan-1.dll' : 'libvulkan.so.1',
}
type Gpu = keyof typeof drivers

const STACK_BYTES = 8 << 20

/** A handle that is collected unloads its library, and leaves every pointer into it dangling. */
const handles: LibraryHandle[] = []
const triedGpus = new Set<Gpu>()
const foundDrivers = new Set<Gpu>()
let base: LibraryHandle | undefined
let libraries: Libraries | undefined

/** Loads a shared library for the life of the process. */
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

function loadOwn(name: string): LibraryHandle {
  const platform = platformName()
  const path = findLibrary(packageFolder(platform, platform), name)
  if (path) return loadLibrary(path)
  throw new WhetstoneError(
    'missing_component',
    `The ${name} library for ${platform} is not installed.`,
    'Install Whetstone again, with its optional dependencies (`npm ci --include=optional`).',
  )
}

/** It starts no backend, so it is safe beside the build that node-llama-cpp has chosen. */
export const loadBase = () => (base ??= loadOwn('ggml-base'))

function loadCore(): Libraries {
  const core = { base: loadBase(), ggml: loadOwn('ggml'), llama: loadOwn('llama') }
  core.ggml.func('void ggml_backend_load_all_from_path(const char *folder)')(
    packageFolder(platformName(), platformName()),
  )
  return core
}

/** Every package is built from one source, so a GPU package's backend plugs into the plain package's registry. */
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
  // The `-ext` package holds a build for the CUDA release before.
  for (const folder of [packageFolder(name, name), packageFolder(`${name}-ext`, name, 'fallback')]) {
    const path = findLibrary(folder, `ggml-${gpu}`)
    if (path && load(path)) return
  }
}

/** Known once `loadLibraries` has looked for that kind of GPU. */
export const hasDriver = (gpu: Gpu) => foundDrivers.has(gpu)

/** For a struct whose fields are not where the FFI expects them. */
export function wrongLlamaVersion(): WhetstoneError {
  const message = 'The installed llama.cpp is not the version that Whetstone was built for.'
  return new WhetstoneError('missing_component', message, 'Install Whetstone again (`npm ci`).')
}

/** Without one, Vulkan would load its software driver for nothing, and keep 70 MB. */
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
