import { expect, test } from 'vitest'
import { openProvider as math } from '../../../src-main/environments/math/provider'
import { givesAnswer, givesValue, numberOf } from '../../../src-main/metrics/answers'
import { ask } from '../../support/agents'

test.each([
  ['23 + 4 = 27.', '27', true],
  ['It is 27, from 23 and 4', '27', false],
  ['So $1,250.00 in all', '1250', true],
  ['\\boxed{27} after 3 tries', '27', true],
  ['\\boxed{26}, or 27', '27', false],
  ['\\boxed{\\frac{1}{2}}', '0.5', true],
  ['\\boxed{x^{2}}', 'x^{2}', true],
  ['It is -5', '5', false],
  ['It is −5', '-5', true],
  ['12-5', '5', true],
  ['127', '27', false],
  ['2.7', '7', false],
  ['12345678901234567891', '12345678901234567890', false],
  ['There are 79 of T250 left.', '79', true],
  ['No idea', '0', false],
  ['It is 3.5', '3,5', true],
  ['Es sind 3,5.', '3,5', true],
  ['Es sind 3,50 €', '3.5', true],
  ['It is 35', '3,5', false],
  ['\\boxed{35}', '3,5', false],
  ['Es sind 3,5', '5', false],
  ['\\boxed{3{,}5}', '3,5', true],
  ['It is 1000', '1,000', true],
  ['It is 1', '1,000', false],
  ['Es sind 1.234,50', '1234.5', true],
  ['Il y en a 1 234', '1234', true],
  ['1,2,3', '3', true],
  ['\\boxed{3,5,7}', '3, 5, 7', true],
  ['\\boxed{357}', '3,5,7', false],
  ['\\boxed{12, 3}', '1, 23', false],
  ['\\boxed{(1,200)}', '(1, 200)', true],
  ['\\boxed{1,000x}', '1000x', true],
  ['It is 3.5', '3, 5', false],
  ['\\boxed{-\\frac{1}{2}}', '-0,5', true],
  ['\\boxed{1\\frac{1}{2}}', '5.5', false],
])('%s gives %s: %s', (reply, answer, right) => {
  expect(givesValue(reply, answer)).toBe(right)
})

test.each([
  ['3,5', 3.5],
  ['-3,50 €', -3.5],
  ['0,125', 0.125],
  ['1234,567', 1234.567],
  ['12,5 %', 12.5],
  ['1,000', 1000],
  ['1.000', 1],
  ['1,234,567.8', 1234567.8],
  ['1.234.567,8', 1234567.8],
  ['1.234.567', 1234567],
  ['1\u202f234,5', 1234.5],
  ["1'234.5", 1234.5],
  ['12,34,567', 1234567],
  ['£.5', 0.5],
  ['1 / 4', 0.25],
  ...['3, 5', '3,5,7', '3 5', '1.5,2.5', '1,200,30', '(3,5)', '1 1/2', ''].map((text) => [text, undefined] as const),
])('the number in %j is %s', (text, number) => {
  expect(numberOf(text)).toBe(number)
})

test('an answer in words must stand whole at the end, so a list of guesses is one guess', () => {
  const replies = ['It is in new  york.', 'New Yorker', 'New York, Paris']
  expect(replies.map((reply) => givesAnswer(reply, 'New York'))).toEqual([true, false, false])
})

test('math gives nothing for a reply that was cut off, and refuses a task that it could not score', async () => {
  const provider = await math(undefined!, undefined!)
  const environment = await provider.create()
  await environment.reset(ask('2 + 2', { answer: '4' }))
  expect(await environment.step('4', { ended: true, isCall: false })).toEqual({ reward: 1, done: true })
  expect(await environment.step('4', { ended: false, isCall: false })).toEqual({ reward: 0, done: true })
  expect(
    [{}, { answer: 'It is four.' }, { answer: '4' }].map((columns) => provider.unfit!(ask('?', columns)) !== undefined),
  ).toEqual([true, true, false])
})
