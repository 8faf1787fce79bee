/**
 * Compares each model family with transformers, PEFT and llama.cpp. `fixtures/scripts/make_architectures.py` recorded
 * the results of the first two. A family that is in the registry and has no recording fails here.
 */
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { writeAdapter } from '../../src-main/models/adapters/adapter-file'
import { Lora } from '../../src-main/models/adapters/lora'
import { writeMerged } from '../../src-main/models/adapters/merge'
import { PEFT_FILES, writePeft } from '../../src-main/models/adapters/peft'
import { trainableArchitectures } from '../../src-main/models/families/registry'
import { LanguageModel } from '../../src-main/models/language-model'
import { Graph } from '../../src-main/tensor/graph'
import { Operations } from '../../src-main/tensor/operations'
import { Policy } from '../../src-main/training/policy'
import { temporaryFolder } from '../support/app'
import {
  gpuPaths,
  portablePath,
  randomAdapter,
  randomExamples,
  relativeError,
  rowsFrom,
  training,
  tunedPaths,
} from '../support/engine'
import { llamaCppLogits, meanLoss } from '../support/llama-cpp'
import { TINY_MODELS, tinyModel } from '../support/models'
import { readValues } from './fixtures'
import { readRecording, RECORDED_RATE, RECORDED_RECIPE } from './recordings'

const gpus = gpuPaths()
const paths = [portablePath, ...tunedPaths, ...gpus]
/** The portable path, and the kernels that multiply in f32, where there are any. */
const exactPaths = [portablePath, ...tunedPaths.filter(({ precision }) => precision <= 1e-5).slice(0, 1)]

// peft.test.ts holds Llama to a longer recording, with quantized weights.
test.each(trainableArchitectures.filter((name) => name !== 'llama'))('%s has a recording', (architecture) => {
  expect(TINY_MODELS).toContain(architecture)
})

