import type { DeviceInfo, Problem } from '../contract/system'
import { chooseKernels } from './backends/cpu/library'
import { findDevices, unusedGpuWarning } from './device-selection'
import { cpuFeatures } from './ggml/cpu'

/** Reports this machine's devices, its CPU kernels and any problems with them, without opening a device. */
export function probe(): { devices: DeviceInfo[]; kernels: string; problems: Problem[] } {
  const found = findDevices('auto')
  const cpu = found.find(({ kind }) => kind === 'cpu')
  const { library, problem } = cpu ? chooseKernels('auto', cpuFeatures(cpu.pointer)) : {}
  const unusedGpu = unusedGpuWarning(found)
  return {
    devices: found.map(({ kind, name, totalBytes }) => ({ kind, name, memory_mb: Math.round(totalBytes / 2 ** 20) })),
    kernels: library?.name ?? 'portable',
    problems: [
      ...(problem ? [problem] : []),
      ...(unusedGpu ? [{ message: unusedGpu, hint: 'Until then, the CPU trains.' }] : []),
    ],
  }
}
