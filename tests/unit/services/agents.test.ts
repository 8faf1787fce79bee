import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { readGguf, readTensor } from '../../../src-main/formats/gguf'
import { installedPath } from '../../../src-main/formats/installation'
import { expectAgentToLearn } from '../../support/agent-learning'
import { ask, episodesOf, lettersRecipe, someTasks, writeLines } from '../../support/agents'
import { resultOf, runCli, settings } from '../../support/cli'
import { withoutBf16 } from '../../support/engine'
import { tinyFolder, tinyModel } from '../../support/models'
import { numbersOf, openRuns } from '../../support/runs'

const { app, recipe, start, train: trainTiny, resume, filesOf } = await openRuns()
const letters = lettersRecipe(app.folder)
const train = (changes = {}) => trainTiny({ ...letters, ...changes })
const trainInF32 = (changes = {}) => train({ ...withoutBf16, ...changes })
const adapterOf = ({ run, checkpoint }) => join(filesOf(run).checkpoint(checkpoint), 'adapter.gguf')
const versions = async (run: string) =>
  (await episodesOf(app, run)).map(({ round, turns }) => turns.map(({ policy_version }) => round - 1 - policy_version))

/** The warnings of a column that only the environment's module reads. */
const notesOnColumn = (name: string) =>
  [`"${name}"`, 'is given every column'].map((text) => expect.stringContaining(text))

// tests/learning has the other losses and methods.
test.each([{ mode: 'sync' }, { mode: 'async', samplers: 2 }])(
  'an agent learns in a TypeScript environment: %o',
  (changes) => expectAgentToLearn({ app, train: trainTiny }, changes),
)

test('in a sync run the sampler has the weights of each step, and the run repeats from its seed', async () => {
  const [one, same, other] = [await train(), await train(), await train({ seed: 1 })]
  expect(numbersOf(same)).toEqual(numbersOf(one))
  expect(await episodesOf(app, same.run)).toEqual(await episodesOf(app, one.run))
  expect(readFileSync(adapterOf(same)).equals(readFileSync(adapterOf(one)))).toBe(true)
  expect(numbersOf(other)).not.toEqual(numbersOf(one))
  expect((await trainInF32()).metrics.map(({ mismatch }) => mismatch! < 0.005)).toEqual([true, true, true, true])
  // As a control, episodes from an older policy version show the mismatch that a stale adapter would cause.
  expect((await trainInF32({ mode: 'async', max_staleness: 3 })).metrics.at(-1)!.mismatch).toBeGreaterThan(0.02)
})

test("a run's log does not grow with the steps", async () => {
  const linesAfter = async (max_steps: number) =>
    readFileSync(filesOf((await train({ max_steps })).run).log, 'utf8').split('\n').length
  // A model's first use also logs its comparison with llama.cpp.
  await train({ max_steps: 1 })
  const first = await linesAfter(1)
  expect(first).toBeGreaterThan(1)
  expect(await linesAfter(4)).toBeLessThanOrEqual(first)
})

test('on a small 8-bit model the samplers use a temporary dequantized copy, which lowers the mismatch', async () => {
  const first = async (changes) =>
    (await train({ model: await tinyModel('q8_0'), max_steps: 1, ...changes })).metrics[0]!.mismatch!
  expect(await first({})).toBeLessThan(await first({ sampler_weights: 'stored' }))
  expect(readdirSync(app.home.scratch)).toEqual([])
})

test('groups with equal rewards give no update and no NaN, and the run warns of it', async () => {
  const run = await train({ data: someTasks(app.folder, () => ({ flat: 0.5 })), min_reward_gap: 0, weight_decay: 0.1 })
  expect(run.status).toBe('finished')
  for (const step of run.metrics) expect(step).toMatchObject({ loss: 0, grad_norm: 0, reward: 1, tied: 1 })
  expect(run.warnings).toEqual([...notesOnColumn('flat'), expect.stringContaining('most groups were tied')])
  const adapter = await readGguf(adapterOf(run))
  expect((await readTensor(adapter, 'blk.0.attn_q.weight.lora_b')).every((byte) => byte === 0)).toBe(true)
})

