import { WhetstoneError } from '../contract/errors'
import type { DeviceChoice, KernelChoice } from '../contract/recipe'
import { BYTE_BUILDS, chooseKernels, type Kernels } from './backends/cpu/library'
import { chooseDevice, findDevices, type FoundDevice, unusedGpuWarning } from './device-selection'
import { attachThreads, cpuFeatures } from './ggml/cpu'
import { ggml, type Pointer } from './ggml/functions'

export interface DeviceOptions {
  device: DeviceChoice
  /** The recipe's choice of CPU kernels, or a build of them that is already loaded. */
  kernels: KernelChoice | Kernels
  threads: number
}

/** An open ggml backend, with the allocator whose working memory its graphs share. It runs one graph at a time. */
export class Device implements Disposable {
  readonly found: FoundDevice
  /** Our CPU kernels. Undefined on the portable path, which uses only stock ggml operations. */
  readonly kernels: Kernels | undefined
  /** Whether training may multiply in 8 bits. A recipe that names its kernels keeps 16. */
  readonly hasByteProducts: boolean
  /** Messages for the user that explain why the device is slower than it could be. */
  readonly warnings: string[]
  /** Called for each warning that `warn` adds after the device was opened. */
  onWarning: ((message: string) => void) | undefined
  private threads: { count: number; pool: Disposable } | undefined
  private handles: { backend: Pointer; allocator: Pointer } | undefined

  /** `weightBytes` is the size of the model, which `auto` uses to find a GPU with enough free memory. */
  constructor({ device, kernels, threads }: DeviceOptions, weightBytes = 0) {
    const devices = findDevices(device)
    const { found, warnings } = chooseDevice(devices, device, weightBytes)
    const unusedGpu = device === 'auto' && found.kind === 'cpu' && unusedGpuWarning(devices)
    if (unusedGpu) warnings.push(unusedGpu)
    this.found = found
    this.warnings = warnings
    if (typeof kernels === 'object') this.kernels = kernels
    else if (this.isCpu) {
      const { library, problem } = chooseKernels(kernels, cpuFeatures(found.pointer))
      this.kernels = library
      if (problem) warnings.push(`${problem.message} ${problem.hint}`)
    }
    this.hasByteProducts = kernels === 'auto' && BYTE_BUILDS.some((name) => name === this.kernels?.name)

    const backend = ggml().newBackend(found.pointer, null)
    if (!backend) {
      throw new WhetstoneError(
        'device_unavailable',
        `${found.name} could not be started.`,
        'Update its driver, or set the device to cpu.',
      )
    }
    this.handles = { backend, allocator: ggml().newAllocator(ggml().bufferType(backend)) }
    this.setThreads(threads)
  }

  get threadCount(): number {
    return this.threads?.count ?? 1
  }

  /** Changes the number of the CPU's threads. No graph may be running. */
  setThreads(count: number): void {
    const old = this.threads
    if (!this.isCpu || count === old?.count) return
    this.threads = { count, pool: attachThreads(this.found.pointer, this.native.backend, count) }
    old?.pool[Symbol.dispose]()
  }

  /** What training computes with, as a run records it. */
  get kernelsName(): string {
    return `${this.kernels?.name ?? 'portable'}${this.hasByteProducts ? '-int8' : ''}`
  }

  get isCpu(): boolean {
    return this.found.kind === 'cpu'
  }

  /** The device's name in a message, where it is the subject of a sentence. */
  get name(): string {
    return this.isCpu ? 'This computer' : this.found.name
  }

  warn(message: string): void {
    if (this.warnings.includes(message)) return
    this.warnings.push(message)
    this.onWarning?.(message)
  }

  get native(): { backend: Pointer; allocator: Pointer } {
    if (!this.handles) throw new Error('A device was used after its release.')
    return this.handles
  }

  outOfMemory(purpose: string): WhetstoneError {
    return new WhetstoneError(
      'out_of_memory',
      `${this.name} has too little free memory for ${purpose}.`,
      'Close other programs, lower max_length or micro_batch_size, or choose a smaller model or grid.',
    )
  }

  [Symbol.dispose](): void {
    if (!this.handles) return
    ggml().freeAllocator(this.handles.allocator)
    ggml().freeBackend(this.handles.backend)
    this.threads?.pool[Symbol.dispose]()
    this.handles = undefined
  }
}
