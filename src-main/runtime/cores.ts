import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { availableParallelism } from 'node:os'

/** Returns a file's text, or '' when the file does not exist on this system. */
export type ReadText = (path: string) => string

export function readSystemFile(path: string): string {
  try {
    return readFileSync(path, 'utf8')
  } catch {
    return ''
  }
}

/** Parses a Linux CPU list. For example, `0-2,8` gives [0, 1, 2, 8]. */
function parseCpuList(list: string): number[] {
  return list.split(',').flatMap((range) => {
    const [first = 0, last = first] = range.split('-').map(Number)
    return Array.from({ length: last - first + 1 }, (_, index) => first + index)
  })
}

/** The number of CPUs in the parent process's affinity mask. Undefined where /proc does not report it. */
export function parentCpuCount(): number | undefined {
  const list = /^Cpus_allowed_list:\s*(\S+)/m.exec(readSystemFile(`/proc/${process.ppid}/status`))?.[1]
  return list ? parseCpuList(list).length : undefined
}

/**
 * Counts the physical cores in this process's affinity mask, capped by its cgroup's CPU quota. Returns NaN when the
 * mask cannot be read.
 */
export function countLinuxCores(read: ReadText): number {
  const allowed = /^Cpus_allowed_list:\s*(\S+)/m.exec(read('/proc/self/status'))?.[1]
  if (!allowed) return NaN
  const siblings = (cpu: number) => read(`/sys/devices/system/cpu/cpu${cpu}/topology/thread_siblings_list`) || cpu
  const cores = new Set(parseCpuList(allowed).map(siblings)).size

  const limit =
    read('/sys/fs/cgroup/cpu.max') ||
    `${read('/sys/fs/cgroup/cpu/cpu.cfs_quota_us')} ${read('/sys/fs/cgroup/cpu/cpu.cfs_period_us')}`
  const [quota = NaN, period = NaN] = limit.trim().split(/\s+/).map(Number)
  return quota > 0 && period > 0 ? Math.min(cores, Math.max(1, Math.floor(quota / period))) : cores
}

function runForNumber(program: string, ...args: string[]): number {
  try {
    return Number(execFileSync(program, args, { encoding: 'utf8', stdio: 'pipe', timeout: 5000, windowsHide: true }))
  } catch {
    return NaN
  }
}

function countPlatformCores(): number {
  switch (process.platform) {
    case 'linux':
      return countLinuxCores(readSystemFile)
    case 'darwin':
      // Count only the performance cores, since each operation waits for its slowest thread.
      return runForNumber('sysctl', '-n', 'hw.perflevel0.physicalcpu') || runForNumber('sysctl', '-n', 'hw.physicalcpu')
    case 'win32':
      return runForNumber(
        'powershell',
        '-NoProfile',
        '-c',
        '(Get-CimInstance Win32_Processor | measure NumberOfCores -Sum).Sum',
      )
    default:
      return NaN
  }
}

/**
 * The number of compute threads: WHETSTONE_THREADS, or else one for each physical core. A second thread on a core does
 * not speed up matmul, and ggml's threads busy-wait.
 */
export function countCores(): number {
  const chosen = Number(process.env.WHETSTONE_THREADS)
  if (Number.isInteger(chosen) && chosen > 0) return chosen
  return Math.min(countPlatformCores() || Infinity, availableParallelism())
}
