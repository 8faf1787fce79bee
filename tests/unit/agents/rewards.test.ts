/** The parts of learning from a reward model that need no model. Whole runs are in ../services/reward-runs.test.ts. */
import { describe, expect, test } from 'vitest'
import type { EpisodeRecord } from '../../../src-main/contract/episode-record'
import { parseRecipe, unusedKeyWarnings } from '../../../src-main/contract/recipe-rules'
import { readTasks } from '../../../src-main/datasets/tasks'
import { measureEpisodes } from '../../../src-main/metrics/measure'
import { samplesOf } from '../../../src-main/rl/common/advantages'
import { scaleOf, withScore } from '../../../src-main/rl/common/reward-scale'
import { seemsDown } from '../../../src-main/rl/host/outages'
import { RewardHackingWatch } from '../../../src-main/rl/host/reward-hacking'
import { generalisedAdvantages } from '../../../src-main/rl/worker/objectives/gae'
import { ask } from '../../support/agents'
import { scratchFiles } from '../datasets/scratch'

const recipeOf = (fields: object) => parseRecipe({ model: 'model', data: 'data', ...fields })
const reward_model = 'run-0123456789'
const write = scratchFiles()
const counting = (length: number) => Array.from({ length }, (_, index) => index)

/** An episode with a turn for each of `turns`. */
function episodeOf(turns: object[], fields: object = {}): EpisodeRecord {
  const filled = turns.map((turn) => ({ reward: 0, valid: true, tokens: [1], said: {}, ...turn }))
  return { reward: 0, success: null, opening: {}, turns: filled, ...fields } as unknown as EpisodeRecord
}

describe('recipes', () => {
  test('a reward model brings bare prompts, a KL term and a limit on steps, and other agents keep their defaults', () => {
    expect(recipeOf({ method: 'grpo', reward_model })).toMatchObject({
      ...{ environment: 'none', kl_weight: 0.1, temperature: 0.7, max_new_tokens: 128, max_steps: 40, epochs: 1000 },
    })
    const beside = recipeOf({ method: 'grpo', reward_model, environment: 'math' })
    expect([beside.kl_weight, beside.max_new_tokens, beside.max_steps]).toEqual([0.1, 256, undefined])
    expect(recipeOf({ method: 'grpo' })).toMatchObject({ environment: 'math', kl_weight: 0, epochs: 1 })
    expect(recipeOf({ method: 'online_dpo', reward_model, epochs: 3 }).max_steps).toBeUndefined()
  })

  test("on bare prompts, PPO credits a reply's reward in full to its first token", () => {
    const rewards = [...Array<number>(127).fill(0), 1]
    const firstAdvantage = (fields: object) =>
      generalisedAdvantages(rewards, Array<number>(128).fill(0), recipeOf({ method: 'ppo', ...fields }))[0]
    expect(firstAdvantage({ reward_model })).toBe(1)
    expect(firstAdvantage({ environment: 'math' })).toBeCloseTo(0.95 ** 127, 9)
  })

  test('bare prompts need a reward model, and its keys are named as unused without one', () => {
    for (const fields of [{ method: 'online_dpo' }, { method: 'agent_dpo', environment: 'none', reward_model }])
      expect(() => recipeOf(fields)).toThrow('nothing to score its replies with')
    expect(unusedKeyWarnings(recipeOf({ method: 'grpo', missing_eos_penalty: 2 }))).toEqual([
      '`missing_eos_penalty` has no effect, since `reward_model` is not set.',
    ])
    expect(unusedKeyWarnings(recipeOf({ reward_model }))).toEqual([
      '`reward_model` has no effect, since `method` is sft.',
    ])
  })
})

