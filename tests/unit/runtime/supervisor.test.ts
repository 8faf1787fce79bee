import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, afterEach, describe, expect, test, vi } from 'vitest'
import { z } from 'zod'
import { countLinuxCores } from '../../../src-main/runtime/cores'
import { PeakMemory, processMemoryMb } from '../../../src-main/runtime/peak-memory'
import { Supervisor } from '../../../src-main/runtime/supervisor'
import { Worker } from '../../../src-main/runtime/worker'
import { temporaryFolder } from '../../support/app'

const folder = temporaryFolder()
afterAll(() => folder[Symbol.dispose]())
afterEach(() => void vi.unstubAllEnvs())

const calls = { work: { input: z.object({}), update: z.number(), output: z.string() } }
let started = 0

/** A worker that runs `body` for each call. */
function start(body: string, node = process.execPath) {
  const script = join(folder.path, `${++started}.cjs`)
  const send = 'const send = (reply) => process.send({ id, ...reply })'
  const print = 'const print = (text) => require("node:fs").writeSync(2, text + "\\n")'
  writeFileSync(script, `process.on('message', ({ id }) => { ${send}; ${print}; ${body} })`)
  const log = `${script}.log`
  return { worker: new Worker(calls, { name: 'test', node, script, log }), log }
}

describe('a worker', () => {
  test('sends updates and an output, prints to its log, and ends without a crash when it is disposed of', async () => {
    const { worker, log } = start(
      `print('chatter'); send({ type: 'update', update: 1 }); send({ type: 'output', output: 'done' })`,
    )
    const updates: number[] = []
    expect(await worker.call('work', {}, { onUpdate: (update) => updates.push(update) })).toBe('done')
    await worker[Symbol.asyncDispose]()
    expect(updates).toEqual([1])
    expect(await worker.ended).toBeNull()
    expect(readFileSync(log, 'utf8')).toBe('chatter\n')
  })

  test.each([
    [`print('ops.c:7: GGML_ASSERT(a == b) failed'); process.exit(134)`, 'worker_died', /GGML_ASSERT\(a == b\)/],
    [`print('ggml: failed to allocate 9 GB'); process.exit(134)`, 'out_of_memory', /failed to allocate 9 GB/],
    [`throw new RangeError('too far')`, 'worker_died', /status 1.*RangeError: too far/],
    [`require('./absent.cjs')`, 'missing_component', /absent\.cjs/],
    [`process.exit(0)`, 'worker_died', /exited early \(status 0\)/],
  ])('that does %s fails its calls, now and later, with the reason', async (body, code, message) => {
    const { worker, log } = start(body)
    const failure = { code, message: expect.stringMatching(message) }
    await expect(worker.call('work', {})).rejects.toMatchObject(failure)
    await expect(worker.call('work', {})).rejects.toMatchObject(failure)
    expect(await worker.ended).toMatchObject(failure)
    expect(worker.alive).toBe(false)
    expect(readFileSync(log, 'utf8')).toMatch(message)
  })

  test.skipIf(process.platform === 'win32')('that Ctrl-C reaches while it loads is cancelled', async () => {
    const { worker } = start('')
    process.kill(worker.pid!, 'SIGINT')
    await expect(worker.call('work', {})).rejects.toMatchObject({ code: 'cancelled' })
  })

  test('whose Node binary is missing points to WHETSTONE_NODE', async () => {
    const { worker } = start('', join(folder.path, 'no-node'))
    await expect(worker.call('work', {})).rejects.toMatchObject({ hint: expect.stringContaining('WHETSTONE_NODE') })
  })

  test('has its memory counted with that of the host', async () => {
    await using worker = start(
      `globalThis.held = Buffer.alloc(300 * 2 ** 20, 1); send({ type: 'output', output: '' })`,
    ).worker
    using memory = new PeakMemory(worker)
    await worker.call('work', {})
    const peak = await memory.sample()
    expect(peak! - (await processMemoryMb(process.pid))).toBeGreaterThan(290)
    expect(peak! - (await processMemoryMb(process.pid))).toBeLessThan(400)
    await worker[Symbol.asyncDispose]()
    expect(await memory.sample()).toBe(peak)
  })
})

describe('the supervisor', () => {
  test('ends its workers when it closes, and starts no more', async () => {
    const supervisor = new Supervisor({ logs: folder.path, pictures: folder.path })
    const worker = supervisor.start('reader')
    expect(supervisor.pids('reader')).toEqual([worker.pid])
    await supervisor[Symbol.asyncDispose]()
    expect(() => process.kill(worker.pid!, 0)).toThrow(/ESRCH/)
    expect(() => supervisor.start('reader')).toThrow(/closing/)
  })

  test('offers the cores that are not claimed, and at least one', () => {
    vi.stubEnv('WHETSTONE_THREADS', '8')
    const supervisor = new Supervisor({ logs: folder.path, pictures: folder.path })
    const some = supervisor.claim(6)
    expect(supervisor.threads).toBe(2)
    const rest = supervisor.claim(8)
    expect(supervisor.threads).toBe(1)
    for (const claim of [some, rest]) claim[Symbol.dispose]()
    expect(supervisor.threads).toBe(8)
  })
})

test.each([
  ['0-7', {}, 4],
  ['0,4', {}, 1],
  ['0-1,6', {}, 3],
  ['0-7', { 'cpu.max': 'max 100000\n' }, 4],
  ['0-7', { 'cpu.max': '250000 100000\n' }, 2],
  ['0-7', { 'cpu.max': '50000 100000\n' }, 1],
  ['0-7', { 'cpu/cpu.cfs_quota_us': '300000\n', 'cpu/cpu.cfs_period_us': '100000\n' }, 3],
  ['0-7', { 'cpu/cpu.cfs_quota_us': '-1\n', 'cpu/cpu.cfs_period_us': '100000\n' }, 4],
])('four cores of two threads, with CPUs %s allowed and limits %o, count as %i', (allowed, limits, expected) => {
  const read = (path: string) => {
    if (path === '/proc/self/status') return `Name:\tnode\nCpus_allowed_list:\t${allowed}\n`
    const cpu = /cpu(\d+)\/topology/.exec(path)?.[1]
    if (cpu) return `${Number(cpu) % 4},${(Number(cpu) % 4) + 4}\n`
    return (limits as Record<string, string>)[path.replace('/sys/fs/cgroup/', '')] ?? ''
  }
  expect(countLinuxCores(read)).toBe(expected)
})
