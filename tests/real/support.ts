/** What a test needs from outside the repository. Without it the test is skipped, or fails under WHETSTONE_REQUIRE_ALL. */
import { spawnSync } from 'node:child_process'
import type { TestContext } from 'vitest'
import { skippedSuites } from '../../scripts/slow-suites.js'

function lacking(reason: string, { skip }: TestContext): never {
  if (process.env.WHETSTONE_REQUIRE_ALL) throw new Error(`The test cannot run: ${reason}.`)
  console.warn(`Skipped, since ${reason}.`)
  return skip(reason)
}

/** Skips the test when WHETSTONE_SKIP names its suite, which is the only way to skip it under WHETSTONE_REQUIRE_ALL. */
export function partOfSuite(suite: string, { skip }: TestContext): void {
  skip(skippedSuites().includes(suite), `WHETSTONE_SKIP names ${suite}`)
}

/** The path that an environment variable names. */
export function folderIn(variable: string, context: TestContext): string {
  return process.env[variable] || lacking(`${variable} is not set`, context)
}

/** The folder of benchmark jobs and real data, which is not part of the repository. */
export function sharedFolder(context: TestContext): string {
  partOfSuite('shared', context)
  return folderIn('WHETSTONE_SHARED', context)
}

export function requirePrograms(context: TestContext, ...programs: string[]): void {
  const absent = programs.find((program) => spawnSync(program, ['--version']).error)
  if (absent) lacking(`${absent} is not installed`, context)
}
