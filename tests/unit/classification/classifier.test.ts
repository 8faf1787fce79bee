import { describe, expect, test, vi } from 'vitest'
import { Classifier, type Limits } from '../../../src-main/classification/classifier'
import { labelTree } from '../../../src-main/classification/label-tree'
import type { Quant } from '../../../src-main/contract/model'
import { Random } from '../../../src-main/formats/random'
import { Lora } from '../../../src-main/models/adapters/lora'
import { trainableArchitectures } from '../../../src-main/models/families/registry'
import { LanguageModel } from '../../../src-main/models/language-model'
import { gpuPaths, type Path, portablePath, randomAdapter, tunedPaths } from '../../support/engine'
import { randomLabels, scoreEveryLabel } from '../../support/labels'
import { tinyModel } from '../../support/models'

const labels = randomLabels(12, 4)
const tree = labelTree(labels)
/** So small that prompts take several passes, and cells and recurrent states are used again and again. */
const CRAMPED: Limits = { passTokens: 21, cells: 40, states: 7 }
const inFloats = tunedPaths.filter(({ name }) => !name.includes('bf16'))

/** Prompts of ragged lengths that share their first `shared` tokens, and often a few more. */
function randomPrompts(count: number, shared = 6, seed = 0): number[][] {
  const random = new Random(seed, 'prompts')
  const some = (length: number, kinds: number) => Array.from({ length }, () => 3 + Math.floor(random.next() * kinds))
  const opening = some(shared, 300)
  return Array.from({ length: count }, () => [...opening, ...some(2, 2), ...some(Math.floor(random.next() * 24), 300)])
}

async function open({ options }: Path, quant: Quant = 'f32', architecture = 'llama', threads = 1) {
  const model = await LanguageModel.load(await tinyModel(quant, architecture), { ...options, threads })
  const lora = new Lora(model, randomAdapter(model))
  async function classify(prompts: number[][], limits?: Limits) {
    using classifier = new Classifier(model, lora, limits)
    return await Promise.all(prompts.map((prompt) => classifier.classify(prompt, tree)))
  }
  /** Checks each prompt's label and probability against a scoring of every label. */
  async function expectExhaustive(prompts: number[][], tolerance: number, limits?: Limits) {
    for (const [index, { label, log_probabilities }] of (await classify(prompts, limits)).entries()) {
      const all = await scoreEveryLabel(model, prompts[index]!, labels, lora)
      expect(Math.max(...all) - all[label]!).toBeLessThan(tolerance)
      expect(Math.abs(log_probabilities[0]! - all[label]!)).toBeLessThan(tolerance)
    }
  }
  const release = () => [lora, model].forEach((owned) => owned[Symbol.dispose]())
  return { model, lora, classify, expectExhaustive, [Symbol.dispose]: release }
}

describe.each(trainableArchitectures)('%s', (architecture) => {
  test.each([portablePath, ...inFloats.slice(0, 1)])('on $name, agrees with scoring every label', async (path) => {
    using engine = await open(path, 'f32', architecture)
    await engine.expectExhaustive(randomPrompts(5), 1e-4, CRAMPED)
  })

  test.each(tunedPaths.slice(0, 1))('on $name, a result does not depend on the other prompts', async (path) => {
    using engine = await open(path, 'f32', architecture)
    const prompts = randomPrompts(6)
    expect(await engine.classify(prompts.toReversed(), CRAMPED)).toEqual((await engine.classify(prompts)).reverse())
  })
})

test.each(gpuPaths())('on $name, agrees with scoring every label', async (path) => {
  using engine = await open(path, 'f32', 'gemma2')
  await engine.expectExhaustive(randomPrompts(3), 2e-2)
})

test.each(tunedPaths)(
  'on $name, a result is the same to the bit alone, in a batch and on two threads',
  async (path) => {
    using engine = await open(path, 'q4_0')
    using threaded = await open(path, 'q4_0', 'llama', 2)
    const prompts = randomPrompts(30)
    prompts.push(prompts[0]!, prompts[1]!.slice(0, -1))
    const together = await engine.classify(prompts)
    expect(new Set(together.map(({ label }) => label)).size).toBeGreaterThan(2)
    expect(await engine.classify(prompts, CRAMPED)).toEqual(together)
    expect(await threaded.classify(prompts.slice(20))).toEqual(together.slice(20))
    for (const index of [0, 7, 31]) expect(await engine.classify([prompts[index]!])).toEqual([together[index]])
  },
)

test.each(inFloats.slice(0, 1))('on $name, prompts may outgrow the cache and a block of keys', async (path) => {
  using engine = await open(path)
  const prompts = [...randomPrompts(1), ...randomPrompts(2, 1100)]
  await engine.expectExhaustive(prompts, 1e-4)
  expect(await engine.classify(prompts.slice(2))).toEqual((await engine.classify(prompts)).slice(2))
})

test('a shared prefix is computed once, and more prompts take no more cells', async () => {
  using engine = await open(tunedPaths[0] ?? portablePath)
  using passes = vi.spyOn(engine.model, 'someLogits')
  using classifier = new Classifier(engine.model, engine.lora, { passTokens: 128, cells: 200 })
  const prompts = randomPrompts(110, 150)
  for (const some of [prompts.slice(0, 10), prompts.slice(10)])
    await Promise.all(some.map((prompt) => classifier.classify(prompt, tree)))
  const positions = passes.mock.calls.flatMap(([, { tree }]) => [...tree.positions])
  expect(positions.filter((position) => position < 150)).toHaveLength(150)
  expect(positions.length).toBeGreaterThan(1500)
  expect(classifier.cells).toBeLessThan(500)
})

test('a cancelled prompt fails alone, and a single label needs no pass', async () => {
  using engine = await open(portablePath)
  using classifier = new Classifier(engine.model, engine.lora)
  const [first, second] = randomPrompts(2) as [number[], number[]]
  const [cancelled, kept] = [classifier.classify(first, tree, AbortSignal.abort()), classifier.classify(second, tree)]
  await expect(cancelled).rejects.toMatchObject({ name: 'AbortError' })
  expect([await kept]).toEqual(await engine.classify([second]))
  using passes = vi.spyOn(engine.model, 'someLogits')
  expect(await classifier.classify(first, labelTree([[5, 2]]))).toEqual({ label: 0, log_probabilities: [0] })
  expect(passes).not.toHaveBeenCalled()
})

test('weights that give NaN are an error, and not a label', async () => {
  using engine = await open(tunedPaths[0] ?? portablePath)
  const factor = engine.lora.parameters.byName.get('blk.0.attn_k.weight.lora_b')!
  factor.write(new Float32Array(factor.size).fill(NaN))
  await expect(engine.classify(randomPrompts(2))).rejects.toMatchObject({ code: 'diverged' })
})
