import { describe, expect, test, vi } from 'vitest'
import { freshAdapter } from '../../../src-main/models/adapters/adapter'
import { Lora } from '../../../src-main/models/adapters/lora'
import { LanguageModel } from '../../../src-main/models/language-model'
import { collapseWarning, ReferenceCache } from '../../../src-main/training/objectives/reference'
import { packRows } from '../../../src-main/training/packing'
import { Policy } from '../../../src-main/training/policy'
import {
  portablePath,
  randomAdapter,
  randomExamples,
  relativeError,
  rowsFrom,
  training,
  tunedPaths,
} from '../../support/engine'
import { tinyModel } from '../../support/models'

const examples = randomExamples(20, 352)

describe.each([portablePath, ...tunedPaths])('$name', ({ options, precision }) => {
  test.each([
    ['dpo', Math.LN2],
    ['kto', 0.5],
  ])('%s starts at exactly its neutral loss, and computes each reference once', async (method, neutral) => {
    using model = await LanguageModel.load(await tinyModel(), options)
    const lora = new Lora(model, freshAdapter(model.spec, { rank: 4, alpha: 4, seed: 0 }))
    using run = training(model, lora, examples, { method, batch_size: 4, epochs: 3 })
    using predict = vi.spyOn(Policy.prototype, 'predict')
    const losses = []
    for await (const { loss } of run.steps()) losses.push(loss!)
    expect(losses[0]).toBeCloseTo(neutral, 12)
    expect(losses.at(-1)).toBeLessThan(neutral)

    const ofReference = predict.mock.calls.filter((_, call) => predict.mock.contexts[call] !== run.policy)
    const computed = ofReference.flatMap(([rows]) => rows.map(({ index }) => index))
    expect(computed.sort((a, b) => a - b)).toEqual([...Array(method === 'dpo' ? 10 : 40).keys()])
  })

  test('stored references agree with ones computed afresh, in other company', async () => {
    using model = await LanguageModel.load(await tinyModel(), options)
    using lora = new Lora(model, randomAdapter(model))
    const { all } = rowsFrom(examples, 2)
    const [stored, live] = [1, 2].map(() => new ReferenceCache(new Policy(model, lora), all.length))
    await stored!.precompute(all)
    for (const row of all) await live!.precompute([row])
    expect(relativeError(stored!.values, live!.values)).toBeLessThan(precision / 4)
  })
})

test('good replies that have become unlikely at every token give a warning, however long they are', () => {
  const withLength = (tokens: number) =>
    collapseWarning({ loss: 0, chosen_reward: -11, trained_tokens: 20 * tokens }, 0.1, 20)
  expect([withLength(16), withLength(500)]).toEqual([expect.stringContaining('far less likely'), undefined])
})

test("a pair's prompt is computed once", () => {
  const side = (...reply: number[]) => ({
    tokens: Int32Array.of(9, 8, 7, ...reply),
    trained: Uint8Array.of(0, 0, 0, ...reply.map(() => 1)),
  })
  expect([...packRows([{ index: 0, examples: [side(1, 2), side(3, 4, 5)] }]).tree.tokens]).toEqual([9, 8, 7, 1, 3, 4])
})
