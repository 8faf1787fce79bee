/** Installs the last commit as a user would, outside the checkout. */
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { expect, test } from 'vitest'
import { installedPath } from '../../src-main/formats/installation'
import { temporaryFolder } from '../support/app'
import { TINY_SMOLVLM, writePicture } from '../support/vision'
import { commandAt, install, outsideEnv, pack } from './support'

const sources = {
  'npm pack': pack,
  'a git URL': async () => `git+${pathToFileURL(installedPath()).href}`,
}

test.each(Object.entries(sources))(
  'installed from %s, it runs the quickstart, reads a picture and serves the app',
  async (_name, sourceIn) => {
    using folder = temporaryFolder()
    const cwd = join(folder.path, 'project')
    mkdirSync(cwd)
    writeFileSync(join(cwd, 'package.json'), '{}')
    await install(await sourceIn(folder.path), cwd)

    const whetstone = commandAt(join(cwd, 'node_modules/.bin/whetstone'), {
      cwd,
      env: { ...outsideEnv, WHETSTONE_HOME: join(folder.path, 'home') },
    })
    const { status, kernels, before, after } = await whetstone.result(
      'train',
      'node_modules/whetstone/resources/recipes/quickstart.yaml',
    )
    expect([status, kernels === 'portable', after.loss < before.loss]).toEqual(['finished', false, true])
    // sharp's binary is an optional package for each system, which the install has to bring.
    await writePicture(join(cwd, 'photo.jpg'))
    const chat = ['chat', TINY_SMOLVLM, '--image', 'photo.jpg', '--prompt', 'What is this?', '--max-tokens', '1']
    expect(await whetstone.result(...chat)).toHaveProperty('text')
    await whetstone.expectToServe()
  },
)
