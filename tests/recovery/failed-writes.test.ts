/** Injects a failure into each file system call that writing a checkpoint makes, one call at a time. */
import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { Lora } from '../../src-main/models/adapters/lora'
import { LanguageModel } from '../../src-main/models/language-model'
import { loadCheckpoint, writeCheckpoint } from '../../src-main/training/checkpoint'
import { INITIAL_STATE } from '../../src-main/training/trainer'
import { temporaryFolder } from '../support/app'
import { portablePath, randomAdapter, randomExamples, training } from '../support/engine'
import { tinyModel } from '../support/models'

const disk = vi.hoisted(() => ({ calls: [] as string[], beforeCall: (): void => {} }))

vi.mock('node:fs/promises', async (original) => {
  const real = await original<typeof import('node:fs/promises')>()
  const watched =
    (name: string, call) =>
    async (...args) => {
      disk.calls.push(name)
      disk.beforeCall()
      return call(...args)
    }
  async function open(path: string, flags?: string) {
    const file = await real.open(path, flags)
    return Object.assign(file, {
      writeFile: watched('write', file.writeFile.bind(file)),
      sync: watched('sync', file.sync.bind(file)),
    })
  }
  const others = (['mkdir', 'rename', 'writeFile'] as const).map((name) => [name, watched(name, real[name])])
  return { ...real, ...Object.fromEntries(others), open: watched('open', open) }
})

const plan = { device: 'cpu', kernels: 'portable', threads: 1, micro_batch_tokens: 512 }
const stateAt = (step: number) => ({
  standing: { ...INITIAL_STATE, step },
  plan,
  hashes: { recipe: '', data: '', model: '' },
})
const contentsOf = (folder: string) => readdirSync(folder).map((name) => readFileSync(join(folder, name), 'base64'))

test('after a failure or kill at any call, the last checkpoint loads and the new one is whole or absent', async () => {
  using folder = temporaryFolder()
  using model = await LanguageModel.load(await tinyModel(), portablePath.options)
  const { alpha, layers } = randomAdapter(model)
  const oneLayer = new Lora(model, { alpha, layers: new Map([...layers].slice(0, 1)) })
  using run = training(model, oneLayer, randomExamples(8, 352), { method: 'dpo', batch_size: 2 })
  const steps = run.steps()
  const [first, second] = [join(folder.path, 'run', 'step-1'), join(folder.path, 'run', 'step-2')]
  const whole = join(folder.path, 'whole')

  await steps.next()
  await writeCheckpoint(first, run.learner, stateAt(1))
  const good = { files: contentsOf(first), weights: run.tuning.parameters.values.whole.read() }
  await steps.next()
  disk.calls = []
  await writeCheckpoint(whole, run.learner, stateAt(2))
  const calls = [...disk.calls]
  // The three files and their folder are synced before the rename, and the rename is synced before the call returns.
  expect(calls.filter((name) => name === 'sync' || name === 'rename').join()).toBe('sync,sync,sync,sync,rename,sync')

  for (const failing of calls.keys()) {
    const killed = join(folder.path, `killed-${failing}`)
    const code = failing % 2 ? 'ENOSPC' : 'EIO'
    disk.calls = []
    disk.beforeCall = () => {
      if (disk.calls.length !== failing + 1) return
      cpSync(join(folder.path, 'run'), killed, { recursive: true })
      throw Object.assign(new Error(code), { code })
    }
    await expect(writeCheckpoint(second, run.learner, stateAt(2))).rejects.toMatchObject({ code })
    disk.beforeCall = () => {}

    expect(readdirSync(join(folder.path, 'run')).filter((name) => name.endsWith('.partial'))).toEqual([])
    for (const left of [join(folder.path, 'run'), killed]) {
      expect(contentsOf(join(left, 'step-1'))).toEqual(good.files)
      if (existsSync(join(left, 'step-2'))) expect(contentsOf(join(left, 'step-2'))).toEqual(contentsOf(whole))
    }
  }

  await writeCheckpoint(second, run.learner, stateAt(2))
  expect(contentsOf(second)).toEqual(contentsOf(whole))
  expect((await loadCheckpoint(first, run.learner)).standing.step).toBe(1)
  expect(run.tuning.parameters.values.whole.read()).toEqual(good.weights)
})
