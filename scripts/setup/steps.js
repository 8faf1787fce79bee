/** Runs the set-up's subprocesses. Progress goes to stderr, since stdout is reserved for the command's own output. */
import { spawn } from 'node:child_process'

/** A set-up failure, with a hint that says how to fix it. */
export class SetupError extends Error {
  /**
   * @param {string} message
   * @param {string} hint
   */
  constructor(message, hint) {
    super(message)
    this.hint = hint
  }
}

/** @param {string} text */
export function say(text) {
  process.stderr.write(`${text}\n`)
}

/**
 * Builds an npm command line that needs no shell where possible. It uses the npm that started this script, or else the
 * one on the PATH.
 * @param {string[]} args
 * @returns {string[]}
 */
export function npm(...args) {
  const cli = process.env.npm_execpath
  if (cli && /npm-cli\.js$/.test(cli)) return [process.execPath, cli, ...args]
  return process.platform === 'win32' ? ['cmd.exe', '/d', '/c', 'npm', ...args] : ['npm', ...args]
}

/**
 * @param {string} label
 * @param {string[]} command
 * @param {import('node:child_process').SpawnOptions} options
 * @returns {Promise<{ ok: boolean, output: string }>} `output` is the end of what it printed.
 */
export function runStep(label, [program = '', ...args], options) {
  const startedAt = Date.now()
  const terminal = process.stderr.isTTY
  /** @param {string} state */
  const show = (state) => {
    const line = `${label}: ${state}${Math.round((Date.now() - startedAt) / 1000)} s`
    process.stderr.write(terminal ? `\r${line}\x1b[K` : `${line}\n`)
  }
  process.stderr.write(terminal ? label : `${label}\n`)
  const timer = setInterval(() => show(''), terminal ? 1000 : 30_000)

  return new Promise((resolve) => {
    let output = ''
    const child = spawn(program, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] })
    /** @param {unknown} text */
    const keep = (text) => (output = (output + String(text)).slice(-20_000))
    child.stdout?.on('data', keep)
    child.stderr?.on('data', keep)
    child.on('error', keep)
    child.on('close', (status) => {
      clearInterval(timer)
      show(status === 0 ? 'done in ' : 'failed after ')
      if (terminal) say('')
      resolve({ ok: status === 0, output })
    })
  })
}
