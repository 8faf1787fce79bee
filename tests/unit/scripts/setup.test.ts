import { lstatSync, mkdirSync, readdirSync, rmSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { afterEach, describe, expect, test, vi } from 'vitest'
import { isStale } from '../../../scripts/setup/build.js'
import { install, missingPackages } from '../../../scripts/setup/install.js'
import { checkNode, explainFailure, hasDisplay } from '../../../scripts/setup/machine.js'
import { openWindow } from '../../../scripts/setup/window.js'
import { temporaryFolder } from '../../support/app'

function put(root: string, path: string, content: unknown = '') {
  mkdirSync(dirname(join(root, path)), { recursive: true })
  writeFileSync(join(root, path), JSON.stringify(content))
}

const lock = (versions: Record<string, object>) => ({
  packages: Object.fromEntries(Object.entries(versions).map(([name, entry]) => [`node_modules/${name}`, entry])),
})

test('a Node that is too old is refused, and the error names its version', () => {
  for (const version of ['18.20.4', '20.18.3', '21.7.0', '22.11.0']) expect(() => checkNode(version)).toThrow(version)
  for (const version of ['20.19.0', '22.12.0', '24.0.0']) expect(() => checkNode(version)).not.toThrow()
})

const noPrebuilt = 'prebuild-install warn install getaddrinfo ENOTFOUND example.invalid\n'

test.each([
  ['npm error code ENOTFOUND', /network could not be reached.*proxy/],
  [`${noPrebuilt}gyp ERR! stack Error: not found: make`, /tools to compile.*build-essential/],
  [`${noPrebuilt}make: g++: No such file or directory`, /tools to compile/],
  ['gyp ERR! stack Error: Could not find any Python installation to use', /tools to compile/],
  ['npm error code ENOSPC', /disk is full/],
  [`${noPrebuilt}a.c:1: error: something else`, /something else/],
])('a step that printed %j gets its cause and fix', (output, words) => {
  const { message, hint } = explainFailure('It failed', output, 'linux')
  expect(`${message} ${hint}`).toMatch(words)
})

test('a window needs a display', () => {
  expect([{}, { DISPLAY: ':0' }, { WAYLAND_DISPLAY: 'w' }].map((env) => hasDisplay(env, 'linux'))).toEqual([
    false,
    true,
    true,
  ])
  expect([{}, { SSH_CONNECTION: 'x' }].map((env) => hasDisplay(env, 'darwin'))).toEqual([true, false])
})

describe.skipIf(process.platform !== 'linux')('the window', () => {
  afterEach(() => void vi.unstubAllEnvs())

  const installs = (program: string) => `
    const fs = require('node:fs')
    fs.mkdirSync(__dirname + '/dist')
    fs.writeFileSync(__dirname + '/dist/electron', ${JSON.stringify(`#!/bin/sh\n${program}`)}, { mode: 0o755 })
    fs.writeFileSync(__dirname + '/path.txt', 'electron')`

  test.each([
    ['opens, with a Node for its workers', installs('test -x "$WHETSTONE_NODE"'), { status: 0 }],
    ['cannot be downloaded', 'process.exit(1)', { fix: expect.stringContaining('ELECTRON_MIRROR') }],
    ['cannot start', installs('exit 127'), { obstacle: 'Electron could not start' }],
  ])('%s', async (_, installer, outcome) => {
    using root = temporaryFolder()
    vi.stubEnv('DISPLAY', ':0')
    mkdirSync(join(root.path, 'node_modules/electron'), { recursive: true })
    writeFileSync(join(root.path, 'node_modules/electron/install.js'), installer)
    expect(await openWindow(root.path)).toMatchObject(outcome)
  })
})

test('a package is missing when it is absent or of another version, unless it is for another platform', () => {
  using root = temporaryFolder()
  const one = { version: '1' }
  const wanted = { fine: one, old: { version: '2' }, deleted: one, added: one, foreign: { ...one, optional: true } }
  put(root.path, 'package-lock.json', lock(wanted))
  expect(missingPackages(root.path)).toEqual(['fine', 'old', 'deleted', 'added'])
  put(root.path, 'node_modules/.package-lock.json', lock({ fine: one, old: one, deleted: one }))
  for (const name of ['fine', 'old']) put(root.path, `node_modules/${name}/package.json`)
  expect(missingPackages(root.path)).toEqual(['old', 'deleted', 'added'])
})

test('a linked node_modules is left alone, whatever it lacks', async () => {
  using root = temporaryFolder()
  using shared = temporaryFolder()
  put(root.path, 'package-lock.json', lock({ absent: { version: '1' } }))
  symlinkSync(shared.path, join(root.path, 'node_modules'), 'junction')
  await install(root.path)
  expect(lstatSync(join(root.path, 'node_modules')).isSymbolicLink()).toBe(true)
  expect(readdirSync(shared.path)).toEqual([])
})

test('the build is stale when an output is missing, or a source has changed or gone since', () => {
  using root = temporaryFolder()
  const outputs = ['out/main/cli.js', 'out/preload/preload.cjs', 'out/renderer/index.html']
  const stamp = (time: number, ...paths: string[]) =>
    paths.forEach((path) => utimesSync(join(root.path, path), time, time))
  put(root.path, 'src-main/a.ts')
  stamp(100, 'src-main', 'src-main/a.ts')
  expect(isStale(root.path)).toBe(true)

  for (const output of outputs) put(root.path, output)
  stamp(200, ...outputs)
  expect(isStale(root.path)).toBe(false)
  stamp(300, 'src-main/a.ts')
  expect(isStale(root.path)).toBe(true)
  rmSync(join(root.path, 'src-main/a.ts'))
  expect(isStale(root.path)).toBe(true)
})
