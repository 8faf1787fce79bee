/**
 * Compares each model family with transformers, PEFT and llama.cpp. `fixtures/scripts/make_architectures.py` recorded
 * the results of the first two. A family that is in the registry and has no recording fails here.
 */
import { describe, expect, test } from 'vitest'
import { Lora } from '../../src-main/models/adapters/lora'
import { trainableArchitectures } from '../../src-main/models/families/registry'
import { LanguageModel } from '../../src-main/models/language-model'
import { Context } from '../../src-main/sampling/context'
import { Graph } from '../../src-main/tensor/graph'
import { Operations } from '../../src-main/tensor/operations'
import {
  gpuPaths,
  portablePath,
  randomAdapter,
  randomExamples,
  relativeError,
  training,
  tunedPaths,
} from '../support/engine'
import { tinyModel } from '../support/models'
import { readValues } from './fixtures'

const gpus = gpuPaths()
const paths = [portablePath, ...tunedPaths, ...gpus]

// peft.test.ts holds Llama to a longer recording, with quantized weights and ten training steps.
describe.each(trainableArchitectures.filter((name) => name !== 'llama'))('%s', async (architecture) => {
  const expected = await readValues(`../architectures/${architecture}.safetensors`)
  const tokens = Int32Array.from(expected.get('tokens')!)
  const path = await tinyModel('f32', architecture)

  test.each(paths)('logits and gradients match on $name', async ({ options, precision }) => {
    using model = await LanguageModel.load(path, options)
    using graph = new Graph(model.device)
    const tree = { tokens, positions: tokens.map((_, place) => place), ends: tokens.map(() => tokens.length) }
    const logits = await graph.evaluate(await model.logits(new Operations(graph), tree))
    expect(relativeError(logits, expected.get('logits')!), 'logits').toBeLessThan(10 * precision)

    const layers = model.spec.adaptable.map(
      (layer) =>
        [layer, { rank: 2, a: expected.get(`${layer}.lora_a`)!, b: expected.get(`${layer}.lora_b`)! }] as const,
    )
    const lora = new Lora(model, { alpha: 6, layers: new Map(layers) })
    using run = training(model, lora, [{ tokens, trained: new Uint8Array(tokens.length).fill(1, 1) }])
    const { count } = await run.learner.accumulate(run.source.batch(1))
    expect(lora.parameters.byName.size).toBe([...expected.keys()].filter((name) => name.endsWith('.gradient')).length)
    for (const [name, { gradient }] of lora.parameters.byName) {
      const mean = gradient!.read().map((sum) => sum / count)
      expect(relativeError(mean, expected.get(`${name}.gradient`)!), name).toBeLessThan(10 * precision)
    }
  })

  test('llama.cpp computes the same from our conversion', async () => {
    using context = await Context.open(path, 'cpu', { cells: 256, sequences: 1 })
    const [sequence, logits] = [context.fork(), [] as number[]]
    for (const token of tokens) logits.push(...(await context.read(sequence, [token])))
    // llama.cpp keeps its KV cache in f16.
    expect(relativeError(logits, expected.get('logits')!)).toBeLessThan(5e-3)
  })
})

describe.each(gpus)('on $name', ({ options }) => {
  test.each(trainableArchitectures)("4-bit %s trains to the CPU's losses", async (architecture) => {
    async function losses(model: LanguageModel) {
      using run = training(model, new Lora(model, randomAdapter(model)), randomExamples(12, 300), {
        batch_size: 3,
        epochs: 1,
      })
      const taken = []
      for await (const { loss } of run.steps(0.01)) taken.push(loss!)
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
