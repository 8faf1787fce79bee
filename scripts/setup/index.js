import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { build } from './build.js'
import { install } from './install.js'
import { checkNode } from './machine.js'
import { say, SetupError } from './steps.js'

export const root = fileURLToPath(new URL('../..', import.meta.url))

/** Longer than any set-up, so that a lock whose process id has been reused does not block for ever. */
const LOCK_LIFE_MS = 20 * 60_000

/** @param {string} lock */
function isHeld(lock) {
  try {
    const { pid, at } = JSON.parse(readFileSync(lock, 'utf8'))
    return pid !== process.pid && Date.now() - at < LOCK_LIFE_MS && process.kill(pid, 0)
  } catch {
    return false
  }
}

/**
 * Two commands started together in one clone must not install over each other.
 * @param {() => Promise<void>} work
 */
async function alone(work) {
  const lock = join(root, 'out', 'setup.lock')
  let told = false
  for (;;) {
    try {
      mkdirSync(join(root, 'out'), { recursive: true })
      writeFileSync(lock, JSON.stringify({ pid: process.pid, at: Date.now() }), { flag: 'wx' })
      break
    } catch (error) {
      // A read-only installation has nothing to protect.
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
 * Exits with the cause and its fix when `work` cannot be done.
 * @param {() => Promise<void>} work
 */
export async function prepareMachine(work) {
  try {
    checkNode(process.versions.node)
    await alone(work)
  } catch (error) {
    if (!(error instanceof SetupError)) throw error
    const { message, hint } = error
    say(`Error: ${message}\n${hint}`)
    if (process.argv.includes('--json'))
      console.log(JSON.stringify({ error: { code: 'missing_component', message, hint } }))
    process.exit(1)
  }
}
