/** Lists the devices of this machine, and chooses the one that a run uses. */
import { WhetstoneError } from '../contract/errors'
import type { DeviceChoice } from '../contract/recipe'
import type { DeviceInfo } from '../contract/system'
import { cardsOnBus, unusedCard } from './backends/gpu/cards'
import { ggml, type Pointer } from './ggml/functions'
import { hasDriver, loadLibraries } from './ggml/libraries'

export interface FoundDevice {
  pointer: Pointer
  kind: DeviceInfo['kind']
  name: string
  /** False for the CPU and for an integrated GPU, which is seldom faster than our CPU kernels. */
  discrete: boolean
  freeBytes: number
  totalBytes: number
}

/** The kind of device for each name that a ggml backend registers under. */
const kinds: Record<string, DeviceInfo['kind']> = {
  CPU: 'cpu',
  CUDA: 'cuda',
  Vulkan: 'vulkan',
  MTL: 'metal',
  Metal: 'metal',
}
const DISCRETE_GPU = 1
/** The GPU memory that a run needs besides the weights: for the adapter, the optimizer's state and activations. */
const WORKING_BYTES = 1.5e9

const installHints = {
  cuda: 'Install the NVIDIA driver and the CUDA runtime',
  vulkan: "Install your GPU's Vulkan driver",
  metal: 'Metal needs a Mac with Apple silicon. Use one',
  cpu: 'Install Whetstone again',
}

/** Lists the CPU and every device that `choice` could select. CUDA devices come before Vulkan devices. */
export function findDevices(choice: DeviceChoice): FoundDevice[] {
  const api = ggml()
  loadLibraries(choice)
  return Array.from({ length: api.deviceCount() }, (_, index) => api.deviceAt(index)).flatMap((pointer) => {
    const kind = kinds[api.registryName(api.deviceRegistry(pointer))]
    if (!kind) return []
    const [free, total]: [[number], [number]] = [[0], [0]]
    api.deviceMemory(pointer, free, total)
    return {
      pointer,
      kind,
      name: api.deviceDescription(pointer).trim(),
      discrete: api.deviceType(pointer) === DISCRETE_GPU,
      // ggml reports all of the system's memory as free, so ask Node instead.
      freeBytes: kind === 'cpu' ? process.availableMemory() : Number(free[0]),
      totalBytes: Number(total[0]),
    }
  })
}

/** If the machine has a graphics card that is not among `devices`, returns a warning that says what to install. */
export function unusedGpuWarning(devices: readonly FoundDevice[]): string | undefined {
  const makers = [...cardsOnBus(), ...(hasDriver('cuda') ? ['NVIDIA'] : [])]
  return unusedCard(
    makers,
    devices.filter(({ kind }) => kind !== 'cpu').map(({ name }) => name),
  )
}

/**
 * Returns the discrete GPUs in the order in which to try them. WHETSTONE_GPU moves one to the front: it is an index,
 * which wraps around, into the GPUs of the same kind as the first.
 */
function gpusInOrder(devices: readonly FoundDevice[]): FoundDevice[] {
  const gpus = devices.filter(({ discrete }) => discrete)
  const sameKind = gpus.filter(({ kind }) => kind === gpus[0]!.kind)
  const preferred = sameKind[Number(process.env.WHETSTONE_GPU) % sameKind.length]
  return preferred ? [preferred, ...gpus.filter((gpu) => gpu !== preferred)] : gpus
}

/**
 * Resolves `choice` to a device. `auto` takes the first discrete GPU with room for `weightBytes`. If there are GPUs but
 * none has room, it takes the CPU with a warning. Any other choice throws if there is no such device.
 */
export function chooseDevice(
  devices: readonly FoundDevice[],
  choice: DeviceChoice,
  weightBytes: number,
): { found: FoundDevice; warnings: string[] } {
  if (choice !== 'auto') {
    const ofKind = devices.filter(({ kind }) => kind === choice)
    const found = gpusInOrder(ofKind)[0] ?? ofKind[0]
    if (found) return { found, warnings: [] }
    throw new WhetstoneError(
      'device_unavailable',
      `No ${choice} device was found.`,
      `${installHints[choice]}, or set the device to auto.`,
    )
  }
  const gpus = gpusInOrder(devices)
  const found = gpus.find(({ freeBytes }) => freeBytes >= weightBytes + WORKING_BYTES)
  if (found) return { found, warnings: [] }
  const warnings = gpus
    .slice(0, 1)
    .map(({ name }) => `${name} has too little free memory for this model, so the CPU is used.`)
  return { ...chooseDevice(devices, 'cpu', weightBytes), warnings }
}
