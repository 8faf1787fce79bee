/** The rules of an episode, and what a group of them teaches. */
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { WhetstoneError } from '../../../src-main/contract/errors'
import { parseRecipe } from '../../../src-main/contract/recipe-rules'
import { advantagesOf, measureRound, pairsOf, samplesOf } from '../../../src-main/rl/common/advantages'
import { EpisodeRunner } from '../../../src-main/rl/common/episode-runner'
import { batchesOfRound, isWithinStaleness } from '../../../src-main/rl/common/rounds'
import { asChats, asPair, trainedTurns } from '../../../src-main/rl/common/transcripts'
import { ask } from '../../support/agents'

const recipe = (fields = {}) => parseRecipe({ method: 'grpo', model: 'model', data: 'data', ...fields })
const group = (...rewards: (number | null)[]) =>
  rewards.map(
    (reward, attempt) => ({ reward, attempt, success: null, turns: [{ valid: true, policy_version: 1 }] }) as never,
  )

/** Plays actions, of which those that start with `?` are invalid. `steps` is what reached the environment. */
async function runEpisode(actions: string[], step, { hint = undefined as string | undefined, max_turns = 3 } = {}) {
  const [steps, contexts] = [[] as string[], [] as string[][]]
  const content = ask('Go')
  const session = {
    opening: { messages: content.prompt, invalidReward: -0.125 },
    close: async () => {},
    step: async (action: string) => step(action, steps.push(action)),
  }
  const playing = new EpisodeRunner(
    { task: 1, round: 1, attempt: 0, content, hint, draw: '' },
    { max_turns, retries: 2 },
    async () => session as never,
  )
  await playing.start()
  for (const text of actions) {
    const { messages, unhinted } = playing.situation
    contexts.push(messages.map((message) => message.content))
    const sampled = { prompt: [1, 2], unhinted: unhinted ? [1] : null, tokens: [3], log_probabilities: [-1] }
    await playing.take({ ...sampled, text, ended: true, call: null, fault: text.startsWith('?') ? 'Bad.' : null }, 0)
  }
  return { record: playing.record!, steps, contexts }
}

const echo = (action: string) => ({ observation: `saw ${action}`, reward: 0.25, done: action === 'end' })

test('an invalid action is retried twice, then shown as an error, and never reaches the environment', async () => {
  const { record, steps, contexts } = await runEpisode(['?1', '?2', '?3', '?4', 'a', 'end'], echo)
  expect(steps).toEqual(['a', 'end'])
  const shown = ['Go', '?3', 'Error: Bad.']
  expect(contexts).toEqual([['Go'], ['Go'], ['Go'], shown, shown, [...shown, 'a', 'saw a']])
  expect(record).toMatchObject({ status: 'finished', reward: 0.375 })
  expect(asChats(record).map(({ messages }) => messages.map(({ content }) => content))).toEqual([
    ['Go', 'a', 'saw a', 'end'],
  ])
})

test('an episode that runs out of turns keeps its reward, and one whose environment fails has none', async () => {
  expect((await runEpisode(['a', 'b'], echo, { max_turns: 2 })).record).toMatchObject({
    status: 'truncated',
    reward: 0.5,
  })
  const failing = (code) => (action: string, count: number) => {
    if (count > 1) throw new WhetstoneError(code, 'Down.', '')
    return echo(action)
  }
  expect((await runEpisode(['a', 'b'], failing('environment_failed'))).record).toMatchObject({
    status: 'abandoned',
    reward: null,
    failure: 'Down.',
  })
  const restarted = await runEpisode(['a', 'b', 'c'], failing('worker_died'))
  expect(restarted.contexts.at(-1)).toEqual(['Go'])
  expect(restarted.record).toMatchObject({ status: 'abandoned', turns: [{ action: 'c' }] })
})

