import type { TestContext } from 'vitest'

/** The folder that an environment variable names. Without it the test is skipped, and says so. */
export function folderIn(variable: string, { skip }: TestContext): string {
  const path = process.env[variable]
  if (path) return path
  console.warn(`Skipped, since ${variable} is not set.`)
  return skip(`${variable} is not set`)
}
