/** The devices of this machine, and which one a run takes. */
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
  /** False for a GPU built into the processor, which is seldom faster than the tuned kernels. */
  discrete: boolean
  freeBytes: number
  totalBytes: number
}

/** By the name of ggml's backend. */
const kinds: Record<string, DeviceInfo['kind']> = {
  CPU: 'cpu',
  CUDA: 'cuda',
  Vulkan: 'vulkan',
  MTL: 'metal',
  Metal: 'metal',
}
const DISCRETE_GPU = 1
/** Beyond the weights, for the adapter, its optimizer and activations. */
const WORKING_BYTES = 1.5e9

const installHints = {
  cuda: 'Install the NVIDIA driver and the CUDA runtime',
  vulkan: "Install your GPU's Vulkan driver",
  metal: 'Metal needs a Mac with Apple silicon. Use one',
  cpu: 'Install Whetstone again',
}

/** Every device that `choice` could mean, and the CPU. CUDA is listed before Vulkan. */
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
      // ggml takes all of the CPU's memory to be free.
      freeBytes: kind === 'cpu' ? process.availableMemory() : Number(free[0]),
      totalBytes: Number(total[0]),
    }
  })
}

/** What to install, where there is a card that is not among `devices`. */
export function idleCard(devices: readonly FoundDevice[]): string | undefined {
  const makers = [...cardsOnBus(), ...(hasDriver('cuda') ? ['NVIDIA'] : [])]
  return unusedCard(
    makers,
    devices.filter(({ kind }) => kind !== 'cpu').map(({ name }) => name),
  )
}

/** The discrete GPUs. Among those of the first kind, WHETSTONE_GPU picks the one to try first. */
function inTurn(devices: readonly FoundDevice[]): FoundDevice[] {
  const gpus = devices.filter(({ discrete }) => discrete)
  const alike = gpus.filter(({ kind }) => kind === gpus[0]!.kind)
  const own = alike[Number(process.env.WHETSTONE_GPU) % alike.length]
  return own ? [own, ...gpus.filter((gpu) => gpu !== own)] : gpus
}

/** `auto` takes the first discrete GPU with room for `weightBytes`, and says so when it passes one over. */
export function chooseDevice(
  devices: readonly FoundDevice[],
  choice: DeviceChoice,
  weightBytes: number,
): { found: FoundDevice; warnings: string[] } {
  if (choice !== 'auto') {
    const ofKind = devices.filter(({ kind }) => kind === choice)
    const found = inTurn(ofKind)[0] ?? ofKind[0]
    if (found) return { found, warnings: [] }
    throw new WhetstoneError(
      'device_unavailable',
      `No ${choice} device was found.`,
      `${installHints[choice]}, or set the device to auto.`,
    )
  }
  const gpus = inTurn(devices)
  const found = gpus.find(({ freeBytes }) => freeBytes >= weightBytes + WORKING_BYTES)
  if (found) return { found, warnings: [] }
  const warnings = gpus
    .slice(0, 1)
    .map(({ name }) => `${name} has too little free memory for this model, so the CPU is used.`)
  return { ...chooseDevice(devices, 'cpu', weightBytes), warnings }
}
