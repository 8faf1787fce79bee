/** Reports total and free memory, so that a run can save a checkpoint before the system's OOM killer ends it. */
import { freemem, totalmem } from 'node:os'
import { join } from 'node:path'
import { readSystemFile } from './cores'

/** Memory counts as low below this much. Saving a checkpoint needs some memory itself, and takes a few seconds. */
const RESERVE_BYTES = 192 * 2 ** 20

const read = (...path: string[]) => readSystemFile(join(...path))

/** Sums the named fields of a file such as /proc/meminfo. Returns NaN when one is missing. */
function sumOf(text: string, ...names: string[]): number {
  return names.reduce((total, name) => total + Number(new RegExp(`^${name}:?\\s+(\\d+)`, 'm').exec(text)?.[1]), 0)
}

/**
 * The bytes that can still be allocated: available memory plus free swap, capped by the room under the cgroup's limit.
 * The page cache counts as free.
 */
export function freeBytesOnLinux(root = '/'): number {
  const group = join(root, 'sys/fs/cgroup', /^0::(.*)$/m.exec(read(root, 'proc/self/cgroup'))?.[1] ?? '')
  const number = (name: string) => parseInt(read(group, name))
  const cached = sumOf(read(group, 'memory.stat'), 'active_file', 'inactive_file')
  const limits = [
    1024 * sumOf(read(root, 'proc/meminfo'), 'MemAvailable', 'SwapFree'),
    number('memory.max') - number('memory.current') + cached,
  ]
  return Math.min(...limits.filter((bytes) => !Number.isNaN(bytes)))
}

/**
 * Whether free memory is below the reserve. Always false on macOS, which reports little free memory at all times and
 * grows its swap on demand.
 */
export function isMemoryLow(): boolean {
  if (process.platform === 'darwin') return false
  return (process.platform === 'linux' ? freeBytesOnLinux() : freemem()) < RESERVE_BYTES
}

/** The machine's memory in bytes, or the container's limit if that is lower. */
export const totalMemory = () => Math.min(totalmem(), process.constrainedMemory() || Infinity)
