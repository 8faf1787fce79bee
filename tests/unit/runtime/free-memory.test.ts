import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { freeBytesOnLinux } from '../../../src-main/runtime/free-memory'
import { temporaryFolder } from '../../support/app'

function freeWith(files: Record<string, string>): number {
  using root = temporaryFolder()
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root.path, path)), { recursive: true })
    writeFileSync(join(root.path, path), text)
  }
  return freeBytesOnLinux(root.path)
}

const machine = { 'proc/meminfo': 'MemFree:  1 kB\nMemAvailable:   900 kB\nSwapFree:   100 kB\n' }
const container = (max: string) => ({
  'proc/self/cgroup': '0::/job\n',
  'sys/fs/cgroup/job/memory.max': `${max}\n`,
  'sys/fs/cgroup/job/memory.current': '4990\n',
  'sys/fs/cgroup/job/memory.stat': 'anon 1990\ninactive_file 2000\nactive_file 1000\n',
})

test('swap and cached files count as free, up to the lower of the machine and cgroup limits', () => {
  expect(freeWith(machine)).toBe(1000 * 1024)
  expect(freeWith({ ...machine, ...container('max') })).toBe(1000 * 1024)
  expect(freeWith({ ...machine, ...container('5000') })).toBe(3010)
})

test('free memory counts as unlimited when the system does not report it', () => {
  expect(freeWith({})).toBe(Infinity)
})