test('a hint is seen while sampling, and is in nothing that is trained or saved', async () => {
  const { record, contexts } = await runEpisode(['end'], echo, { hint: 'Say end' })
  expect(contexts).toEqual([['Go\n\nHint: Say end']])
  expect(trainedTurns(record)).toEqual([
    { prompt: [1], tokens: [3], sampled: null, valid: true, reward: record.reward },
  ])
  expect(JSON.stringify(asChats(record))).not.toContain('Hint')
})

test('messages replace the conversation, and a saved pair is the turn where two episodes part', async () => {
  const replacing = (action: string) => ({ ...echo(action), messages: ask(`Now ${action}`).prompt })
  const [one, other] = [await runEpisode(['a', 'end'], replacing), await runEpisode(['a', 'b', 'end'], replacing)]
  expect(one.contexts).toEqual([['Go'], ['Now a']])
  expect(asChats(one.record)).toHaveLength(2)
  expect(asPair(one.record, other.record)).toMatchObject({
    prompt: [{ content: 'Now a' }],
    chosen: [{ content: 'end' }],
    rejected: [{ content: 'b' }],
  })
})

test("advantages use the population's deviation, and the mean of the others", () => {
  expect(advantagesOf([1, 0], 'zscore')).toEqual(
    [0.5 / 0.50001, -0.5 / 0.50001].map((value) => expect.closeTo(value, 9)),
  )
  expect(advantagesOf([3, 0, 0], 'mean')).toEqual([2, -1, -1])
  expect(advantagesOf([3, 0, 0], 'leave_one_out')).toEqual([3, -1.5, -1.5])
})

test('an abandoned episode is no reward of 0, and a narrow group is dropped', () => {
  const isDropped = (...rewards) => samplesOf(group(...rewards), recipe()).map(({ dropped }) => dropped === true)
  expect(isDropped(1, 1, null)).toEqual([true, true])
  expect(isDropped(0.5, 0.59)).toEqual([true, true])
  expect(isDropped(0.2, 0.3)).toEqual([false, false])
  expect(isDropped(null, null)).toEqual([])
  expect(measureRound([group(1, 1, null), group(0, 1), group(null)], 3, recipe())).toEqual({
    reward: 0.75,
    tied: 0.5,
    invalid: 0,
    abandoned: 1 / 3,
    staleness: 2,
  })
})

test('pairs differ by the gap, keep to the cap, and never repeat', () => {
  const rewards = fc.array(fc.option(fc.integer({ min: 0, max: 10 })), { maxLength: 8 })
  const property = fc.property(rewards, fc.integer({ min: 1, max: 6 }), (tenths, most) => {
    const pairs = pairsOf(group(...tenths.map((value) => value && value / 10)), 0.2, most).map((pair) =>
      pair.map(({ attempt }) => attempt),
    )
    const possible = tenths.flatMap((one) =>
      tenths.filter((other) => one !== null && other !== null && one - other >= 2),
    )
    expect(new Set(pairs.map(String)).size).toBe(Math.min(most, possible.length))
    for (const [better, worse] of pairs) expect(tenths[better!]! - (tenths[worse!] ?? NaN)).toBeGreaterThanOrEqual(2)
  })
  fc.assert(property, { seed: 1 })
})

test('a round has ceil(samples / batch size) steps in each pass, and one even when it has no samples', () => {
  const groups = [group(0, 1), group(1, 1), group(1, 0), group(null, null)]
  const sizes = (fields) => batchesOfRound(groups, 1, recipe({ group_size: 2, ...fields })).map(({ length }) => length)
  expect(sizes({ batch_size: 4, round_epochs: 2 })).toEqual([4, 2, 4, 2])
  expect(sizes({ method: 'agent_dpo', batch_size: 1 })).toEqual([1, 1])
  expect(sizes({ method: 'agent_dpo', min_reward_gap: 2 })).toEqual([0])
})

test('an episode past the staleness limit is not fresh enough', () => {
  expect([2, 3, 4].map((version) => isWithinStaleness(group(1)[0]!, version, recipe({ max_staleness: 2 })))).toEqual([
    true,
    true,
    false,
  ])
})
