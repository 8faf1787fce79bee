/** Runs the programs of the set-up, showing progress on standard error. Standard output belongs to the command. */
import { spawn } from 'node:child_process'

/** A failure that names its own fix. */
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
 * The npm that started this script, run without a shell, or else the one on the path.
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
