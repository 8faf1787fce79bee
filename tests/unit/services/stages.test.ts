import { readdirSync, readFileSync, statfsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test, vi } from 'vitest'
import { readGguf } from '../../../src-main/formats/gguf'
import { tinyModel } from '../../support/models'
import { endless, writeLabelled, writePairs } from '../../support/recipes'
import { openRuns } from '../../support/runs'

vi.mock('node:fs', async (original) => {
  const real = await original<typeof import('node:fs')>()
  return { ...real, statfsSync: vi.fn(real.statfsSync) }
})

const { app, recipe, start, until, ended, train, filesOf } = await openRuns()
const pairs = writePairs(app.folder)
const text = join(app.folder, 'counting.txt')
writeFileSync(text, Array.from({ length: 200 }, (_, number) => `After ${number} comes ${number + 1}.\n`).join(''))
/** Clears the fields that a later stage inherits from the run that it starts from. */
const unset = { model: null, rank: null }

const lossOf = async (target: string, data = recipe.data) =>
  (await app.call('scores.evaluate', { target, data, metrics: [] })).loss
const replyOf = async (target: string) => {
  const messages = [{ role: 'user', content: 'After 7 comes' } as const]
  return (await app.call('chat.reply', { target, messages, temperature: 0, max_tokens: 12 })).text
}

describe('adapters in stages', async () => {
  const first = await train({ epochs: 3, checkpoint_every: 2, keep_checkpoints: 4, alpha: 8 })

  test('only the newest checkpoints are kept, and any of them can be scored, chatted with or exported', async () => {
    expect(first).toMatchObject({ checkpoints: [6, 8, 10, 12], checkpoint: 12 })
    expect(readdirSync(filesOf(first.run).checkpoints)).toHaveLength(4)
    const early = `${first.run}@6`
    expect(await lossOf(early)).toBeGreaterThan(await lossOf(first.run))
    expect(await replyOf(early)).not.toBe(await replyOf(recipe.model))
    const { path, check } = await app.call('exports.create', { run: early })
    expect([path.endsWith('-step-6.lora.gguf'), check.exported_loss > first.after!.loss]).toEqual([true, true])
    await expect(lossOf(`${first.run}@4`)).rejects.toMatchObject({
      code: 'not_found',
      hint: expect.stringContaining('@12'),
    })
  })

  test('a stage starts where the last one ended, and leaves it as it was', async () => {
    const adapter = () => readFileSync(join(filesOf(first.run).checkpoint(12), 'adapter.gguf'), 'base64')
    const before = adapter()
    const second = await train({ ...unset, from: first.run })
    expect(second).toMatchObject({ before: first.after, recipe: { rank: 4, alpha: 8 }, model_id: first.model_id })
    const third = await train({ ...unset, from: second.run, method: 'dpo', data: pairs, eval_data: pairs, epochs: 3 })
    expect(third.lineage.map(({ run }) => run)).toEqual([first.run, second.run])
    expect(third.after).toMatchObject({ accuracy: 1 })
    expect(third.metrics.at(-1)!.chosen_reward).toBeGreaterThan(third.metrics.at(-1)!.rejected_reward!)
    expect(await lossOf(third.run, pairs)).toBe(third.after!.loss)
    const { check } = await app.call('exports.create', { run: third.run })
    expect(check).toMatchObject({ base_loss: expect.closeTo(Math.LN2, 6), exported_loss: third.after!.loss })
    expect(adapter() === before).toBe(true)
  })

  test.each([
    [{ from: 'run-0000000000' }, 'no run "run-0000000000"'],
    [{ from: `${first.run}@5` }, 'no checkpoint at step 5'],
    [{ rank: 8 }, '"rank" does not fit'],
    [{ tuning: 'full' }, '"tuning" does not fit'],
    [{ model: await tinyModel('f16') }, '"model" does not fit'],
    [{ tuning: 'full', init: 'random' }, 'cannot start from random weights'],
  ])('a `from` that is missing or conflicts with the recipe makes no run: %o', async (changes, message) => {
    const { runs } = await app.call('runs.list', {})
    await expect(start({ ...unset, from: first.run, ...changes })).rejects.toThrow(message)
    expect((await app.call('runs.list', {})).runs).toHaveLength(runs.length)
  })

  test('an unfinished run can be started from only by naming a checkpoint', async () => {
    const run = await start(endless)
    await until(run, ({ steps }) => steps > 0)
    await app.call('runs.pause', { run })
    const { checkpoint } = await ended(run)
    await expect(start({ from: run })).rejects.toThrow('has not finished')
    expect((await train({ from: `${run}@${checkpoint}` })).status).toBe('finished')
  })
})

