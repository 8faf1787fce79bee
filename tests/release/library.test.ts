/** Uses the packed package from a TypeScript project that has nothing else, not even Node's types. */
import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { installedPath } from '../../src-main/formats/installation'
import { temporaryFolder } from '../support/app'
import { TINY_LLAMA } from '../support/models'
import { commandAt, install, outsideEnv as env, pack, run } from './support'

const compilerOptions = {
  target: 'ES2022',
  module: 'NodeNext',
  types: [],
  strict: true,
  exactOptionalPropertyTypes: true,
  skipLibCheck: false,
}

test('installed from npm pack, a TypeScript program type-checks, trains, cancels and predicts', async () => {
  using folder = temporaryFolder()
  const cwd = join(folder.path, 'project')
  mkdirSync(cwd)
  const write = (name: string, ...lines: string[]) => writeFileSync(join(cwd, name), `${lines.join('\n')}\n`)
  write('package.json', '{ "type": "module" }')
  await install(await pack(folder.path), cwd)

  write('tsconfig.json', JSON.stringify({ compilerOptions, files: ['program.ts'] }))
  cpSync(join(import.meta.dirname, 'library-program.ts'), join(cwd, 'program.ts'))
  const compiler = installedPath('node_modules', 'typescript', 'bin', 'tsc')
  expect(await run(process.execPath, [compiler], { cwd, env }).catch((error) => error.stdout || error)).toBe('')

  cpSync(TINY_LLAMA, join(cwd, 'tiny-llama'), { recursive: true })
  const tickets = Array.from({ length: 20 }, (_, n) => [`Where is parcel ${n}?,delivery`, `Refund order ${n}.,billing`])
  write('tickets.csv', 'text,label', ...tickets.flat())
  write('new.csv', 'text', 'Where is parcel 77?', 'Refund order 78.')
  const printed = JSON.parse(await run(process.execPath, ['program.js'], { cwd, env, timeout: 600_000 }))
  expect(printed).toMatchObject({
    trained: { status: 'finished' },
    accuracy: expect.any(Number),
    cancelled: { status: 'stopped' },
    predicted: { path: join(cwd, 'labelled.csv'), rows: 2 },
    reply: { text: expect.any(String) },
    results: { kind: 'labels' },
    code: 'not_found',
  })
  expect(existsSync(printed.exported.path)).toBe(true)
  expect(readFileSync(join(cwd, 'labelled.csv'), 'utf8').trim().split(/\r?\n/)).toEqual([
    'text,prediction,confidence',
    expect.stringMatching(/^Where is parcel 77\?,(delivery|billing),[\d.]+$/),
    expect.stringMatching(/^Refund order 78\.,(delivery|billing),[\d.]+$/),
  ])

  const command = join(cwd, 'node_modules/.bin/whetstone')
  const whetstone = commandAt(command, { cwd, env: { ...env, WHETSTONE_HOME: join(cwd, 'home') } })
  expect(await whetstone.result('runs', 'watch', printed.trained.run)).toEqual(printed.trained)
  expect(await whetstone.result('eval', printed.trained.run, '--data', 'tickets.csv')).toEqual(printed.evaluated)
})
