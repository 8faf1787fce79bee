/** Packages the app with electron-builder, using a stand-in for Electron's binary, and tests its command line. */
import { mkdirSync, readdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { installedPath } from '../../src-main/formats/installation'
import { temporaryFolder } from '../support/app'
import { settings } from '../support/cli'
import { TINY_LLAMA } from '../support/models'
import { tinyRecipe } from '../support/recipes'
import { TINY_SMOLVLM, writePicture } from '../support/vision'
import { commandAt, run } from './support'

/** In Electron's binary, this is followed by a version, a count, and a digit for each fuse. */
const FUSE_MARK = 'dL7pKGdnNz796PbbjQWNKmHXBZaB9tsX'

describe.runIf(process.platform === 'linux')('the packaged app', () => {
  const folder = temporaryFolder()
  afterAll(() => folder[Symbol.dispose]())
  const place = join(folder.path, 'Mes applications à côté')
  const app = join(place, 'Whetstone')
  const tools = join(folder.path, 'tools')
  const whetstone = commandAt(join(app, 'resources/bin/whetstone'), { cwd: place, env: { PATH: tools, HOME: place } })

  beforeAll(async () => {
    const electron = join(folder.path, 'electron')
    for (const path of [join(electron, 'resources'), place, tools]) mkdirSync(path, { recursive: true })
    writeFileSync(join(electron, 'electron'), `${FUSE_MARK}\x01\x09111111111`, { mode: 0o755 })
    const flags = [`-c.electronDist=${electron}`, `-c.directories.output=${join(folder.path, 'dist')}`]
    await run('npm', ['run', 'package', '--', '--dir', ...flags], { cwd: installedPath() })
    const built = readdirSync(join(folder.path, 'dist')).find((name) => name.endsWith('unpacked'))!
    renameSync(join(folder.path, 'dist', built), app)
    // PATH holds only these two programs, so it has neither Node nor a compiler.
    for (const name of ['dirname', 'readlink']) symlinkSync(`/usr/bin/${name}`, join(tools, name))
  })

  test('has the fuses for running as Node, NODE_OPTIONS and --inspect turned off', () => {
    const fuses = readFileSync(join(app, 'whetstone-app'), 'latin1').slice(FUSE_MARK.length + 2)
    expect([fuses[0], fuses[2], fuses[3]]).toEqual(['0', '0', '0'])
  })

  test("holds this system's GPU backends and no other system's", () => {
    const backends = readdirSync(join(app, 'resources/app/node_modules/@node-llama-cpp'))
    expect(backends.filter((name) => !name.startsWith(`linux-${process.arch}`))).toEqual([])
    if (process.arch === 'x64') expect(backends).toEqual(expect.arrayContaining(['linux-x64-cuda', 'linux-x64-vulkan']))
  })

  test('converts, trains with the fast kernels, chats, exports and serves', async () => {
    const recipe = { ...(await tinyRecipe(place)), model: TINY_LLAMA, quant: 'q4_0' }
    const { run, status, kernels } = await whetstone.result('train', ...settings(recipe))
    expect([status, kernels === 'portable']).toEqual(['finished', false])
    expect((await whetstone.result('chat', run, '--prompt', 'Hello', '--max-tokens', '4')).text).not.toBe('')
    for (const format of ['gguf-lora', 'merged']) {
      const { check } = await whetstone.result('export', run, '--format', format, '--out', `modèle ${format}.gguf`)
      expect(check.exported_loss).toBeLessThan(check.base_loss)
    }
    await whetstone.expectToServe()
  })

  test('decodes pictures in its workers, and trains on them', async () => {
    for (const colour of ['red', 'blue'])
      for (const width of [40, 50, 60])
        await writePicture(join(place, 'photos', colour, `${width}.jpg`), { colour, width })
    const recipe = { model: TINY_SMOLVLM, quant: 'f32', data: 'photos', max_steps: 2 }
    expect((await whetstone.result('train', ...settings(recipe))).status).toBe('finished')
  })

  test('starts the example MCP server, runs Python for code review, and trains a forecaster', async () => {
    const resources = join(app, 'resources/app/resources')
    expect(
      (await whetstone.result('agent', 'tools', join(resources, 'agents/stockroom/mcp.json'), '--yes')).tools,
    ).toHaveLength(5)
    const warmStart = await whetstone.result(
      'agent',
      'warm-start',
      join(resources, 'recipes/code-review.yaml'),
      '--set',
      `model=${TINY_LLAMA}`,
      '--count',
      '1',
      '--out',
      'rows.jsonl',
    )
    expect(warmStart.rows).toBeGreaterThan(0)
    expect(
      (await whetstone.result('train', join(resources, 'recipes/forecast.yaml'), '--set', 'max_steps=3')).status,
    ).toBe('finished')
  })
})
