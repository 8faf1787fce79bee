import { expect, test, vi } from 'vitest'
import { Random } from '../../../src-main/formats/random'
import { rules } from '../../../src-main/tensor/gradients'
import { portablePath, randomValues } from '../../support/engine'
import { type Case, cases, differentiate, dot, inputsFor } from './cases'

const { options } = portablePath
const small = cases({ tokens: 9, width: 7, outputs: 11 })
const STEP = 0.01

test.each(Object.keys(rules))('the rule for %s agrees with finite differences', async (name) => {
  const subject = small[name]
  const values = inputsFor(subject)
  const { gradients } = await differentiate(options, subject, values)
  const random = new Random(0, name)

  for (const [index, gradient] of gradients.entries()) {
    const length = Math.sqrt(dot(gradient, gradient))
    expect(length).toBeGreaterThan(0.1)
    for (let trial = 0; trial < 4; trial++) {
      const direction = randomValues(random, gradient.length)
      async function lossAt(distance: number) {
        const moved = values[index]!.map((value, place) => value + distance * direction[place]!)
        return (await differentiate(options, subject, values.with(index, moved))).loss
      }
      const finiteDifference = ((await lossAt(STEP)) - (await lossAt(-STEP))) / (2 * STEP)
      expect(Math.abs(finiteDifference - dot(gradient, direction)) / length, `input ${index + 1}`).toBeLessThan(1e-3)
    }
  }
})

test('a trained tensor with no rule is an error, not a gradient of zero', async () => {
  using _halfRule = vi.spyOn(rules, 'gate').mockImplementation(({ gate }, value) => [{ to: gate, value }])
  await expect(differentiate(options, small.gate)).rejects.toThrow('no gradient rule for input 2 of gate')
})

test.each<[string, Case['compute']]>([
  ['add cannot take', (ops, rows, other) => ops.add(rows, other)],
  ['project cannot take', (ops, input, weight) => ops.project({ input, weight })],
  ['cannot be reshaped', (ops, rows) => ops.reshape(rows, [5, -1])],
  ['no row 3 among 3', (ops, rows) => ops.rows(rows, Int32Array.of(0, 3))],
])('a wrong shape throws "%s" before ggml can abort', async (message, compute) => {
  const shapes = [4, 5].map((width) => [width, 3])
  await expect(differentiate(options, { shapes, compute })).rejects.toThrow(message)
})
