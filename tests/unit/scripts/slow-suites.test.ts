import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { afterEach, expect, test, vi } from 'vitest'
import { hashSuites, recordPassed, skippedSuites, unchangedSuites } from '../../../scripts/slow-suites.js'
import { temporaryFolder } from '../../support/app'

const suites = {
  mpi: { files: ['ranks.test.ts'], sources: ['distributed'] },
  neon: { files: [], sources: ['kernels'] },
}

function project() {
  const folder = temporaryFolder()
  const write = (path: string, text = '') => {
    mkdirSync(dirname(join(folder.path, path)), { recursive: true })
    writeFileSync(join(folder.path, path), text)
  }
  for (const path of ['.ci/run', 'ranks.test.ts', 'distributed/deep/mpi.ts', 'kernels/neon.h', 'other.ts']) write(path)
  return { ...folder, write, unchanged: () => unchangedSuites(folder.path, suites) }
}

afterEach(() => vi.unstubAllEnvs())

test('a suite runs until it has passed, and again when a source or a test of its own is edited, added or renamed', () => {
  vi.stubEnv('WHETSTONE_SKIP', '')
  using root = project()
  expect(root.unchanged()).toEqual([])
  for (const change of [
    () => root.write('distributed/deep/mpi.ts', 'edited'),
    () => root.write('ranks.test.ts', 'edited'),
    () => root.write('distributed/new.ts'),
    () => renameSync(join(root.path, 'distributed/new.ts'), join(root.path, 'distributed/newer.ts')),
  ]) {
    recordPassed(hashSuites(root.path, suites), root.path)
    root.write('other.ts', String(change))
    expect(root.unchanged()).toEqual(['mpi', 'neon'])
    change()
    expect(root.unchanged()).toEqual(['neon'])
  }
})

test('a suite that was skipped is not recorded as passed', () => {
  vi.stubEnv('WHETSTONE_SKIP', 'neon')
  using root = project()
  recordPassed(hashSuites(root.path, suites), root.path)
  expect(root.unchanged()).toEqual(['mpi'])
})

test('a source that was edited while the tests ran is not recorded as passed', () => {
  vi.stubEnv('WHETSTONE_SKIP', '')
  using root = project()
  const hashes = hashSuites(root.path, suites)
  root.write('kernels/neon.h', 'edited')
  recordPassed(hashes, root.path)
  expect(root.unchanged()).toEqual(['mpi'])
})

test('a source that is gone, or a suite that does not exist, is an error', () => {
  using root = project()
  rmSync(join(root.path, 'kernels'), { recursive: true })
  expect(root.unchanged).toThrow('kernels')
  vi.stubEnv('WHETSTONE_SKIP', 'mpi,vulcan')
  expect(skippedSuites).toThrow('"vulcan"')
})

test("every source that the project's own suites name is there", () => {
  expect(() => unchangedSuites()).not.toThrow()
})
