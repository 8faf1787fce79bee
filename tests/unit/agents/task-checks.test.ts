/** What is said of a task that does not fit its tools, and of an episode that does not meet its task. */
import { expect, test } from 'vitest'
import type { ServedTool } from '../../../src-main/contract/agent'
import { callProblem, callWarning } from '../../../src-main/environments/mcp/call-check'
import { unmetExpectation } from '../../../src-main/environments/mcp/rewards'
import { describeTrial } from '../../../src-main/hosts/cli/trial-summary'
import { ask } from '../../support/agents'

const call = (name: string, values = {}) => ({ name, arguments: values })
const tool = (name: string, parameters, read_only = true): ServedTool => ({
  ...{ server: 'shop', description: '' },
  ...{ name, parameters, read_only },
})
const line = { properties: { code: { type: 'string' }, count: { type: 'integer' } }, required: ['code', 'count'] }
const tools = [
  tool('price', { properties: { code: { type: 'string' }, unit: { enum: ['each', 'box'] } }, required: ['code'] }),
  tool('order', { properties: { lines: { type: 'array', items: line } } }, false),
  tool('search', { properties: {}, additionalProperties: true }),
  tool('wipe', { properties: {} }, false),
]
const usable = ['price', 'order', 'search']

test.each([
  [call('prise'), 'No server has a tool "prise". Did you mean "price"?'],
  [call('wipe'), 'The tool wipe is not among those that are switched on.'],
  [call('price', { cod: 'K1' }), 'The tool price has no argument "cod". Did you mean "code"?'],
  [call('order', { lines: [{ cuont: 1 }] }), 'The tool order has no argument "cuont". Did you mean "count"?'],
  [call('price', { code: 7 }), 'In the call of price, arguments.code must be string.'],
  [call('price', { unit: 'bag' }), 'In the call of price, arguments.unit must be equal to one of the allowed values.'],
  [call('price'), undefined],
  [call('order', { lines: [{ count: 1 }] }), undefined],
  [call('search', { anything: 1 }), undefined],
])("an expected call is checked against its tool's schema: %j", (expected, problem) => {
  expect(callProblem(expected, tools, usable)).toBe(problem)
})

test('a call that leaves out a required argument gets a warning', () => {
  expect(callWarning(call('price'), tools)).toMatch(/required property 'code'.*warm start/)
  expect(callWarning(call('price', { code: 'K1' }), tools)).toBeUndefined()
})

const [price, order] = [call('price', { code: 'K1' }), call('order')]
const made = (done, isError = false) => ({ ...done, text: isError ? 'Closed' : '12', isError })

test.each([
  [{ answer: '13' }, [], 'The reply does not end with the answer "13".'],
  [{ answer: '12', calls: [price] }, [], 'The expected call price {"code":"K1"} was not made.'],
  [{ calls: [price] }, [made(price, true)], 'The expected call price {"code":"K1"} failed: Closed'],
  [
    { calls: [order, price] },
    [made(price), made(order)],
    'The expected call price {"code":"K1"} was not made after order {}.',
  ],
  [{ calls: [price] }, [made(order)], 'The call order {} may change things, and was not expected at that point.'],
  [{ calls: [] }, [made(price)], 'The task expects no call, and price was called.'],
  [{ check: { ...price, result: 13 } }, [], 'The check price {"code":"K1"} gave "12", and not 13.'],
  [{ criteria: 'Is polite' }, [], 'The judge found that the task was not done.'],
  [{ answer: '12', calls: [price], check: { ...price, result: '12' } }, [made(price)], undefined],
])('the rule that an episode broke is named: %j', async (expected, exchanges, reason) => {
  const session = { tools, call: async () => made(price), close: async () => {} }
  const episode = { task: ask('?'), expected, exchanges, reply: 'It is 12', session }
  expect(await unmetExpectation(episode, async () => ({ success: false }))).toBe(reason)
})

test('the command line shows what a trial expected, and why an episode earned nothing', () => {
  const turns = [
    { action: '{', observation: null, valid: false, reason: 'Make one call.' },
    { action: '12', observation: null, valid: true, reason: 'No call was made.' },
  ]
  const episodes = [{ attempt: 0, reward: 0, turns }] as never
  expect(describeTrial({ task: ask('Cost?', { calls: [price] }), episodes, tied: true })).toMatch(
    /Expected call: price {"code":"K1"}[^]*Invalid: Make one call\.\n {2}12\n {4}No call was made\./,
  )
})
