/** Whole PPO runs on the tiny model. Processes are found through Linux's /proc. */
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import type { EpisodeRecord } from '../../src-main/contract/episode-record'
import type { Model } from '../../src-main/contract/model'
import { parseRecipe } from '../../src-main/contract/recipe-rules'
import { Random } from '../../src-main/formats/random'
import { readGguf } from '../../src-main/formats/gguf'
import { withScore } from '../../src-main/rl/common/reward-scale'
import { processTree } from '../../src-main/runtime/peak-memory'
import { criticStartOf } from '../../src-main/services/agents/critic'
import { episodesOf, ppoRecipe, someTasks } from '../support/agents'
import { settings, startCli } from '../support/cli'
import { tinyModel } from '../support/models'
import { letterPairs, practiceRecipe, rewardModelRecipe } from '../support/reward-models'
import { numbersOf, openRuns } from '../support/runs'

const KILLS = Number(process.env.WHETSTONE_KILLS ?? 3)
const { app, recipe, train, until, ended, resume, filesOf } = await openRuns()
const pairs = letterPairs(app.folder)
// Its rank differs from the policy's, which shows where a critic came from.
const judge = await train({ ...rewardModelRecipe(pairs), rank: 2 })

const fileOf = ({ run, checkpoint }, name: string) => join(filesOf(run).checkpoint(checkpoint), name)
async function criticRank(run) {
  return (await readGguf(fileOf(run, 'critic_adapter.gguf'))).tensors.get('blk.0.attn_q.weight.lora_a')!.shape[1]
}

test('the critic starts as the reward model, in the units of the rewards, and stays out of the export', async () => {
  const fields = { ...practiceRecipe('ppo', judge.run, pairs), max_steps: 1, kl_weight: 0, missing_eos_penalty: 0 }
  const run = await train(fields)
  const heavier = await train({ ...fields, reward_model_weight: 3 })
  expect([run.status, await criticRank(run)]).toEqual(['finished', 2])
  // Rewards and values both triple, so their squared difference grows ninefold.
  expect(heavier.metrics[0]!.value_loss! / run.metrics[0]!.value_loss!).toBeCloseTo(9, 3)

  const out = join(app.folder, 'policy.gguf')
  await app.call('exports.create', { run: run.run, format: 'gguf-lora', out })
  const { tensors } = await readGguf(out)
  expect([tensors.has('score.weight'), tensors.get('blk.0.attn_q.weight.lora_a')!.shape[1]]).toEqual([false, 4])
})

test('a score is worth as much to the critic as the reward that it gives', () => {
  const settings = parseRecipe({ ...recipe, ...practiceRecipe('ppo', judge.run, pairs), reward_model_weight: 3 })
  const [base, rewardScale] = [{ sha256: 'same' } as Model, { mean: 0.7, deviation: 2 }]
  const target = { model: base, trained: { tuning: 'lora' as const, path: 'adapter.gguf' } }
  const { scale, shift } = criticStartOf(settings, base, target, rewardScale)!
  const episode = { reward: 0, turns: [{ reward: 0 }] } as EpisodeRecord
  for (const raw of [-1, 4])
    expect(scale * raw + shift).toBeCloseTo(withScore(episode, raw, rewardScale, settings).reward!)
})

test('the critic starts fresh when the reward model is on another file', async () => {
  const run = await train({ ...practiceRecipe('ppo', judge.run, pairs), model: await tinyModel('q8_0'), max_steps: 1 })
  expect([run.status, await criticRank(run)]).toEqual(['finished', 4])
  // A fresh critic gives every state the value 0.
  expect(run.metrics[0]!.explained_variance).toBeCloseTo(0, 6)
})

test('tied groups are trained on, and the estimate counts the critic', async () => {
  const fields = { ...ppoRecipe(app.folder), data: someTasks(app.folder, () => ({ flat: 1 })), group_size: 2 }
  const { metrics } = await train({ ...fields, max_steps: 4 })
  expect(metrics.map(({ tied }) => tied)).toEqual([undefined, undefined, undefined, undefined])
  expect(metrics.at(-1)!.value_loss).toBeLessThan(metrics[0]!.value_loss!)

  const megabytes = async (method: string) =>
    (await app.call('runs.estimate', { recipe: { ...recipe, ...fields, method, rank: 512 } })).estimated_mb
  // An adapter of this rank is 5 MB, and training it takes four times that.
  expect((await megabytes('ppo')) - (await megabytes('grpo'))).toBeGreaterThan(15)
})

test.runIf(process.platform === 'linux')(
  `after ${KILLS} kills of random processes, the policy and the critic end as those of an unbroken run`,
  { timeout: 60_000 * (1 + KILLS) },
  async () => {
    // With replay, every round but the first has four steps, so most checkpoints fall in the middle of one.
    const steps = 14 * (2 + KILLS)
    const fields = { ...ppoRecipe(app.folder), reward_model: judge.run, batch_size: 4, max_steps: steps }
    Object.assign(fields, { round_epochs: 2, replay_rounds: 1, checkpoint_every: 3, eval_every: 20 })
    const whole = await train(fields)
    expect(whole).toMatchObject({ status: 'finished', steps })

    const random = new Random(KILLS, 'kills')
    let run: string | undefined
    let wasInRound = false
    for (let kill = 1; kill <= KILLS; kill++) {
      const args = run ? ['resume', run] : ['train', ...settings({ ...recipe, ...fields })]
      using command = startCli(app.home.root, [...args, '--json'])
      run ??= (await command.line(({ event }) => event === 'start')).run
      const from = 14 * (kill - 1) + 4 + Math.floor(6 * random.next())
      await until(run!, (now) => now.steps >= from, 5)
      await sleep(50 * random.next())
      // A killed sampler or scorer is started again, so the host is killed too, soon after.
      const family = await processTree(command.child.pid!)
      process.kill(family[Math.floor(random.next() * family.length)]!, 'SIGKILL')
      await sleep(100 * random.next())
      command.child.kill('SIGKILL')
      await command.finished
      const broken = await ended(run!)
      expect(broken.status).not.toBe('finished')
      wasInRound ||= existsSync(fileOf(broken, 'critic_round.gguf'))
    }
    expect(wasInRound).toBe(true)

    const resumed = await resume(run!)
    expect([numbersOf(resumed), resumed.evaluations]).toEqual([numbersOf(whole), whole.evaluations])
    expect(await episodesOf(app, run!)).toEqual(await episodesOf(app, whole.run))
    for (const name of ['adapter.gguf', 'training.gguf', 'critic_adapter.gguf', 'critic_training.gguf'])
      expect(readFileSync(fileOf(resumed, name)).equals(readFileSync(fileOf(whole, name))), name).toBe(true)
  },
)
