import { spawn } from 'node:child_process'
import { delimiter } from 'node:path'

const TIMEOUT_MS = 10_000
/** Homebrew's folders, which are added in case the shell cannot be queried. */
const FALLBACK_FOLDERS = process.platform === 'darwin' ? ['/opt/homebrew/bin', '/usr/local/bin'] : []

/** Returns the output of `env` in a login shell. `echo $PATH` would not do, since fish prints it without colons. */
function readShellEnv(env: NodeJS.ProcessEnv): Promise<string> {
  // Detach the shell into its own session. Otherwise, when the app is a terminal's background job, an interactive
  // shell's job control would suspend it.
  const shell = spawn(env.SHELL ?? '/bin/sh', ['-ilc', 'echo; /usr/bin/env'], {
    ...{ env, detached: true, timeout: TIMEOUT_MS, killSignal: 'SIGKILL' },
    stdio: ['ignore', 'pipe', 'ignore'],
  })
  let printed = ''
  shell.stdout.setEncoding('utf8').on('data', (text: string) => (printed += text))
  return new Promise((resolve) => {
    shell.on('error', () => resolve('')).on('close', () => resolve(printed))
    // A background program started by the shell's profile can keep the pipe open, so close it soon after the exit.
    shell.on('exit', () => setTimeout(() => shell.stdout.destroy(), 500).unref())
  })
}

/**
 * Adds the login shell's PATH to `env`. An app that is opened from the Dock or a launcher does not inherit it, and
 * would not find `npx`, `uvx` or Ollama.
 */
export async function adoptShellPath(env = process.env): Promise<void> {
  const own = /^PATH=(.*)$/m.exec(await readShellEnv(env))?.[1]
  const folders = [own, env.PATH].flatMap((path) => path?.split(delimiter) ?? [])
  env.PATH = [...new Set([...folders, ...FALLBACK_FOLDERS])].join(delimiter)
}
