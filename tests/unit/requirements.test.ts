import { afterEach, beforeEach, expect, test, type TestContext, vi } from 'vitest'
import { folderIn, requirePrograms, sharedFolder } from '../real/support'

/** Stands in for a test's context, whose `skip` ends the test by throwing. */
const context = {
  skip(condition: unknown) {
    if (condition !== false) throw new Error('skipped')
  },
} as TestContext

beforeEach(() => {
  vi.spyOn(console, 'warn').mockImplementation(() => {})
  for (const name of ['WHETSTONE_SHARED', 'WHETSTONE_SKIP']) vi.stubEnv(name, '')
})
afterEach(() => vi.unstubAllEnvs())

test.each([
  ['a folder', () => folderIn('WHETSTONE_SHARED', context)],
  ['the shared folder', () => sharedFolder(context)],
  ['a program', () => requirePrograms(context, 'no-such-program')],
])('a test that lacks %s is skipped, and fails under WHETSTONE_REQUIRE_ALL', (_, need) => {
  vi.stubEnv('WHETSTONE_REQUIRE_ALL', '')
  expect(need).toThrow('skipped')
  vi.stubEnv('WHETSTONE_REQUIRE_ALL', '1')
  expect(need).toThrow('The test cannot run')
})

test('WHETSTONE_SKIP skips a test even under WHETSTONE_REQUIRE_ALL', () => {
  vi.stubEnv('WHETSTONE_REQUIRE_ALL', '1')
  vi.stubEnv('WHETSTONE_SKIP', 'shared')
  expect(() => sharedFolder(context)).toThrow('skipped')
})
