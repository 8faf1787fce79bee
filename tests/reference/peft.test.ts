/** The engine beside PyTorch and PEFT. `fixtures/scripts/make_reference.py` recorded their results. */
import { mkdtemp, readFile, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { afterAll, describe, expect, test } from 'vitest'
import { readRange } from '../../src-main/formats/files'
import { readGguf, readTensor, writeGguf } from '../../src-main/formats/gguf'
import { readSafetensors } from '../../src-main/formats/safetensors'
import { LanguageModel } from '../../src-main/models/language-model'
import { Graph } from '../../src-main/tensor/graph'
import { Operations } from '../../src-main/tensor/operations'
import { Epochs } from '../../src-main/training/batches'
import { LanguageLearner, packLimits } from '../../src-main/training/language-learner'
import { steps } from '../../src-main/training/loop'
import { crossEntropy } from '../../src-main/training/objectives'
import { portablePath, relativeError, tunedPaths, vulkanPaths } from '../support/engine'
import { tinyModel } from '../support/models'

const fixture = (name: string) => resolve(import.meta.dirname, '../fixtures/reference', name)
const job = JSON.parse(await readFile(fixture('job.json'), 'utf8'))
const examples = job.examples.map(({ tokens, trained }) => ({
  tokens: Int32Array.from(tokens),
  trained: Uint8Array.from(trained),
}))

async function readValues(name: string) {
  const values = new Map<string, Float32Array>()
  for (const { path, name: tensor, offset, bytes } of await readSafetensors(fixture(name))) {
    values.set(tensor, new Float32Array((await readRange(path, offset, bytes)).buffer))
  }
  return values
}

const folder = await mkdtemp(join(tmpdir(), 'whetstone-reference-'))
afterAll(() => rm(folder, { recursive: true }))

/** Our f32 conversion, with each matrix replaced by the Q4_0 blocks that PyTorch dequantized. */
async function withRecordedBlocks() {
  const [model, blocks] = [await readGguf(await tinyModel()), await readGguf(fixture('q4_0.gguf'))]
  const tensors = [...model.tensors.keys()].map((name) => {
    const from = blocks.tensors.has(name) ? blocks : model
    return { ...from.tensors.get(name)!, data: () => readTensor(from, name) }
  })
  const path = join(folder, 'q4_0.gguf')
  await writeGguf(path, Object.fromEntries(model.keys().map((key) => [key, model.value(key)!])), tensors)
  return path
}

const models = { f32: await tinyModel(), q4_0: await withRecordedBlocks() }
const start = await readValues('adapter.safetensors')

/** Relative errors allowed in the logits and in each gradient, and in each loss. docs/engine.md explains them. */
function tolerances(path: string, weights: string) {
  if (path.includes('bf16')) return { values: 4e-2, losses: 2e-3 }
  if (path === 'vulkan') return { values: 1e-2, losses: 1e-3 }
  if (path === 'portable' && weights === 'q4_0') return { values: 6e-2, losses: 5e-3 }
  return { values: 1e-3, losses: 1e-3 }
}

describe.each([portablePath, ...tunedPaths, ...vulkanPaths()])('$name', ({ name, options }) => {
  test.each(['f32', 'q4_0'] as const)('logits, gradients and ten losses match on %s weights', async (weights) => {
    const expected = await readValues(`${weights}.safetensors`)
    const allowed = tolerances(name, weights)
    using model = await LanguageModel.load(models[weights], options)
    const layers = model.blueprint.adaptable.map((layer) => {
      const [a, b] = [start.get(`${layer}.lora_a`)!, start.get(`${layer}.lora_b`)!]
      return [layer, { a, b, rank: a.length / model.blueprint.shapes.get(layer)![0]! }] as const
    })
    const adapter = { alpha: job.alpha, layers: new Map(layers) }
    using learner = new LanguageLearner(model, adapter, crossEntropy, packLimits(model))

    using graph = new Graph(model.device)
    const { tokens } = examples[job.logits_of]
    const tree = { tokens, positions: tokens.map((_, place) => place), ends: tokens.map(() => tokens.length) }
    const logits = await graph.evaluate(model.logits(new Operations(graph), tree, learner.lora))
    expect(relativeError(logits, expected.get('logits')!), 'logits').toBeLessThan(allowed.values)

    const epochs = new Epochs(examples.length, { ...job, epochs: 4, max_steps: 10, shuffle: 'none' })
    const source = { steps: epochs.steps, batch: (step: number) => epochs.batch(step).map((row) => examples[row]) }
    const { count } = await learner.accumulate(source.batch(1))
    expect([...learner.lora.parameters.byName.keys()].sort()).toEqual([...start.keys()].sort())
    for (const [tensor, { gradient }] of learner.lora.parameters.byName) {
      const mean = gradient!.read().map((sum) => sum / count)
      expect(relativeError(mean, expected.get(tensor)!), tensor).toBeLessThan(allowed.values)
    }

    const taken = []
    for await (const step of steps({ source, learner, rate: () => job.learning_rate })) taken.push(step)
    expect(taken).toHaveLength(10)
    taken.forEach(({ loss, grad_norm }, index) => {
      expect(relativeError([loss!], [expected.get('losses')![index]!]), 'loss').toBeLessThan(allowed.losses)
      expect(relativeError([grad_norm!], [expected.get('norms')![index]!]), 'norm').toBeLessThan(allowed.values)
    })
  })
})
