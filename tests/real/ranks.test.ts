/** Several ranks on this machine, under Debian's Open MPI and MPICH, with the tiny model. */
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeEach, expect, onTestFinished, test } from 'vitest'
import { installedPath } from '../../src-main/formats/installation'
import { processTree } from '../../src-main/runtime/peak-memory'
import { cameraRecipe } from '../support/agent-pictures'
import { episodesOf, lettersRecipe, ppoRecipe } from '../support/agents'
import { eventually, type Line, settings } from '../support/cli'
import { teacherRecipe, writePartlyAnswered } from '../support/distillation'
import { withoutBf16 } from '../support/engine'
import { writeSea } from '../support/grids'
import { tinyModel } from '../support/models'
import { pictureRecipes } from '../support/picture-runs'
import { writeLabelled, writePairs, writeSums } from '../support/recipes'
import { letterPairs, practiceRecipe, rewardModelRecipe } from '../support/reward-models'
import { openRuns } from '../support/runs'
import { colourRecipe } from '../support/scoring'
import { requirePrograms } from './support'

const { app, recipe, train, show, until } = await openRuns()
const launchers = {
  openmpi: ['mpirun.openmpi', '--allow-run-as-root', '--oversubscribe', '--bind-to', 'none'],
  mpich: ['mpirun.mpich'],
  // It takes the two names for two machines.
  mpichOverTcp:
    'mpirun.mpich -launcher fork -hosts localhost,127.0.0.1 -genv UCX_TLS tcp,self -genv UCX_NET_DEVICES lo'.split(' '),
}
beforeEach((context) => requirePrograms(context, launchers.openmpi[0]!, launchers.mpich[0]!))

/** Each of `commands` is one rank's, and only the first has the test's home. */
function launch(launcher: keyof typeof launchers, commands: string[][], env = {}) {
  const ranks = commands.flatMap((args, rank) => [
    ...[':', '-n', '1', 'env', `WHETSTONE_HOME=${rank === 0 ? app.home.root : join(app.folder, `home-${rank}`)}`],
    ...[process.execPath, installedPath('out/main/cli.js'), ...args, '--json'],
  ])
  const [program, ...flags] = launchers[launcher]
  const child = spawn(program!, [...flags, ...ranks.slice(1)], {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  })
  onTestFinished(() => void child.kill())
  let [out, all] = ['', '']
  child.stdout.on('data', (text) => ((out += text), (all += text)))
  child.stderr.on('data', (text) => (all += text))
  const lines = (): Line[] =>
    out
      .split('\n')
      .slice(0, -1)
      .flatMap((line) => (line.startsWith('{') ? JSON.parse(line) : []))
  return { child, lines, ended: once(child, 'close').then(([status]) => ({ status, all, last: lines().at(-1)! })) }
}

const times = (count: number, args: string[]) => Array<string[]>(count).fill(args)
async function finished(launcher: keyof typeof launchers, count: number, args: string[]) {
  const { status, all, last } = await launch(launcher, times(count, args)).ended
  expect([status, last?.status, last?.ranks], all.slice(-2000)).toEqual([0, 'finished', count])
  return show(last.run)
}
const worstGap = ({ metrics }, { metrics: expected }) =>
  Math.max(...expected.map(({ loss }, index) => Math.abs(metrics[index].loss / loss - 1)))

// Sixteen rows in batches of five leave a last step of one, so some ranks get nothing.
const twenty = { ...recipe, ...withoutBf16, batch_size: 5, epochs: 5, learning_rate: 0.002 }
const recipes = {
  sft: twenty,
  dpo: { ...twenty, method: 'dpo', data: writePairs(app.folder) },
  kto: { ...twenty, method: 'kto', data: writeLabelled(app.folder), learning_rate: 0.005 },
  reward: { ...twenty, method: 'reward', data: writePairs(app.folder), learning_rate: 5e-4 },
  pictures: { ...(await pictureRecipes(app.folder)).sft, ...withoutBf16 },
  forecast: {
    method: 'forecast',
    data: await writeSea(app.folder),
    width: 8,
    modes: 4,
    layers: 1,
    batch_size: 7,
    max_steps: 20,
    threads: 1,
  },
}

