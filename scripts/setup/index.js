import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { build } from './build.js'
import { install } from './install.js'
import { checkNode } from './machine.js'
import { say, SetupError } from './steps.js'

export const root = fileURLToPath(new URL('../..', import.meta.url))

/**
 * A lock expires after this long, which is longer than any set-up. Otherwise a reused process id could hold it for
 * ever.
 */
const LOCK_EXPIRY_MS = 20 * 60_000

/** @param {string} lock */
function isHeld(lock) {
  try {
    const { pid, at } = JSON.parse(readFileSync(lock, 'utf8'))
    return pid !== process.pid && Date.now() - at < LOCK_EXPIRY_MS && process.kill(pid, 0)
  } catch {
    return false
  }
}

/**
 * Runs `work` under a lock file, so that two commands started together in one clone do not install over each other.
 * @param {() => Promise<void>} work
 */
async function withLock(work) {
  const lock = join(root, 'out', 'setup.lock')
  let told = false
  for (;;) {
    try {
      mkdirSync(join(root, 'out'), { recursive: true })
      writeFileSync(lock, JSON.stringify({ pid: process.pid, at: Date.now() }), { flag: 'wx' })
      break
    } catch (error) {
      // The lock cannot be created in a read-only installation, which needs none.
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== 'EEXIST') return work()
    }
    await new Promise((resolve) => setTimeout(resolve, 200))
    if (!isHeld(lock)) rmSync(lock, { force: true })
    else if (!told) say('Waiting for another command to finish setting up.')
    told = true
  }
  try {
    await work()
  } finally {
    rmSync(lock, { force: true })
  }
}

/** Makes this clone ready to run. */
export function setUp() {
  return prepareMachine(async () => {
    await install(root)
    await build(root)
  })
}

/**
 * Checks Node's version, and runs `work` under the set-up lock.
 * @param {() => Promise<void>} work
 */
export async function prepare(work) {
  checkNode(process.versions.node)
  await withLock(work)
}

/**
 * As `prepare`, for a command. On a `SetupError`, it prints the cause and the fix, and exits.
 * @param {() => Promise<void>} work
 */
export async function prepareMachine(work) {
  try {
    await prepare(work)
  } catch (error) {
    if (!(error instanceof SetupError)) throw error
    const { message, hint } = error
    say(`Error: ${message}\n${hint}`)
    if (process.argv.includes('--json'))
      console.log(JSON.stringify({ error: { code: 'missing_component', message, hint } }))
    process.exit(1)
  }
}