test('text from scratch gives a whole model, which chats, exports and takes an adapter in a later stage', async () => {
  const scratch = { method: 'text', data: text, tuning: 'full', init: 'random', rank: null, max_length: 64 }
  const base = await train({ ...scratch, model: await tinyModel('q4_0'), epochs: 6, sample_replies: 1 })
  expect(base.before!.loss).toBeCloseTo(Math.log(352), 0)
  expect(base.after!.loss).toBeLessThan(1.5)
  expect(base.samples.at(-1)).toMatchObject({
    step: base.steps,
    replies: [{ reply: expect.stringContaining('comes') }],
  })
  expect(await replyOf(base.run)).toMatch(/^ \d+\.\nAft/)

  await expect(app.call('exports.create', { run: base.run, format: 'gguf-lora' })).rejects.toThrow('every weight')
  const { path, check, command } = await app.call('exports.create', { run: base.run })
  expect(check.exported_loss).toBeCloseTo(base.after!.loss, 6)
  expect(command).not.toContain('--lora')
  expect((await readGguf(path)).string('tokenizer.chat_template')).toContain('messages')
  expect(await app.call('models.add', { source: path })).toMatchObject({ quant: 'f32' })

  const models = () => app.call('models.list', {})
  const known = await models()
  await app.call('runs.estimate', { recipe: { from: base.run, data: recipe.data, threads: 1 } })
  expect(await models()).toEqual(known)

  const next = await train({ model: null, from: base.run, tuning: 'lora', method: 'text', data: text, max_length: 64 })
  expect(next.before!.loss).toBeCloseTo(base.after!.loss, 6)
  await app.call('runs.remove', { run: base.run })
  expect(await lossOf(next.run, text)).toBeLessThan(1.5)
})

test('kto raises the reward of good replies and lowers that of bad ones', async () => {
  const { metrics, after } = await train({ method: 'kto', data: writeLabelled(app.folder), epochs: 5, batch_size: 16 })
  expect(metrics[0]!.loss).toBe(0.5)
  expect([metrics.at(-1)!.chosen_reward! > 0, metrics.at(-1)!.rejected_reward! < 0, after!.loss < 0.5]).toEqual([
    true,
    true,
    true,
  ])
})

test('with `patience`, a run that begins to overfit ends early and uses its best checkpoint', async () => {
  const unlike = join(app.folder, 'unlike.csv')
  writeFileSync(unlike, 'question,answer\nWhat is 1 and 1?,It is what you make of it\n')
  const run = await train({
    eval_data: unlike,
    epochs: 100,
    eval_every: 2,
    patience: 3,
    keep_checkpoints: 1,
    learning_rate: 0.02,
  })
  const best = run.evaluations.slice(1).sort((one, other) => one.loss - other.loss)[0]!
  expect(run).toMatchObject({
    status: 'finished',
    steps: best.step + 6,
    checkpoint: best.step,
    after: { loss: best.loss },
  })
  expect(run.checkpoints).toEqual([best.step, run.steps])
  expect(await lossOf(run.run, unlike)).toBe(best.loss)
})

test('data of another kind, and settings that cannot work or do nothing, are reported', async () => {
  await expect(start({ data: pairs })).rejects.toMatchObject({ hint: expect.stringContaining('Set `method` to dpo') })
  await expect(start({ patience: 2, eval_fraction: 0 })).rejects.toThrow('no rows are held out')
  expect((await train({ beta: 0.5 })).warnings).toEqual(['`beta` has no effect, since `method` is sft.'])
})

test('a run or an export that the disk has no room for is refused before it starts', async () => {
  const { run } = await train()
  vi.mocked(statfsSync).mockReturnValue({ blocks: 1e6, bsize: 1000, bavail: 50 } as never)
  await expect(start()).rejects.toMatchObject({
    code: 'disk_full',
    message: expect.stringContaining('Saving this run needs'),
  })
  await expect(app.call('exports.create', { run })).rejects.toThrow(/The export needs 0.1 MB/)
  vi.mocked(statfsSync).mockReset()
})

test('on a nearly full disk, old checkpoints are deleted to make room for new ones', async () => {
  const run = await start({ checkpoint_every: 1 })
  vi.mocked(statfsSync).mockReturnValue({ blocks: 1e6, bsize: 1000, bavail: 50 } as never)
  expect(await ended(run)).toMatchObject({ checkpoints: [3, 4], warnings: [expect.stringContaining('nearly full')] })
  vi.mocked(statfsSync).mockReset()
})