test('a round is trained for several epochs with replay, and its weights are published once', async () => {
  const run = await train({ round_epochs: 2, replay_rounds: 1, loss: 'gspo' })
  expect(run).toMatchObject({ status: 'finished', steps: 2 + 4 + 4 + 4, total_steps: 14 })
  expect(new Set((await versions(run.run)).flat())).toEqual(new Set([0]))
  // The old policy equals the current one only at the first step of a round, so nothing is clipped there.
  expect(run.metrics.flatMap(({ step, clipped }) => (clipped === 0 ? step : []))).toEqual(
    expect.arrayContaining([1, 3, 7, 11]),
  )
  expect(run.metrics[1]!.clipped).toBeGreaterThan(0)
})

test('trajectory DPO starts at ln 2 on top of an earlier stage, and takes a step for each batch of pairs', async () => {
  const run = await train({
    method: 'agent_dpo',
    from: (await trainTiny()).run,
    round_tasks: 8,
    pairs_per_task: 2,
    batch_size: 6,
    learning_rate: 0.001,
  })
  expect(run.metrics[0]!.loss).toBeCloseTo(Math.LN2, 6)
  expect(run).toMatchObject({ status: 'finished', steps: 3, total_steps: 3 })
})

test('a hint is given to a share of each training group, and the hinted log-probabilities are not used', async () => {
  const data = someTasks(app.folder, () => ({ Hint: 'Use small letters' }))
  const run = await trainInF32({ data, hint_share: 0.25, max_steps: 1 })
  expect((await episodesOf(app, run.run)).filter(({ hinted }) => hinted)).toHaveLength(2)
  expect((await episodesOf(app, run.run, true)).filter(({ hinted }) => hinted)).toEqual([])
  expect(run.metrics[0]).toMatchObject({ clipped: 0, mismatch: expect.closeTo(0, 2) })
})

test('a failing environment abandons episodes, and if all fail the run saves, fails and can resume', async () => {
  const broken = join(app.folder, 'broken')
  writeFileSync(broken, '')
  const some = await train({
    data: someTasks(app.folder, (index) => (index === 3 ? { broken } : {})),
    eval_fraction: 0,
  })
  expect(some).toMatchObject({
    status: 'finished',
    warnings: [...notesOnColumn('broken'), expect.stringContaining('The scorer is down')],
  })
  expect((await episodesOf(app, some.run)).filter(({ reward }) => reward === null)).toMatchObject(
    Array(4).fill({ task: 4, status: 'abandoned' }),
  )

  const data = someTasks(app.folder, (index) => (index < 2 ? {} : { broken }))
  const failed = await train({ data, eval_fraction: 0, shuffle: 'none' })
  expect(failed).toMatchObject({ status: 'failed', failure: { code: 'environment_failed' } })
  expect(failed.checkpoint).toBeGreaterThan(0)
  rmSync(broken)
  expect(await resume(failed.run)).toMatchObject({ status: 'finished', steps: 5 })
})