describe('bare prompts', () => {
  const read = (rows: object[], eval_fraction = 0) => {
    const path = write('prompts.jsonl', rows.map((row) => JSON.stringify(row)).join('\n'))
    return readTasks({ path, environment: 'none' }, undefined, { eval_fraction, seed: 0 })
  }
  const said = (content: string) => [...ask('Why?').prompt, { role: 'assistant', content }]

  test.each([
    [{ prompt: 'Why?' }],
    [{ question: 'Why?', answer: 'So.' }],
    [{ prompt: 'Why?', chosen: 'So.', rejected: 'No.' }],
    [{ chosen: said('So.'), rejected: said('No.') }],
    [{ messages: said('So.') }],
  ])('are read from %j, once each', async (row) => {
    const { tasks, questions, warnings } = await read([row, row])
    expect([tasks.map(({ task }) => task), questions]).toEqual([[ask('Why?')], []])
    expect(warnings.join()).toContain('1 of the rows repeat an earlier prompt')
  })

  test('give up at most 64 for scoring', async () => {
    const rows = counting(700).map((index) => ({ prompt: `Why ${index}?` }))
    expect((await read(rows, 0.1)).summary).toMatchObject({ train_rows: 636, eval_rows: 64 })
  })
})

describe('scores', () => {
  const scale = scaleOf([1, 5, 1, 5])
  const settings = { reward_model_weight: 0.5, missing_eos_penalty: 1 }

  test("are shifted and scaled, and added to the environment's reward at the last turn", () => {
    expect([scale, scaleOf([2, 2])]).toEqual([
      { mean: 3, deviation: 2 },
      { mean: 2, deviation: 1 },
    ])
    const played = episodeOf([{ reward: 0.25 }, { reward: 1 }], { reward: 1.25 })
    const turns = [{ reward: 0.25 }, { reward: 2.5 }]
    expect(withScore(played, 9, scale, settings)).toMatchObject({ score: 1.5, reward: 2.75, turns })
  })

  test('cost a reply that never ends, and one that cannot be read', () => {
    expect(withScore(episodeOf([{ cut_off: true }]), 9, scale, settings)).toMatchObject({ score: 1.5, reward: 0.5 })
    expect(withScore(episodeOf([{}]), undefined, scale, settings).reward).toBe(-1.5)
  })

  test('give online DPO the best and the worst reply of a group', () => {
    const group = [0.3, -1, 2, 0].map((reward) => episodeOf([{}], { reward }))
    const samples = samplesOf(group, recipeOf({ method: 'online_dpo', reward_model }))
    expect(samples.map(({ episodes }) => episodes.map(({ reward }) => reward))).toEqual([[2, -1]])
  })

  test('come with length, repetition and the share of replies that were cut off', () => {
    const looping = episodeOf([{ tokens: [1, 2, 1, 2, 1, 2, 1], cut_off: true }], { score: 0 })
    const plain = episodeOf([{ tokens: counting(5) }], { score: 0 })
    expect(measureEpisodes([looping, plain])).toMatchObject({ length: 6, repetition: 0.25, unended: 0.5 })
  })

  test('do not hide a dead judge, and a prompt that is too long is no outage', () => {
    const liked = episodeOf([{}], { reward: 2, score: 2 })
    expect(seemsDown([liked, episodeOf([{}], { reward: null })], [])).toBe(true)
    expect(seemsDown([liked, episodeOf([], { reward: null })], [])).toBe(false)
  })
})

describe('the watch for reward hacking', () => {
  /** Replies of 20 to 51 tokens, or `longer`, whose score is a tenth for each token plus `better`. */
  function replies({ longer = 0, better = 0, period = Infinity }) {
    return counting(64).map((index) => {
      const tokens = counting(20 + longer + (index % 32)).map((token) => token % period)
      return episodeOf([{ tokens }], { score: tokens.length / 10 + better + (index < 32 ? 0.3 : -0.3) })
    })
  }

  test.each([
    ['is silent when nothing changes', {}, []],
    ['is silent when the replies get better', { better: 1.5, longer: 5 }, []],
    ['is silent when the reward falls', { better: -1, period: 5 }, []],
    ['warns when length explains the gain', { longer: 15 }, [expect.stringContaining('length of the replies')]],
    ['warns when the replies repeat', { better: 1, period: 5 }, [expect.stringContaining('repeat themselves')]],
  ])('%s', (_, change, warnings) => {
    const watch = new RewardHackingWatch(1)
    watch.add(replies({}))
    watch.add(replies(change))
    expect(watch.warnings).toEqual(warnings)
  })
})
