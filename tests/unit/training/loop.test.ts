import { expect, test, vi } from 'vitest'
import { type LoopOptions, steps } from '../../../src-main/training/loop'

/** Each batch is the summed loss of four tokens, and the length of their summed gradient. */
function setUp(batches: [loss: number, norm: number][], more: Partial<LoopOptions<number[]>> = {}) {
  let values = Float32Array.of(0)
  const learner = {
    gradient: { norm: async () => values[0]!, read: () => values, write: (written) => void (values = written) },
    async accumulate([loss, norm]: number[]) {
      values = Float32Array.of(norm!)
      return { loss: loss!, count: 4, tokens: 10, measures: {} }
    },
    apply: vi.fn(async () => {}),
  }
  const source = { steps: batches.length, batch: (step: number) => batches[step - 1]! }
  const taken: unknown[] = []
  const done = (async () => {
    for await (const step of steps({ source, learner, rate: (step) => step / 10, maxNorm: 1, ...more }))
      taken.push(step)
  })()
  return { updates: learner.apply.mock.calls, taken, done }
}

test("the loss and gradient are divided by the step's count, and the gradient is clipped to a length of 1", async () => {
  const { updates, taken, done } = setUp([
    [8, 2],
    [6, 40],
  ])
  await done
  expect(taken).toMatchObject([
    { step: 1, loss: 2, grad_norm: 0.5, learning_rate: 0.1, tokens: 10 },
    { step: 2, loss: 1.5, grad_norm: 10, learning_rate: 0.2 },
  ])
  expect(updates).toEqual([
    [0.1, 1 / 4],
    [0.2, 1 / 40],
  ])
})

test('a step that is not finite is reported and skipped', async () => {
  const [good, badLoss, badNorm]: [number, number][] = [
    [4, 1],
    [NaN, 1],
    [4, Infinity],
  ]
  const { updates, taken, done } = setUp([badLoss!, badNorm!, good!])
  await done
  expect(taken).toMatchObject([null, null, 1].map((loss) => ({ loss })))
  expect(updates).toHaveLength(1)
})
