/** Tells when the system is about to kill something for memory, so that a run can save first. */
import { freemem } from 'node:os'
import { join } from 'node:path'
import { readSystemFile } from './cores'

/** Saving needs a little memory of its own, and a few seconds. */
const RESERVE_BYTES = 192 * 2 ** 20

const read = (...path: string[]) => readSystemFile(join(...path))

/** The sum of the named lines of a file such as `meminfo`. NaN when one is absent. */
function sumOf(text: string, ...names: string[]): number {
  return names.reduce((total, name) => total + Number(new RegExp(`^${name}:?\\s+(\\d+)`, 'm').exec(text)?.[1]), 0)
}

/** Under the machine's memory and swap, and under any limit of a container. Cached files count as free. */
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

/** macOS always reports little free memory, and grows its swap as it needs, so it is never short here. */
export function isMemoryShort(): boolean {
  if (process.platform === 'darwin') return false
  return (process.platform === 'linux' ? freeBytesOnLinux() : freemem()) < RESERVE_BYTES
}