describe.each(TINY_MODELS)('%s', async (name) => {
  const expected = await readRecording(name)
  const { path, spec, tokens, adapter } = expected

  test.each(paths)('logits, gradients and ten losses match on $name', async ({ options, precision }) => {
    using model = await LanguageModel.load(path, options)
    using graph = new Graph(model.device)
    const tree = { tokens, positions: tokens.map((_, place) => place), ends: tokens.map(() => tokens.length) }
    const logits = await graph.evaluate(await model.logits(new Operations(graph), tree))
    expect(relativeError(logits, expected.logits), 'logits').toBeLessThan(10 * precision)

    expect([...adapter.layers.keys()]).toEqual([...spec.adaptable.keys()])
    const lora = new Lora(model, adapter)
    using run = training(model, lora, [expected.example], RECORDED_RECIPE)
    const { count } = await run.learner.accumulate(run.source.batch(1))
    for (const [layer, factors] of expected.gradient.layers) {
      for (const factor of ['a', 'b'] as const) {
        const sums = lora.parameters.byName.get(`${layer}.lora_${factor}`)!.gradient!.read()
        const mean = sums.map((sum) => sum / count)
        expect(relativeError(mean, factors[factor]), `${layer} ${factor}`).toBeLessThan(10 * precision)
      }
    }

    const losses = []
    for await (const { loss } of run.steps(RECORDED_RATE)) losses.push(loss!)
    expect(relativeError(losses, expected.losses), 'losses').toBeLessThan(10 * precision)
  })

  test.each(exactPaths)('examples have the same loss and gradient packed or alone, on $name', async ({ options }) => {
    using model = await LanguageModel.load(path, options)
    // They share a prefix, and one more begins with a token of its own.
    const examples = [...randomExamples(5, spec.vocabulary), expected.example]
    async function scored(fields: object) {
      using run = training(model, new Lora(model, adapter), examples, { batch_size: examples.length, ...fields })
      await run.learner.accumulate(run.source.batch(1))
      return run.learner.gradient.read()
    }
    const alone = await scored({ micro_batch_size: 1 })
    expect(relativeError(await scored({}), alone), 'gradient').toBeLessThan(1e-4)

    using lora = new Lora(model, adapter)
    const policy = new Policy(model, lora)
    for await (const [row, [packed]] of policy.predict(rowsFrom(examples).all))
      for await (const [, [own]] of policy.predict([row])) expect(relativeError(packed!, own!)).toBeLessThan(1e-5)

    // A budget for all six in one pass, with every layer recomputed.
    model.activationBudget = model.minBytes(448)
    expect(relativeError(await scored({}), alone), 'with checkpointing').toBeLessThan(1e-4)
  })

  test('llama.cpp computes the same from our conversion', async () => {
    // llama.cpp keeps its KV cache in f16.
    expect(relativeError((await llamaCppLogits(path, tokens)).flat(), expected.logits)).toBeLessThan(5e-3)
  })

  test("the GGUF adapter and the merged model have the trainer's loss in llama.cpp", async () => {
    using folder = temporaryFolder()
    using model = await LanguageModel.load(path, portablePath.options)
    const [separate, merged] = [join(folder.path, 'adapter.gguf'), join(folder.path, 'merged.gguf')]
    await writeAdapter(separate, model, adapter)
    await writeMerged(merged, model, adapter)
    const [untuned, tuned] = [meanLoss(await llamaCppLogits(path, tokens), tokens), expected.losses[0]!]
    const withAdapter = await llamaCppLogits(path, tokens, separate)
    // The bound follows the adapter's own effect, so an adapter that is ignored fails.
    const allowed = Math.min(5e-3, Math.abs(tuned - untuned) / 4)
    expect(Math.abs(meanLoss(withAdapter, tokens) - tuned), 'adapter').toBeLessThan(allowed)
    expect(relativeError((await llamaCppLogits(merged, tokens)).flat(), withAdapter.flat())).toBeLessThan(5e-3)
  })

  test('the PEFT export has the tensors that PEFT saves, and targets each of them', async () => {
    using folder = temporaryFolder()
    await writePeft(folder.path, spec, adapter, 'tiny')
    expect(await readValues(join(folder.path, PEFT_FILES[1]))).toEqual(expected.peftTensors)
    // PEFT adapts a module whose name is a target or ends with one, and drops the tensors of any other.
    const config = JSON.parse(readFileSync(join(folder.path, PEFT_FILES[0]), 'utf8'))
    const holders = (config.target_parameters ?? []).map((parameter: string) => parameter.replace(/\.\w+$/, ''))
    const targets: string[] = [...config.target_modules, ...holders]
    const isTargeted = (tensor: string) =>
      targets.some((target) => tensor.replaceAll('.base_layer', '').includes(`.${target}.lora_`))
    expect([...expected.peftTensors.keys()].filter((tensor) => !isTargeted(tensor))).toEqual([])
  })
})

describe.each(gpus)('on $name', ({ options }) => {
  test.each(['llama', ...TINY_MODELS])("4-bit %s trains to the CPU's losses", async (architecture) => {
    // The tiny Gemma 4 is unstable at the higher rate: even the CPU's two paths then drift apart, by over 1%.
    const rate = architecture === 'gemma4' ? RECORDED_RATE : 0.01
    async function losses(model: LanguageModel) {
      using run = training(model, new Lora(model, randomAdapter(model)), randomExamples(12, 300), {
        batch_size: 3,
        epochs: 1,
      })
      const taken = []
      for await (const { loss } of run.steps(rate)) taken.push(loss!)
      return taken
    }
    const path = await tinyModel('q4_0', architecture)
    using onCpu = await LanguageModel.load(path, (tunedPaths.at(-1) ?? portablePath).options)
    const expected = await losses(onCpu)

    using model = await LanguageModel.load(path, options)
    expect(relativeError(await losses(model), expected)).toBeLessThan(5e-3)
    expect(model.device.found.kind).toBe(options.device)
  })
})
