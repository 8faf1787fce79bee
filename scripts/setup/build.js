import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { explainFailure } from './machine.js'
import { npm, runStep, say } from './steps.js'

const INPUTS = ['src-main', 'src-renderer', 'scripts/build-kernels.js', 'electron.vite.config.ts', 'package-lock.json']
const OUTPUTS = ['out/main/cli.js', 'out/preload/preload.cjs', 'out/renderer/index.html']

/**
 * The latest modification time at or under a path, or 0 if it does not exist. Folders' own times are included, since
 * they reveal a deleted file.
 * @param {string} path
 * @returns {number}
 */
function changedAt(path) {
  const stats = statSync(path, { throwIfNoEntry: false })
  if (!stats?.isDirectory()) return stats?.mtimeMs ?? 0
  return Math.max(stats.mtimeMs, ...readdirSync(path).map((name) => changedAt(join(path, name))))
}

/** @param {string} root */
export function isStale(root) {
  /** @param {string[]} paths */
  const times = (paths) => paths.map((path) => changedAt(join(root, path)))
  return Math.max(...times(INPUTS)) >= Math.min(...times(OUTPUTS))
}

/** @param {string} root */
export async function build(root) {
  if (!isStale(root)) return
  const { ok, output } = await runStep('Building', npm('run', '--silent', 'build'), { cwd: root })
  if (!ok) throw explainFailure('Whetstone could not be built', output)
  // Show the warnings of a successful build, such as that no compiler was found for the CPU kernels.
  if (output.trim()) say(output.trim())
}
