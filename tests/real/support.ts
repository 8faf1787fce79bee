import { spawnSync } from 'node:child_process'
import type { TestContext } from 'vitest'

/** The folder that an environment variable names. Without it the test is skipped, and says so. */
export function folderIn(variable: string, { skip }: TestContext): string {
  const path = process.env[variable]
  if (path) return path
  console.warn(`Skipped, since ${variable} is not set.`)
  return skip(`${variable} is not set`)
}

/** Skips the test, and says so, unless these are on the path. In CI it fails instead. */
export function requirePrograms({ skip }: TestContext, ...programs: string[]): void {
  const absent = programs.find((program) => spawnSync(program, ['--version']).error)
  if (!absent) return
  if (process.env.WHETSTONE_REQUIRE_ALL) throw new Error(`${absent} is not installed.`)
  console.warn(`Skipped, since ${absent} is not installed.`)
  skip(`${absent} is not installed`)
}
