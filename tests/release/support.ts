import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { promisify } from 'node:util'
import { expect } from 'vitest'
import { installedPath } from '../../src-main/formats/installation'

export const run = (program: string, args: string[], options: object) =>
  promisify(execFile)(program, args, { maxBuffer: 2 ** 26, ...options }).then(({ stdout }) => String(stdout))

/** The environment without the variables that npm sets for scripts, which would point the install at this checkout. */
export const outsideEnv = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_local_prefix)/.test(name)),
)

/** Packs this checkout into `folder`, and returns the package's path. */
export async function pack(folder: string): Promise<string> {
  const output = await run('npm', ['pack', '--silent', '--pack-destination', folder], {
    cwd: installedPath(),
    env: outsideEnv,
  })
  return join(folder, output.trim().split('\n').at(-1)!)
}

export const install = (source: string, cwd: string) =>
  run('npm', ['install', '--no-audit', '--no-fund', '--prefer-offline', source], { cwd, env: outsideEnv })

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
