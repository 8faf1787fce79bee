/** The Arm kernels under qemu, beside the AVX2 ones, which the offline tests hold to the portable path. */
import { execFileSync, spawnSync } from 'node:child_process'
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { builds } from '../../scripts/build-kernels.js'
import { installedPath } from '../../src-main/formats/installation'
import { temporaryFolder } from '../support/app'
import { relativeError } from '../support/engine'
import { requirePrograms } from './support'

const kernels = installedPath('src-main/tensor/backends/cpu/kernels')
const sources = [
  installedPath('tests/fixtures/native/kernels.c'),
  ...readdirSync(kernels).flatMap((name) => (name.endsWith('.c') ? join(kernels, name) : [])),
]

function resultsOf(compiler: string, flags: string[], ...emulator: string[]): [string, ...number[]][] {
  using folder = temporaryFolder()
  const program = join(folder.path, 'kernels')
  execFileSync(compiler, ['-O2', '-static', '-I', kernels, ...flags, ...sources, '-lm', '-o', program])
  const [command, ...args] = [...emulator, program]
  const { stdout } = spawnSync(command, args, { encoding: 'utf8', maxBuffer: 2 ** 26 })
  return stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
}

test.runIf(process.arch === 'x64')('every kernel, and every type of weight, gives the same on NEON', (context) => {
  requirePrograms(context, 'aarch64-linux-gnu-gcc', 'qemu-aarch64')
  const expected = resultsOf('cc', builds.x64.avx2)
  const actual = resultsOf('aarch64-linux-gnu-gcc', builds.arm64.neon, 'qemu-aarch64')
  expect([actual.length, expected.length]).toEqual([57, 57])
  // Only AVX2 takes quantized weights as 16-bit integers.
  actual.forEach(([name, ...values], index) =>
    expect(relativeError(values, expected[index]!.slice(1) as number[]), `${name} ${index}`).toBeLessThan(
      index >= 6 && index < 32 ? 4e-4 : 1e-5,
    ),
  )
})
