import { spawn } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { hasDisplay } from './machine.js'
import { runStep } from './steps.js'

/** A failure within this time means that Electron could not start, for example because a system library is missing. */
const START_MS = 10_000

/** @param {string} folder */
function findBinary(folder) {
  const record = join(folder, 'path.txt')
  const binary = existsSync(record) && join(folder, 'dist', readFileSync(record, 'utf8'))
  return binary && existsSync(binary) ? binary : undefined
}

/**
 * Opens the desktop app, and waits until it is closed.
 * @param {string} root
 * @returns {Promise<{ status: number } | { obstacle: string, fix: string }>} its exit status, or why there is no window
 */
export async function openWindow(root) {
  if (!hasDisplay(process.env, process.platform)) {
    const fix = 'From another computer, forward the port first: ssh -L PORT:127.0.0.1:PORT THIS_COMPUTER'
    return { obstacle: 'There is no display', fix }
  }

  const folder = join(root, 'node_modules', 'electron')
  if (!findBinary(folder)) {
    const command = [process.execPath, join(folder, 'install.js')]
    await runStep('Downloading Electron (once)', command, { cwd: root, timeout: 10 * 60_000 })
  }
  const binary = findBinary(folder)
  if (!binary) {
    const fix = 'For the window, let this computer reach github.com, or set ELECTRON_MIRROR, and start again.'
    return { obstacle: 'Electron could not be downloaded', fix }
  }

  // An editor built on Electron sets ELECTRON_RUN_AS_NODE in its terminals, which would keep the window from opening.
  const env = { WHETSTONE_NODE: process.execPath, ...process.env, ELECTRON_RUN_AS_NODE: undefined }
  const startedAt = Date.now()
  const child = spawn(binary, [root], { env, stdio: 'inherit' })
  let askedToEnd = false
  const forwardSignal = () => {
    askedToEnd = true
    child.kill('SIGTERM')
  }
  process.on('SIGINT', forwardSignal).on('SIGTERM', forwardSignal)
  /** @type {number} */
  const status = await new Promise((resolve) =>
    child.on('error', () => resolve(1)).on('exit', (code) => resolve(code ?? 1)),
  )
  process.off('SIGINT', forwardSignal).off('SIGTERM', forwardSignal)
  if (status === 0 || askedToEnd || Date.now() - startedAt >= START_MS) return { status }
  const fix = 'For the window, mend what Electron printed above. Most often a system library is missing.'
  return { obstacle: 'Electron could not start', fix }
}
