/**
 * Checks a real GPU with no network: `node tests/bench/gpu.js [cuda|vulkan|metal]`, after `npm run setup`. It compares
 * each architecture on that GPU with its PyTorch fixture and with the CPU. It then times training steps on a model of
 * Llama-3-8B's shape, in Whetstone and in PyTorch.
 */
import { execFileSync, spawnSync } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { parseArgs } from 'node:util'

const root = resolve(import.meta.dirname, '../..')
const { values: options, positionals } = parseArgs({
  options: { layers: { type: 'string', default: '32' }, tokens: { type: 'string', default: '1024' } },
  allowPositionals: true,
})
const home = mkdtempSync(join(tmpdir(), 'whetstone-gpu-'))

function lastLine(program, ...args) {
  const env = { ...process.env, WHETSTONE_HOME: home }
  const output = execFileSync(program, args, { encoding: 'utf8', env, stdio: ['ignore', 'pipe', 'inherit'] })
  return JSON.parse(output.trimEnd().split('\n').at(-1))
}
const whetstone = (...args) => lastLine(process.execPath, join(root, 'out/main/cli.js'), ...args, '--json')

function check() {
  const { devices, problems } = whetstone('doctor')
  const gpu = devices.find(({ kind }) => kind !== 'cpu' && kind === (positionals[0] ?? kind))
  if (!gpu) throw new Error(['No such GPU was found.', ...problems.map(({ message }) => message)].join(' '))
  console.log(`${gpu.name}, through ${gpu.kind}.`)

  const vitest = [
    join(root, 'node_modules/vitest/vitest.mjs'),
    'run',
    '--project',
    'offline',
    '--silent',
    'tests/reference',
    '-t',
    gpu.kind,
  ]
  const env = { ...process.env, WHETSTONE_TEST_GPU: gpu.kind, WHETSTONE_REQUIRE_ALL: '1' }
  if (spawnSync(process.execPath, vitest, { cwd: root, env, stdio: 'inherit' }).status !== 0) process.exitCode = 1

  const sizes = ['--layers', options.layers, '--tokens', options.tokens]
  const results = { Whetstone: whetstone('bench', '--shape', 'llama-3-8b', '--device', gpu.kind, ...sizes) }
  try {
    const python = process.env.WHETSTONE_PEER_PYTHON ?? 'python3'
    results.PyTorch = lastLine(python, join(import.meta.dirname, 'peer_gpu.py'), options.layers, options.tokens)
  } catch {
    console.log('PyTorch did not run. WHETSTONE_PEER_PYTHON names a Python that has it.')
  }
  console.table(results, ['device', 'seconds', 'tokens_per_second', 'device_mb'])
}

try {
  check()
} finally {
  rmSync(home, { recursive: true, force: true })
}
