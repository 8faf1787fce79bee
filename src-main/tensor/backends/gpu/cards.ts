/** Detects installed graphics cards, whether or not a ggml backend could start on them. */
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

/** The maker for each PCI vendor id. Intel is left out, since its GPUs are nearly always integrated. */
const MAKERS: Record<string, string> = { '0x10de': 'NVIDIA', '0x1002': 'AMD' }
const DISPLAY_CLASS = '0x03'

/** Returns the maker of each graphics card on the PCI bus. It reads sysfs, so it finds none outside Linux. */
export function cardsOnBus(folder = '/sys/bus/pci/devices'): string[] {
  try {
    return readdirSync(folder).flatMap((slot) => {
      const [kind, vendor] = ['class', 'vendor'].map((name) => readFileSync(join(folder, slot, name), 'utf8').trim())
      return (kind!.startsWith(DISPLAY_CLASS) && MAKERS[vendor!]) || []
    })
  } catch {
    return []
  }
}

/** Returns a warning if one of `makers` has no card among `usable`, the names of the GPUs that ggml found. */
export function unusedCard(makers: readonly string[], usable: readonly string[]): string | undefined {
  const maker = makers.find(
    (maker) =>
      !usable.some((name) =>
        new RegExp(maker === 'AMD' ? 'AMD|Radeon' : 'NVIDIA|Tesla|Quadro|GeForce', 'i').test(name),
      ),
  )
  if (!maker) return undefined
  const fix = maker === 'NVIDIA' ? 'its driver, and the CUDA runtime or Vulkan' : 'its Vulkan driver'
  return `This computer has an ${maker} GPU that could not be used. To train on it, install ${fix}.`
}
