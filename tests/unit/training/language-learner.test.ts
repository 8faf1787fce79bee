import { describe, expect, test, vi } from 'vitest'
import { freshAdapter } from '../../../src-main/models/adapters/adapter'
import { Lora } from '../../../src-main/models/adapters/lora'
import { LanguageModel } from '../../../src-main/models/language-model'
import type { Example } from '../../../src-main/tokenization/token-file'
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

const examples = randomExamples(11, 352)

async function logProbabilities(model: LanguageModel, batch: Example[], lora?: Lora) {
  const results: Float32Array[] = []
  for await (const [{ index }, [values]] of new Policy(model, lora).predict(rowsFrom(batch).all))
    results[index] = values!
  return results
}

describe.each([portablePath, ...tunedPaths])('$name', ({ options, precision }) => {
  const load = async () => LanguageModel.load(await tinyModel(), options)

  test('1×8, 2×4 and 8×1 give one gradient, with a short last step too', async () => {
    using model = await load()
    async function stepsWith(microBatchSize: number) {
      using run = training(model, new Lora(model, randomAdapter(model)), examples, {
        epochs: 1,
        micro_batch_size: microBatchSize,
      })
      const taken = []
      // An update leaves the gradient as the optimizer got it: divided by the count, and clipped.
      for await (const { loss, grad_norm } of run.steps(0)) {
        taken.push({ figures: [loss!, grad_norm!], gradient: run.learner.gradient.read() })
      }
      return taken
    }
    const whole = await stepsWith(8)
    expect(whole).toHaveLength(2)
    for (const size of [4, 2, 1]) {
      for (const [index, { figures, gradient }] of (await stepsWith(size)).entries()) {
        expect(relativeError(figures, whole[index]!.figures)).toBeLessThan(precision)
        expect(relativeError(gradient, whole[index]!.gradient)).toBeLessThan(2 * precision)
      }
    }
  })

  test("an example's loss is the same packed or alone", async () => {
    using model = await load()
    using lora = new Lora(model, randomAdapter(model))
    const packed = await logProbabilities(model, examples, lora)
    for (const [index, example] of examples.entries()) {
      const [alone] = await logProbabilities(model, [example], lora)
      expect(relativeError(packed[index]!, alone!)).toBeLessThan(precision / 2)
    }
  })

  test('computing layers again on the way back saves memory, and changes no bit of the gradient', async () => {
    using model = await load()
    using run = training(model, new Lora(model, randomAdapter(model)), examples)
    const { learner, rows } = run
    await learner.accumulate(rows.all)
    const kept = { gradient: learner.gradient.read(), bytes: await learner.workingBytes(rows.all) }
    using _none = vi.spyOn(model, 'keptLayers').mockReturnValue(0)
    await learner.accumulate(rows.all)
    expect(learner.gradient.read()).toEqual(kept.gradient)
    expect(await learner.workingBytes(rows.all)).toBeLessThan(kept.bytes)
  })

  test('a fresh adapter changes nothing', async () => {
    using model = await load()
    using lora = new Lora(model, freshAdapter(model.spec, { rank: 4, alpha: 4, seed: 0 }))
    expect(await logProbabilities(model, examples, lora)).toEqual(await logProbabilities(model, examples))
  })
})
