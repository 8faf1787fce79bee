/** Whole runs of the tiny model against a reward model, and the guards on the models that a run needs. */
import { appendFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { mean } from '../../../src-main/metrics/measure'
import { episodesOf, LETTERS, writeLines } from '../../support/agents'
import { runCli } from '../../support/cli'
import { tinyModel } from '../../support/models'
import { letterPairs, practiceRecipe, rewardModelRecipe } from '../../support/reward-models'
import { openRuns } from '../../support/runs'

const { app, recipe, train, start, until, ended, filesOf } = await openRuns()
const pairs = letterPairs(app.folder)
// The reward model has another base model than the policy.
const judge = await train({ ...rewardModelRecipe(pairs), model: await tinyModel('f32', 'qwen2'), checkpoint_every: 4 })
const practice = (method: string) => practiceRecipe(method, judge.run, pairs)

test.each(['grpo', 'online_dpo'])(
  '%s learns on the prompts of pairs, and reports reward, KL and length',
  async (method) => {
    const run = await train(practice(method))
    expect(run).toMatchObject({
      status: 'finished',
      steps: 4,
      data: { train_rows: 8, eval_rows: 2 },
      before: { kl: 0 },
    })
    expect(run.after!.kl).toBeGreaterThan(0)
    expect(run.metrics[0]!.kl).toBeCloseTo(0, 3)
    expect(run.metrics[3]!.kl).toBeGreaterThan(1e-4)

    const episodes = await episodesOf(app, run.run)
    expect(episodes).toHaveLength(32)
    for (const { reward, score, turns } of episodes) expect(reward).toBeCloseTo(score! - (turns[0]!.cut_off ? 1 : 0), 9)
    const first = episodes.filter(({ round }) => round === 1)
    expect(run.metrics[0]!.reward).toBeCloseTo(mean(first.map(({ reward }) => reward!)), 9)
    expect(run.metrics[0]!.length).toBeLessThanOrEqual(6)

    // The starting policy's replies to other prompts have about the mean and the spread that the scale was made for.
    const atStart = (await episodesOf(app, run.run, true)).filter(({ round }) => round === 0).map(({ score }) => score!)
    expect(atStart).toHaveLength(16)
    expect(Math.abs(mean(atStart))).toBeLessThan(1)
    expect(Math.log2(mean(atStart.map((score) => score ** 2))) ** 2).toBeLessThan(4)
  },
)

test("`eval` reproduces a run's held-out score", async () => {
  const eval_data = writeLines(app.folder, [{ prompt: 'Say more' }])
  const { run, after } = await train({ ...practice('grpo'), eval_data, max_steps: 2, mode: 'async' })
  const score = await app.call('scores.evaluate', { target: run, data: eval_data })
  expect(score).toMatchObject({ rows: 1, reward: expect.any(Number), length: expect.any(Number) })
  expect([score.reward, score.kl]).toEqual([expect.closeTo(after!.reward!, 3), expect.closeTo(after!.kl!, 4)])
})

test('a run says how many replies were cut off, and none of those is saved as an example', async () => {
  const { run, warnings } = await train({ ...practice('grpo'), max_steps: 1, eval_fraction: 0, max_new_tokens: 2 })
  expect(warnings).toContainEqual(expect.stringMatching(/^At the start, (9\d|100)% of the replies were cut off at 2 /))
  const episodes = await episodesOf(app, run)
  expect(episodes.filter(({ turns }) => turns[0]!.cut_off)).toHaveLength(8)
  const saving = app.call('episodes.save', { run, method: 'sft', min_reward: -99, out: join(app.folder, 'good.jsonl') })
  await expect(saving).rejects.toMatchObject({ code: 'no_usable_rows' })
})

test("a reward model's score is added to an environment's reward", async () => {
  const fields = { ...practice('grpo'), environment: LETTERS, mode: 'sync', max_steps: 1, eval_fraction: 0 }
  const data = writeLines(app.folder, [{ prompt: 'Say 1' }, { prompt: 'Say 2' }])
  const alone = await episodesOf(app, (await train({ ...fields, data, reward_model: null })).run)
  const changes = { data, reward_model_weight: 0.5, missing_eos_penalty: 0 }
  const added = await episodesOf(app, (await train({ ...fields, ...changes })).run)
  expect(added.map(({ reward, score }) => reward! - score!)).toEqual(alone.map(({ reward }) => expect.closeTo(reward!)))
  expect(new Set(added.map(({ score }) => score)).size).toBeGreaterThan(4)
})

test('a stopped run is scored, with its KL', async () => {
  const run = await start({ ...practice('online_dpo'), epochs: 1000, eval_every: 1000 })
  await until(run, ({ steps }) => steps > 1)
  await app.call('runs.stop', { run })
  const { status, after } = await ended(run)
  expect([status, after!.kl! > 0, after!.reward]).toEqual(['stopped', true, expect.any(Number)])
})

test('a trial is scored by the reward model', async () => {
  const { episodes, tied } = await app.call('episodes.try', { recipe: { ...recipe, ...practice('grpo') } })
  expect([tied, mean(episodes.map(({ score }) => score!))]).toEqual([false, expect.closeTo(0)])
})

describe('roles', () => {
  test('only a reward model can be named as one', async () => {
    const { run } = await train({ max_steps: 1 })
    for (const reward_model of [run, 'owner/model'])
      await expect(start({ ...practice('grpo'), reward_model })).rejects.toThrow('is not a reward model')
    await expect(start({ ...practice('grpo'), reward_model: 'run-0000000000' })).rejects.toMatchObject({
      code: 'not_found',
      message: expect.stringContaining('The reward model cannot be used'),
    })
  })

  test('what a run needs is recorded and kept, and a change in it stops a resume', async () => {
    const fields = { ...recipe, ...practice('grpo'), reward_model: `${judge.run}@4` }
    const { run, roles } = await app.call('runs.create', { recipe: fields })
    const sha256 = expect.stringMatching(/^[\da-f]{64}$/)
    const { model_id } = judge
    expect(roles).toMatchObject([{ role: 'reward_model', run: judge.run, step: 4, model_id, weights_sha256: sha256 }])
    expect((await runCli(app.home.root, ['runs', 'show', run])).stdout).toMatch(
      new RegExp(`Reward model +${judge.run}@4`),
    )

    await expect(app.call('runs.remove', { run: judge.run })).rejects.toThrow('is needed as the reward model of')
    await expect(app.call('models.remove', { model: model_id })).rejects.toMatchObject({ code: 'in_use' })
    await app.call('settings.clean', { kinds: ['checkpoints'] })
    expect((await app.call('runs.show', { run: judge.run })).checkpoints).toEqual([4, judge.steps])

    appendFileSync(join(filesOf(judge.run).checkpoint(4), 'adapter.gguf'), '!')
    await expect(app.call('runs.resume', { run })).rejects.toThrow(/The reward model cannot be used.*damaged/)
  })
})
