import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { promisify } from 'node:util'
import { expect } from 'vitest'

export const run = (program: string, args: string[], options: object) =>
  promisify(execFile)(program, args, { maxBuffer: 2 ** 26, ...options }).then(({ stdout }) => String(stdout))

/** Runs an installed `whetstone` with only the environment variables in `options`. */
export function commandAt(program: string, options: { cwd: string; env: NodeJS.ProcessEnv }) {
  return {
    result: async (...args: string[]) =>
      JSON.parse((await run(program, [...args, '--json'], options)).trim().split('\n').at(-1)!),

    async expectToServe() {
      const server = spawn(program, ['serve', '--json'], { ...options, stdio: ['ignore', 'pipe', 'inherit'] })
      try {
        const url = new URL(JSON.parse((await once(createInterface(server.stdout), 'line'))[0]).url)
        const [, script] = /src="\.?(\/assets\/[^"]+)"/.exec(await (await fetch(url)).text())!
        expect(await (await fetch(new URL(script!, url))).text()).toContain('New fine-tune')
      } finally {
        server.kill()
        await once(server, 'close')
      }
    },
  }
}
