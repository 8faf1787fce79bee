import { spawn } from 'node:child_process'
import { delimiter } from 'node:path'

const PATIENCE_MS = 10_000
/** For a shell that cannot be asked. */
const USUAL_PLACES = process.platform === 'darwin' ? ['/opt/homebrew/bin', '/usr/local/bin'] : []

/** What a login shell prints of its variables. Fish has no `$PATH` with colons in it, so `env` says it. */
function askShell(env: NodeJS.ProcessEnv): Promise<string> {
  // In a session of its own, or an interactive shell would stop an app that a terminal runs in the background.
  const shell = spawn(env.SHELL ?? '/bin/sh', ['-ilc', 'echo; /usr/bin/env'], {
    ...{ env, detached: true, timeout: PATIENCE_MS, killSignal: 'SIGKILL' },
    stdio: ['ignore', 'pipe', 'ignore'],
  })
  let printed = ''
  shell.stdout.setEncoding('utf8').on('data', (text: string) => (printed += text))
  return new Promise((resolve) => {
    shell.on('error', () => resolve('')).on('close', () => resolve(printed))
    // A program that a start-up file leaves running keeps the pipe open.
    shell.on('exit', () => setTimeout(() => shell.stdout.destroy(), 500).unref())
  })
}

/** An app that is opened from the Dock or a launcher lacks the shell's PATH, where `npx`, `uvx` and Ollama are. */
export async function adoptShellPath(env = process.env): Promise<void> {
  const own = /^PATH=(.*)$/m.exec(await askShell(env))?.[1]
  const folders = [own, env.PATH].flatMap((path) => path?.split(delimiter) ?? [])
  env.PATH = [...new Set([...folders, ...USUAL_PLACES])].join(delimiter)
}