test.each([
  ['openmpi', { best_metric: 'accuracy', eval_every: 30 }],
  ['mpich', {}],
] as const)('under %s the first rank scores the task, and outlives the others to do so', async (launcher, changes) => {
  const run = await finished(launcher, 2, [
    'train',
    ...settings({ ...recipe, ...colourRecipe(app.folder), ...changes }),
  ])
  expect([run.after!.metrics!.accuracy, run.baselines.length]).toEqual([0.9, 3])
})

test('a rank whose heap cannot grow survives the loading of UCX, which MPICH uses', async () => {
  const env = { NODE_OPTIONS: `--require "${join(import.meta.dirname, '../fixtures/preload/full-heap.cjs')}"` }
  const args = ['train', ...settings({ ...recipe, max_steps: 1, epochs: null, metrics: [] })]
  const { status, all } = await launch('mpich', times(2, args), env).ended
  expect(status, all.slice(-2000)).toBe(0)
})

test.each(Object.entries(recipes))('%s gives the same losses on 1, 2 and 3 ranks', async (method, fields) => {
  const alone = await until(
    (await app.call('runs.start', { recipe: fields })).run,
    ({ status }) => status === 'finished',
  )
  expect(alone.steps).toBe(20)
  for (const [launcher, count] of [
    ['openmpi', 2],
    ['mpichOverTcp', 3],
  ] as const) {
    const shared = await finished(launcher, count, ['train', ...settings(fields)])
    expect(worstGap(shared, alone), `${method} on ${count}`).toBeLessThan(1e-3)
    expect(shared.tokens).toBe(alone.tokens)
  }
})

test("grpo learns on 2 ranks, each plays, and all episodes reach the first rank's database", async () => {
  // When the reward takes off turns on the kernels' last digits, and can be past step 30.
  const fields = { ...recipe, ...lettersRecipe(app.folder), mode: 'sync', max_steps: 60, epochs: null }
  const run = await finished('openmpi', 2, ['train', ...settings(fields)])
  const mean = (steps) => steps.reduce((sum, { reward }) => sum + reward, 0) / steps.length
  expect(mean(run.metrics.slice(-5))).toBeGreaterThan(mean(run.metrics.slice(0, 5)) + 0.3)
  expect((await episodesOf(app, run.run)).length).toBe(60 * 8)
  expect(readFileSync(join(app.folder, 'home-1/logs/sampler.log'), 'utf8')).toContain('llama')
})

test('online_dpo on 2 ranks has every episode scored, though only the first rank has the reward model', async () => {
  const pairs = letterPairs(app.folder)
  const fields = { ...recipe, ...practiceRecipe('online_dpo', (await train(rewardModelRecipe(pairs))).run, pairs) }
  const run = await finished('openmpi', 2, ['train', ...settings(fields)])
  const episodes = await episodesOf(app, run.run)
  expect(episodes.filter(({ score }) => score !== undefined)).toHaveLength(32)
  expect(run.after!.kl).toBeGreaterThan(0)
})

test("ppo takes the same steps on 2 ranks as on 1, with a critic that starts from the first rank's reward model", async () => {
  const judge = await train(rewardModelRecipe(writePairs(app.folder)))
  // One round, played an episode at a time, since a sampler rounds differently in another batch and may then draw
  // another token.
  const round = { round_epochs: 6, max_steps: 6, parallel_episodes: 1, max_new_tokens: 4 }
  const changes = { ...round, reward_model: judge.run, learning_rate: 0.002, eval_fraction: 0 }
  const fields = { ...recipe, ...ppoRecipe(app.folder), ...withoutBf16, ...changes }
  const [alone, shared] = [await train(fields), await finished('openmpi', 2, ['train', ...settings(fields)])]
  expect(alone.steps).toBe(6)
  // Advantages that were whitened on each rank apart would give another gradient from the first step.
  for (const key of ['reward', 'loss', 'grad_norm', 'value_loss', 'explained_variance', 'kl'] as const)
    expect(
      shared.metrics.map((step) => step[key]),
      key,
    ).toEqual(alone.metrics.map((step) => expect.closeTo(step[key]!, 3)))
})

