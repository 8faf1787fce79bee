import type { DeviceInfo, Problem } from '../contract/system'
import { chooseKernels } from './backends/cpu/library'
import { findDevices, idleCard } from './devices'
import { cpuFeatures } from './ggml/cpu'

/** What this machine can compute on, without starting anything. */
export function probe(): { devices: DeviceInfo[]; kernels: string; problems: Problem[] } {
  const found = findDevices('auto')
  const cpu = found.find(({ kind }) => kind === 'cpu')
  const { library, problem } = cpu ? chooseKernels('auto', cpuFeatures(cpu.pointer)) : {}
  const idle = idleCard(found)
  return {
    devices: found.map(({ kind, name, totalBytes }) => ({ kind, name, memory_mb: Math.round(totalBytes / 2 ** 20) })),
    kernels: library?.name ?? 'portable',
    problems: [
      ...(problem ? [problem] : []),
      ...(idle ? [{ message: idle, hint: 'Until then, the CPU trains.' }] : []),
    ],
  }
}
