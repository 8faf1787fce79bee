import { execFile } from 'node:child_process'
import { delimiter } from 'node:path'

const PATIENCE_MS = 10_000

/** An app that is opened from the Dock or a launcher lacks the shell's PATH, where `npx`, `uvx` and Ollama are. */
export function adoptShellPath(env = process.env): Promise<void> {
  return new Promise((resolve) => {
    // Start-up files may print anything, and fish has no `$PATH` with colons in it.
    const options = { env, timeout: PATIENCE_MS, killSignal: 'SIGKILL' } as const
    execFile(env.SHELL ?? '/bin/sh', ['-ilc', 'echo; /usr/bin/env'], options, (_error, printed) => {
      const folders = [env.PATH, /^PATH=(.*)$/m.exec(printed)?.[1]].flatMap((path) => path?.split(delimiter) ?? [])
      env.PATH = [...new Set(folders)].join(delimiter)
      resolve()
    }).stdin?.end()
  })
}
