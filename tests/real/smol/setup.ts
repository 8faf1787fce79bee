/** Runs the quickstart in an empty home, once for all the tests of this folder, which share its download. */
import { execFileSync } from 'node:child_process'
import { mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { TestProject } from 'vitest/node'
import { installedPath } from '../../../src-main/formats/installation'

export default function ({ provide }: TestProject) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'whetstone-smol-')))
  const env = { ...process.env, WHETSTONE_HOME: join(folder, 'home'), WHETSTONE_THREADS: '1' }
  function whetstone(...args: string[]) {
    const output = execFileSync(process.execPath, [installedPath('out/main/cli.js'), ...args, '--json'], { env })
    return JSON.parse(String(output).trimEnd().split('\n').at(-1)!)
  }

  const trained = whetstone('train', installedPath('resources/recipes/quickstart.yaml'), '--set', 'metrics=[]')
  const { models } = whetstone('model', 'list')
  const f32 = whetstone('model', 'add', models[0].source, '--quant', 'f32')
  provide('smol', { folder, trained, models, f32 })
  return () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 })
}
