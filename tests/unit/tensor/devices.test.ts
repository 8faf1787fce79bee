import { expect, test } from 'vitest'
import { chooseKernels, runnableBuilds } from '../../../src-main/tensor/backends/cpu/library'
import { Device } from '../../../src-main/tensor/device'
import { chooseDevice, type FoundDevice } from '../../../src-main/tensor/device-selection'
import { CONTEXT_OPERATIONS, Graph } from '../../../src-main/tensor/graph'
import { temporaryFolder } from '../../support/app'
import { portablePath } from '../../support/engine'

const found = (kind: FoundDevice['kind'], name: string, discrete: boolean, gigabytes: number): FoundDevice => ({
  pointer: 0n,
  kind,
  name,
  discrete,
  freeBytes: gigabytes * 1e9,
  totalBytes: gigabytes * 1e9,
})
const cpu = found('cpu', 'Processor', false, 16)
const builtIn = found('vulkan', 'Built-in graphics', false, 8)
const card = found('vulkan', 'Card', true, 4)
const zen3 = new Set(['AVX2', 'FMA', 'F16C'])

test('auto takes a card with room, and never graphics built into the processor', () => {
  expect(chooseDevice([builtIn, card, cpu], 'auto', 1e9)).toEqual({ found: card, warnings: [] })
  expect(chooseDevice([builtIn, cpu], 'auto', 1e9)).toEqual({ found: cpu, warnings: [] })
})

test('auto says when it passes over a card that is too small', () => {
  expect(chooseDevice([card, cpu], 'auto', 5e9)).toEqual({ found: cpu, warnings: [expect.stringContaining('Card')] })
})

test('a device that is asked for is used or refused, never replaced', () => {
  expect(chooseDevice([builtIn, cpu], 'vulkan', 1e9).found).toBe(builtIn)
  expect(() => chooseDevice([card, cpu], 'cuda', 1e9)).toThrow('No cuda device')
})

test('kernels are offered by what the CPU has, fastest first', () => {
  expect(runnableBuilds(new Set(['AVX2']))).toEqual([])
  expect(runnableBuilds(zen3)).toEqual(['avx2'])
  expect(runnableBuilds(new Set([...zen3, 'AVX512', 'AVX512_VNNI', 'AVX512_BF16']))).toEqual([
    'avx512-bf16',
    'avx512-vnni',
    'avx512',
    'avx2',
  ])
  expect(runnableBuilds(new Set([...zen3, 'AVX512', 'AVX512_BF16', 'AMX_INT8']))[0]).toBe('amx-bf16')
  expect(runnableBuilds(new Set([...zen3, 'AVX_VNNI']))).toEqual(['avx2-vnni', 'avx2'])
  expect(runnableBuilds(new Set(['NEON', 'ARM_FMA']))).toEqual(['neon'])
  expect(() => chooseKernels('avx512', zen3)).toThrow('cannot run the avx512 kernels')
})

test('with no kernels built, auto takes the portable path and names the fix', () => {
  using empty = temporaryFolder()
  expect(chooseKernels('auto', zen3, empty.path)).toEqual({
    problem: { message: expect.stringContaining('portable'), hint: expect.stringContaining('C compiler') },
  })
  expect(() => chooseKernels('avx2', zen3, empty.path)).toThrow('not built')
})

test('use after release throws', async () => {
  const device = new Device(portablePath.options)
  const [ended, open] = [new Graph(device), new Graph(device)]
  const tensor = ended.input(Float32Array.of(1))
  ended[Symbol.dispose]()
  expect(() => open.square(tensor)).toThrow('after its release')
  device[Symbol.dispose]()
  await expect(open.run()).rejects.toThrow('after its release')
  open[Symbol.dispose]()
})

test('a graph may have more operations than one context holds, as a large mixture of experts does', async () => {
  using device = new Device(portablePath.options)
  using graph = new Graph(device)
  const first = graph.input(Float32Array.of(1, 2))
  for (let count = 0; count < 2 * CONTEXT_OPERATIONS; count++) graph.scale(first, 0)
  expect([...(await graph.evaluate(graph.scale(first, 3)))]).toEqual([3, 6])
})