test.each([false, true])('distill with on_policy %s takes the same steps on 2 ranks as on 1', async (on_policy) => {
  const teacher = await train(teacherRecipe)
  const played = on_policy && { round_epochs: 4, max_steps: 4, parallel_episodes: 1, learning_rate: 0.002 }
  const changes = { method: 'distill', teacher: teacher.run, on_policy, max_new_tokens: 4, ...played }
  const fields = { ...recipe, ...withoutBf16, ...changes, data: writePartlyAnswered(app.folder, 18, 10) }
  const [alone, shared] = [await train(fields), await finished('openmpi', 2, ['train', ...settings(fields)])]
  expect(alone.metrics[0]!.kl).toBeGreaterThan(1)
  expect(shared.metrics.map(({ kl }) => kl)).toEqual(alone.metrics.map(({ kl }) => expect.closeTo(kl!, 3)))
})

test('grpo on 2 ranks sends pictures and their features to the rank that needs them', async () => {
  const fields = { ...recipe, ...(await cameraRecipe(app.folder)), max_steps: 3, eval_fraction: 0 }
  const run = await finished('openmpi', 2, ['train', ...settings(fields)])
  expect(Math.max(...run.metrics.map(({ mismatch }) => mismatch!))).toBeLessThan(0.005)
  const pictures = (await episodesOf(app, run.run)).flatMap(({ turns }) => turns.flatMap(({ pictures }) => pictures!))
  expect(pictures).toHaveLength(3 * 8 * 3)
  expect(pictures.filter(({ path }) => !path.startsWith(app.home.pictures) || !existsSync(path))).toEqual([])
})

test.each([
  ['recipe', { seed: 1 }],
  ['data', { data: join(app.folder, 'other.csv') }],
  ['model', { model: await tinyModel('f32', 'qwen3') }],
])('a rank with another %s is refused before the first step', async (what, changes) => {
  writeFileSync(join(app.folder, 'other.csv'), readFileSync(writeSums(app.folder), 'utf8').replace('3', '4'))
  const own = { ...recipe, model: await tinyModel('f32', 'qwen2') }
  const { status, last } = await launch(
    'openmpi',
    [own, { ...own, ...changes }].map((fields) => ['train', ...settings(fields)]),
  ).ended
  expect([status, last.error.message]).toEqual([2, expect.stringMatching(new RegExp(`^On rank 1: .*${what}`))])
})

test.each(['openmpi', 'mpich'] as const)(
  'under %s, the others do not wait for a first rank that cannot read its data',
  async (launcher) => {
    const { status, all } = await launch(launcher, times(2, ['train', ...settings({ ...recipe, data: 'absent.csv' })]))
      .ended
    expect([status !== 0, all]).toEqual([true, expect.stringContaining('absent.csv')])
  },
)

test('with no library there is an error, and never a run for each rank', async () => {
  const { status, all } = await launch('mpich', times(2, ['train', ...settings(recipe)]), {
    WHETSTONE_MPI: join(app.folder, 'absent.so'),
  }).ended
  expect([status !== 0, all]).toEqual([true, expect.stringContaining('could not be loaded')])
  expect(all).not.toContain('"event":"step"')
})

test.each([
  ['openmpi', 'cli.js', /launcher ended/],
  ['mpich', 'follower.worker.js', /Rank 1 has not answered|rank has gone|was killed/],
] as const)(
  "under %s, killing a rank's %s ends them all with a reason, and 3 ranks finish the run",
  async (launcher, victim, reason) => {
    const fields = { ...twenty, epochs: 40, checkpoint_every: 10, learning_rate: 2e-4 }
    const { child, lines, ended } = launch(launcher, times(2, ['train', ...settings(fields)]))
    await eventually(() => expect(lines().some(({ event }) => event === 'checkpoint')).toBe(true))
    const family = await processTree(child.pid!)
    const holds = (pid: number, file: string, text: string) =>
      readFileSync(`/proc/${pid}/${file}`, 'utf8').includes(text)
    process.kill(
      family.find((pid) => holds(pid, 'environ', 'home-1') && holds(pid, 'cmdline', victim))!,
      'SIGKILL',
    )
    expect((await ended).status).not.toBe(0)
    await eventually(() =>
      expect(family.filter((pid) => existsSync(`/proc/${pid}/cmdline`) && holds(pid, 'cmdline', 'node'))).toEqual([]),
    )

    const broken = await show(lines()[0]!.run)
    expect([broken.failure?.message, ...broken.warnings].join()).toMatch(reason)
    expect(broken.steps).toBeLessThan(160)
    expect(worstGap(await finished(launcher, 3, ['resume', broken.run]), await train(fields))).toBeLessThan(1e-3)
  },
)
