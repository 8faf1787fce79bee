import { describe, expect, test } from 'vitest'
import type { Example } from '../../../src-main/datasets/token-file'
import { freshAdapter } from '../../../src-main/models/adapter'
import { LanguageModel } from '../../../src-main/models/language-model'
import { Lora } from '../../../src-main/models/lora'
import { Graph } from '../../../src-main/tensor/graph'
import { Operations } from '../../../src-main/tensor/operations'
import { Epochs } from '../../../src-main/training/batches'
import { LanguageLearner, packLimits } from '../../../src-main/training/language-learner'
import { steps } from '../../../src-main/training/loop'
import { crossEntropy } from '../../../src-main/training/objectives'
import { pack } from '../../../src-main/training/packing'
import { portablePath, randomAdapter, randomExamples, relativeError, tunedPaths } from '../../support/engine'
import { tinyModel } from '../../support/models'

const examples = randomExamples(11, 352)

async function logProbabilities(model: LanguageModel, batch: Example[], lora?: Lora) {
  using graph = new Graph(model.device)
  const packed = pack(batch)
  const values = await graph.evaluate(model.logProbabilities(new Operations(graph), packed, lora))
  return packed.spans.map(({ start, length }) => values.slice(start, start + length))
}

describe.each([portablePath, ...tunedPaths])('$name', ({ options, precision }) => {
  const load = async () => LanguageModel.load(await tinyModel(), options)

  test('1×8, 2×4 and 8×1 give one gradient, with a short last step too', async () => {
    using model = await load()
    async function stepsWith(microBatchSize: number) {
      using learner = new LanguageLearner(model, randomAdapter(model), crossEntropy, packLimits(model, microBatchSize))
      const epochs = new Epochs(examples.length, { batch_size: 8, epochs: 1, shuffle: 'none', seed: 0 })
      const source = { steps: epochs.steps, batch: (step: number) => epochs.batch(step).map((row) => examples[row]!) }
      const taken = []
      // An update leaves the gradient as the optimizer got it: divided by the count, and clipped.
      for await (const { loss, grad_norm } of steps({ source, learner, rate: () => 0 })) {
        taken.push({ figures: [loss!, grad_norm!], gradient: learner.gradient.read() })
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
    using lora = new Lora(model.device, randomAdapter(model))
    const packed = await logProbabilities(model, examples, lora)
    for (const [index, example] of examples.entries()) {
      const [alone] = await logProbabilities(model, [example], lora)
      expect(relativeError(packed[index]!, alone!)).toBeLessThan(precision / 2)
    }
  })

  test('computing layers again on the way back saves memory, and changes no bit of the gradient', async () => {
    using model = await load()
    using learner = new LanguageLearner(model, randomAdapter(model), crossEntropy, packLimits(model))
    await learner.accumulate(examples)
    const kept = { gradient: learner.gradient.read(), bytes: learner.workingBytes(examples) }
    model.activationBudget = 0
    await learner.accumulate(examples)
    expect(learner.gradient.read()).toEqual(kept.gradient)
    expect(learner.workingBytes(examples)).toBeLessThan(kept.bytes)
  })

  test('a fresh adapter changes nothing', async () => {
    using model = await load()
    using lora = new Lora(model.device, freshAdapter(model.blueprint, { rank: 4, alpha: 4, seed: 0 }))
    expect(await logProbabilities(model, examples, lora)).toEqual(await logProbabilities(model, examples))
  })
})
