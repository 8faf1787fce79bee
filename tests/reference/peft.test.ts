/** Compares the engine with PyTorch and PEFT, whose results `fixtures/scripts/make_reference.py` recorded. */
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, describe, expect, test } from 'vitest'
import { readGguf, readTensor, writeGguf } from '../../src-main/formats/gguf'
import { readSafetensors } from '../../src-main/formats/safetensors'
import { freshAdapter } from '../../src-main/models/adapters/adapter'
import { readPeft, writePeft } from '../../src-main/models/adapters/peft'
import { targetsAmong } from '../../src-main/models/adapters/targets'
import { LanguageModel } from '../../src-main/models/language-model'
import { readModelSpec } from '../../src-main/models/supported'
import { Graph } from '../../src-main/tensor/graph'
import { Operations } from '../../src-main/tensor/operations'
import { temporaryFolder } from '../support/app'
import { gpuPaths, portablePath, relativeError, training, tunedPaths } from '../support/engine'
import { tinyModel } from '../support/models'
import { fixture, job, readJson, readValues, recordedAdapter, recordedLora, toExamples } from './fixtures'

const examples = toExamples(job.examples)
const folder = temporaryFolder()
afterAll(() => folder[Symbol.dispose]())

/** Our f32 conversion, with each matrix replaced by the Q4_0 blocks that PyTorch dequantized. */
async function withRecordedBlocks() {
  const [model, blocks] = [await readGguf(await tinyModel()), await readGguf(fixture('q4_0.gguf'))]
  const tensors = [...model.tensors.keys()].map((name) => {
    const from = blocks.tensors.has(name) ? blocks : model
    return { ...from.tensors.get(name)!, data: () => readTensor(from, name) }
  })
  const path = join(folder.path, 'q4_0.gguf')
  await writeGguf(path, Object.fromEntries(model.keys().map((key) => [key, model.value(key)!])), tensors)
  return path
}

const models = { f32: await tinyModel(), q4_0: await withRecordedBlocks() }

/** Relative errors allowed in the logits and in each gradient, and in each loss. docs/engine.md explains them. */
function tolerances(path: string, weights: string) {
  if (path.includes('bf16')) return { values: 4e-2, losses: 2e-3 }
  if (/vulkan|cuda|metal/.test(path)) return { values: 1e-2, losses: 1e-3 }
  if (path === 'portable' && weights === 'q4_0') return { values: 6e-2, losses: 5e-3 }
  if (/^avx/.test(path) && weights === 'q4_0') return { values: 3e-3, losses: 1e-3 }
  return { values: 1e-3, losses: 1e-3 }
}

describe.each([portablePath, ...tunedPaths, ...gpuPaths()])('$name', ({ name, options }) => {
  test.each(['f32', 'q4_0'] as const)('logits, gradients and ten losses match on %s weights', async (weights) => {
    const expected = await readValues(`${weights}.safetensors`)
    const allowed = tolerances(name, weights)
    using model = await LanguageModel.load(models[weights], options)
    using run = training(model, recordedLora(model), examples, { batch_size: job.batch_size, epochs: 4, max_steps: 10 })

    using graph = new Graph(model.device)
    const { tokens } = examples[job.logits_of]
    const tree = { tokens, positions: tokens.map((_, place) => place), ends: tokens.map(() => tokens.length) }
    const logits = await graph.evaluate(await model.logits(new Operations(graph), tree, run.tuning))
    expect(relativeError(logits, expected.get('logits')!), 'logits').toBeLessThan(allowed.values)

    const { count } = await run.learner.accumulate(run.source.batch(1))
    expect([...run.tuning.parameters.byName.keys()].sort()).toEqual([...recordedAdapter.keys()].sort())
    for (const [tensor, { gradient }] of run.tuning.parameters.byName) {
      const mean = gradient!.read().map((sum) => sum / count)
      expect(relativeError(mean, expected.get(tensor)!), tensor).toBeLessThan(allowed.values)
    }

    const taken = []
    for await (const step of run.steps(job.learning_rate)) taken.push(step)
    expect(taken).toHaveLength(10)
    taken.forEach(({ loss, grad_norm }, index) => {
      expect(relativeError([loss!], [expected.get('losses')![index]!]), 'loss').toBeLessThan(allowed.losses)
      expect(relativeError([grad_norm!], [expected.get('norms')![index]!]), 'norm').toBeLessThan(allowed.values)
    })
  })
})

test('an export has the names and the order of rows that PEFT saves', async () => {
  using model = await LanguageModel.load(models.f32, portablePath.options)
  using lora = recordedLora(model)
  await writePeft(folder.path, model.spec, lora.read(), 'tiny')
  expect(await readValues(join(folder.path, 'adapter_model.safetensors'))).toEqual(await readValues('peft.safetensors'))
  expect(await readPeft(folder.path, model.spec)).toEqual(lora.read())
})

/**
 * `fixtures/scripts/make_peft_names.py` recorded what PEFT saves for the models that architectures.test.ts cannot cover.
 * Experts were recorded under transformers 4, where each is a module. Under transformers 5 PEFT loads that form, but
 * saves fused factors.
 */
test.each(['llama', 'qwen2moe', 'qwen3moe', 'gemma3-vision'])(
  'a %s export has the tensors that PEFT saves',
  async (name) => {
    const { rank, shapes } = readJson(`../architectures/${name}.peft.json`)
    const textSpec = readModelSpec(await readGguf(await tinyModel('f32', name.replace('-vision', ''))))
    // Only Gemma 3's larger sizes have vision, so the tiny model has to be told that it does.
    const spec = name.endsWith('-vision') ? { ...textSpec, hasVision: true } : textSpec
    const adapter = freshAdapter(spec, { rank, alpha: 6, seed: 0, targets: targetsAmong(spec) })
    using out = temporaryFolder()
    await writePeft(out.path, spec, adapter, 'tiny')

    const written = await readSafetensors(join(out.path, 'adapter_model.safetensors'))
    expect(Object.fromEntries(written.map(({ name, shape }) => [name, shape]))).toEqual(shapes)

    // PEFT adapts a module whose name is a target or ends with one, and drops the tensors of any other.
    const targets: string[] = JSON.parse(readFileSync(join(out.path, 'adapter_config.json'), 'utf8')).target_modules
    const isTargeted = (tensor: string) => targets.some((target) => tensor.includes(`.${target}.lora_`))
    expect(Object.keys(shapes).filter((tensor) => !isTargeted(tensor))).toEqual([])

    expect(await readPeft(out.path, spec)).toEqual(adapter)
  },
)
