import { expect, test } from 'vitest'
import { parseRecipe } from '../../src-main/contract/recipe-rules'
import { learningRate } from '../../src-main/contract/schedules'

function rates(fields: object, steps: number) {
  const recipe = parseRecipe({ model: 'a', data: 'b', learning_rate: 1, ...fields })
  return Array.from({ length: steps }, (_, index) => Number(learningRate(recipe, index + 1, steps).toFixed(4)))
}

test.each([
  ['constant', [0.5, 1, 1, 1, 1, 1]],
  ['linear', [0.5, 1, 1, 0.75, 0.5, 0.25]],
  ['cosine', [0.5, 1, 1, 0.8536, 0.5, 0.1464]],
])('%s follows the warm-up, and never wastes a step on a rate of zero', (schedule, expected) => {
  expect(rates({ schedule, warmup_steps: 2 }, 6)).toEqual(expected)
})

test('a warm-up may last the whole run', () => {
  expect(rates({ warmup_steps: 4 }, 4)).toEqual([0.25, 0.5, 0.75, 1])
})

test.each([
  [{ cycle_steps: 2 }, [1, 0.5, 1, 0.8536, 0.5, 0.1464, 1]],
  [{ cycle_steps: 2, cycle_growth: 1, schedule_floor: 0.2 }, [1, 0.6, 1, 0.6, 1, 0.6, 1]],
  [{}, [1, 1, 0.5, 1, 0.8536, 0.5, 0.1464]],
])('sgdr restarts, with %o', (fields, expected) => {
  expect(rates({ schedule: 'sgdr', ...fields }, 7)).toEqual(expected)
})
