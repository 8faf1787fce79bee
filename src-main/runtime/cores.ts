import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { availableParallelism } from 'node:os'

/** A file's text, or '' when this system does not have it. */
export type ReadText = (path: string) => string

export function readSystemFile(path: string): string {
  try {
    return readFileSync(path, 'utf8')
  } catch {
    return ''
  }
}

/** `0-2,8` is 0, 1, 2 and 8. */
function parseCpuList(list: string): number[] {
  return list.split(',').flatMap((range) => {
    const [first = 0, last = first] = range.split('-').map(Number)
    return Array.from({ length: last - first + 1 }, (_, index) => first + index)
  })
}

/** How many CPUs the process that started this one may use. Undefined where Linux does not say. */
export function parentsCpus(): number | undefined {
  const list = /^Cpus_allowed_list:\s*(\S+)/m.exec(readSystemFile(`/proc/${process.ppid}/status`))?.[1]
  return list ? parseCpuList(list).length : undefined
}

/** The physical cores in this process's affinity mask, within its container's quota. NaN when Linux does not say. */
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

function ask(program: string, ...args: string[]): number {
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
      // Performance cores only: every thread waits for the slowest.
      return ask('sysctl', '-n', 'hw.perflevel0.physicalcpu') || ask('sysctl', '-n', 'hw.physicalcpu')
    case 'win32':
      return ask('powershell', '-NoProfile', '-c', '(Get-CimInstance Win32_Processor | measure NumberOfCores -Sum).Sum')
    default:
      return NaN
  }
}

/** How many threads to compute on. Two on one core gain nothing in matrix products, and ggml's spin while they wait. */
export function countCores(): number {
  const chosen = Number(process.env.WHETSTONE_THREADS)
  if (Number.isInteger(chosen) && chosen > 0) return chosen
  return Math.min(countPlatformCores() || Infinity, availableParallelism())
}
