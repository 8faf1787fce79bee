import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { adoptShellPath } from '../../../../src-main/hosts/desktop/shell-path'
import { temporaryFolder } from '../../../support/app'

test.skipIf(process.platform === 'win32')("a login shell's folders are added, whatever it prints", async () => {
  using home = temporaryFolder()
  writeFileSync(join(home.path, '.profile'), 'printf Welcome; PATH="/usr/bin:/my tools"')
  const env = { HOME: home.path, SHELL: '/bin/sh', PATH: '/usr/bin:/bin' }
  await adoptShellPath(env)
  expect(env.PATH).toBe('/usr/bin:/bin:/my tools')

  env.SHELL = join(home.path, 'absent')
  await adoptShellPath(env)
  expect(env.PATH).toBe('/usr/bin:/bin:/my tools')
})
