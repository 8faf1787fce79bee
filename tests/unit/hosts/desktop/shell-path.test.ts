import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { adoptShellPath } from '../../../../src-main/hosts/desktop/shell-path'
import { temporaryFolder } from '../../../support/app'

test.skipIf(process.platform === 'win32')("a login shell's PATH comes first, whatever it prints", async () => {
  using home = temporaryFolder()
  writeFileSync(join(home.path, '.profile'), 'printf Welcome; PATH="/my tools:/usr/bin"')
  const env = { HOME: home.path, SHELL: '/bin/sh', PATH: '/usr/bin:/bin' }
  await adoptShellPath(env)
  expect(env.PATH.split(':').slice(0, 3)).toEqual(['/my tools', '/usr/bin', '/bin'])

  env.SHELL = join(home.path, 'absent')
  await adoptShellPath(env)
  expect(env.PATH.split(':').slice(0, 3)).toEqual(['/my tools', '/usr/bin', '/bin'])
})