test('the command line trains, lists and saves episodes, scores and exports', async () => {
  const home = app.home.root
  const fields = settings({ ...recipe, ...letters })
  expect(await resultOf(home, 'train', ...fields, '--dry-run')).toMatchObject({ steps: 4 })
  expect(await resultOf(home, 'train', ...fields, '--try')).toMatchObject({ tied: false, episodes: { length: 4 } })
  const { lines, last } = await runCli(home, ['train', ...fields, '--json'])
  expect(lines.filter(({ event }) => event === 'step')).toMatchObject(
    [1, 2, 3, 4].map((step) => ({ step, reward: expect.any(Number) })),
  )
  expect(last).toMatchObject({
    status: 'finished',
    before: { reward: expect.any(Number) },
    after: { reward: expect.any(Number) },
  })

  const printed = (await runCli(home, ['episodes', last.run, '--json'])).lines
  const turn = {
    action: expect.any(String),
    observation: 'More.',
    reward: expect.any(Number),
    policy_version: expect.any(Number),
  }
  expect(printed).toMatchObject(
    Array(32).fill({ task: expect.any(Number), reward: expect.any(Number), status: 'finished', turns: [turn, turn] }),
  )
  for (const [method, kind] of [
    ['sft', 'chat'],
    ['dpo', 'pairs'],
  ]) {
    const { path, rows } = await resultOf(
      home,
      'episodes',
      last.run,
      '--save',
      join(app.folder, `${method}.jsonl`),
      '--as',
      method!,
    )
    expect(await resultOf(home, 'data', 'inspect', path)).toMatchObject({ kind, rows })
  }

  const heldOut = (await episodesOf(app, last.run, true)).slice(-2).map(({ task }) => ask(`Say ${task - 1}`))
  expect((await resultOf(home, 'eval', last.run, '--data', writeLines(app.folder, heldOut))).reward).toBeCloseTo(
    last.after.reward,
  )
  const { check } = await resultOf(home, 'export', last.run, '--out', join(app.folder, 'agent.gguf'))
  expect(check.exported_loss).toBe(check.trained_loss)
  expect(check.trained_loss).toBeLessThan(check.base_loss)
  await app.call('runs.remove', { run: last.run })
  expect(app.context.db.prepare('SELECT count(*) FROM episode_groups WHERE run = ?').pluck().get(last.run)).toBe(0)
})

test.each([
  [{ environment: 'maths' }, 'There is no environment "maths"'],
  [{ environment: '/no/such.js' }, '/no/such.js'],
  [{ environment: 'math' }, 'It has no answer'],
  [{ environment: 'math', data: someTasks(app.folder, () => ({ answer: '1', calls: [] })) }, 'another environment'],
  [{ environment: 'code_review' }, 'It has no "code"'],
  [{ environment: 'mcp' }, 'mcp_config'],
  [{ batch_size: 6 }, 'whole groups of 4'],
  [{ loss: 'ipo' }, 'has no loss ipo'],
  [{ tuning: 'full' }, 'as an adapter'],
])('a bad recipe is refused before there is a run: %o', async (changes, message) => {
  await expect(start({ ...letters, ...changes })).rejects.toThrow(message)
})

test('the recipe for Gemma runs, with a tiny one in its place', async () => {
  const folder = tinyFolder('gemma2', join(app.folder, 'gemma'))
  const config = join(folder, 'config.json')
  writeFileSync(config, JSON.stringify({ ...JSON.parse(readFileSync(config, 'utf8')), max_position_embeddings: 2048 }))
  const { id } = await app.call('models.add', { source: folder, quant: 'q4_0' })
  const shorter = {
    model: id,
    max_steps: 1,
    max_turns: 2,
    max_new_tokens: 40,
    retries: 0,
    round_tasks: 2,
    min_reward_gap: 0.001,
  }
  const run = await resultOf(
    app.home.root,
    'train',
    installedPath('resources/recipes/code-review-gemma.yaml'),
    ...settings(shorter),
  )
  expect(run).toMatchObject({ status: 'finished', steps: 1, after: { reward: expect.any(Number) } })
})

test.each([
  ['export default (', 'could not be loaded'],
  ['export const x = 1', 'no function as its default export'],
  ['export default () => ({ reset: () => ({ messages: [] }), step() {} })', 'reset returned a bad messages'],
  [
    'export default () => ({ reset: (task) => ({ messages: task.prompt }), step: () => ({ reward: NaN, done: true }) })',
    'step returned a bad reward',
  ],
  ['export default () => ({ reset: () => new Promise(() => {}), step() {} })', 'did not answer within 1 s'],
])('a broken environment module is reported with its cause: %s', async (source, message) => {
  const environment = join(app.folder, 'broken.js')
  writeFileSync(environment, source)
  await expect(
    app.call('episodes.try', { recipe: { ...recipe, ...letters, environment, tool_seconds: 1 } }),
  ).rejects.toThrow(message)
})
