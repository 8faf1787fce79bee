/** Each architecture beside transformers, PEFT and llama.cpp. `fixtures/scripts/make_architectures.py` recorded the first two. */
import { describe, expect, test } from 'vitest'
import { LanguageModel } from '../../src-main/models/language-model'
import { Lora } from '../../src-main/models/lora'
import { Context } from '../../src-main/sampling/context'
import { Graph } from '../../src-main/tensor/graph'
import { Operations } from '../../src-main/tensor/operations'
import { checkAgreement, divergence, opinionOfLlamaCpp } from '../../src-main/training/agreement'
import { portablePath, relativeError, training, tunedPaths, vulkanPaths } from '../support/engine'
import { tinyModel } from '../support/models'
import { readValues } from './fixtures'

const paths = [portablePath, ...tunedPaths, ...vulkanPaths()]

describe.each(['qwen2', 'qwen2moe', 'qwen3', 'qwen3moe', 'gemma2', 'gemma3'])('%s', async (architecture) => {
  const expected = await readValues(`../architectures/${architecture}.safetensors`)
  const tokens = Int32Array.from(expected.get('tokens')!)
  const path = await tinyModel('f32', architecture)

  test.each(paths)('logits and gradients match on $name', async ({ options, precision }) => {
    using model = await LanguageModel.load(path, options)
    using graph = new Graph(model.device)
    const tree = { tokens, positions: tokens.map((_, place) => place), ends: tokens.map(() => tokens.length) }
    const logits = await graph.evaluate(await model.logits(new Operations(graph), tree))
    expect(relativeError(logits, expected.get('logits')!), 'logits').toBeLessThan(10 * precision)

    const layers = model.blueprint.adaptable.map(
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
    // Its cache is f16.
    expect(relativeError(logits, expected.get('logits')!)).toBeLessThan(5e-3)
  })
})

test('a model that llama.cpp computes in another way is refused', async () => {
  using model = await LanguageModel.load(await tinyModel(), portablePath.options)
  const opinion = await opinionOfLlamaCpp(await tinyModel(), 1)
  expect(await divergence(model, opinion)).toBeLessThan(1e-4)
  await expect(checkAgreement(model.firstLayer(), opinion)).rejects.toMatchObject({ code: 'unsupported_model' })
})
