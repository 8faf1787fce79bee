import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { withHead } from '../../../src-main/models/adapters/adapter'
import { readAdapter } from '../../../src-main/models/adapters/adapter-file'
import { Lora } from '../../../src-main/models/adapters/lora'
import { LanguageModel } from '../../../src-main/models/language-model'
import type { Example } from '../../../src-main/tokenization/token-file'
import { LanguageLearner } from '../../../src-main/training/language-learner'
import type { Objective } from '../../../src-main/training/objectives/objective'
import { Policy } from '../../../src-main/training/policy'
import type { Reading } from '../../../src-main/training/readings'
import { temporaryFolder } from '../../support/app'
import { portablePath, randomAdapter, randomExamples, relativeError, rowsFrom, tunedPaths } from '../../support/engine'
import { tinyModel } from '../../support/models'

const examples = randomExamples(6, 352)
const adam = { tuning: 'lora', adam_beta1: 0.9, adam_beta2: 0.999, weight_decay: 0 } as const
const headed = (model: LanguageModel) => withHead(randomAdapter(model), model.spec, 0)

/** Half the sum of the squared values. */
const squares: Objective = {
  reads: 'values',
  prepare: () =>
    Promise.resolve((_, [values]) => ({
      loss: values!.reduce((sum, value) => sum + value ** 2 / 2, 0),
      count: 1,
      gradients: [values!],
    })),
  divergenceThreshold: () => Infinity,
}

async function read(policy: Policy, batch: Example[], reading: Reading) {
  const results: Float32Array[] = []
  for await (const [{ index }, [values]] of policy.predict(rowsFrom(batch).all, undefined, reading))
    results[index] = values!
  return results
}

describe.each([portablePath, ...tunedPaths])('$name', ({ options, precision }) => {
  test('the value before a trained token is the score of the tokens before it', async () => {
    using model = await LanguageModel.load(await tinyModel(), options)
    using lora = new Lora(model, headed(model))
    const policy = new Policy(model, lora)
    const values = await read(policy, examples, 'values')
    for (const [index, { tokens, trained }] of examples.entries()) {
      const ends = [...trained.keys()].filter((at) => trained[at])
      const prefixes = ends.map((end) => ({ tokens: tokens.slice(0, end), trained: trained.slice(0, end) }))
      const scores = (await read(policy, prefixes, 'score')).flatMap((each) => [...each])
      expect(relativeError(values[index]!, scores)).toBeLessThan(5 * precision)
    }
  })
})

test('a checkpoint holds the head, so the next step is the same to the last bit', async () => {
  using model = await LanguageModel.load(await tinyModel(), (tunedPaths[0] ?? portablePath).options)
  using folder = temporaryFolder()
  using first = new Lora(model, headed(model))
  using second = new Lora(model, headed(model))
  using unbroken = new LanguageLearner(new Policy(model, first), squares, adam)
  using resumed = new LanguageLearner(new Policy(model, second), squares, adam)
  async function step(learner: LanguageLearner) {
    const { loss } = await learner.accumulate(rowsFrom(examples).all)
    await learner.apply(1e-3, 1)
    return loss
  }

  const before = await step(unbroken)
  await unbroken.save(folder.path)
  expect((await readAdapter(join(folder.path, 'adapter.gguf'), model)).head).toEqual(first.read().head)
  expect(first.read().head).not.toEqual(second.read().head)
  await resumed.load(folder.path)
  expect(await step(unbroken)).toBeLessThan(before)
  await step(resumed)
  expect(second.read()).toEqual(first.read())
})
