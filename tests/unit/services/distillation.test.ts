/** Whole runs of distillation on the tiny model. */
import { readFileSync, truncateSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { readGguf, readTensor, writeGguf } from '../../../src-main/formats/gguf'
import { listTasks } from '../../../src-main/store/tasks'
import { openExamples, teacherFileOf } from '../../../src-main/tokenization/teacher-file'
import { openVocabulary } from '../../../src-main/tokenization/vocabulary'
import { episodesOf } from '../../support/agents'
import { sumPrompt, teacherRecipe, writePartlyAnswered } from '../../support/distillation'
import { tinyModel } from '../../support/models'
import { openRuns } from '../../support/runs'

const { app, recipe, start, train, filesOf } = await openRuns()
const teacher = await train(teacherRecipe)
const distill = { method: 'distill', teacher: teacher.run, max_new_tokens: 16 }

async function repliesIn(path: string): Promise<string[]> {
  using vocabulary = await openVocabulary(recipe.model)
  using file = openExamples(teacherFileOf(path))
  const examples = Array.from({ length: file.count }, (_, index) => file.read(index))
  return examples.map(({ tokens, trained }) => vocabulary.detokenize([...tokens.subarray(trained.indexOf(1))], []))
}

test('the teacher answers the prompts that have no answer, and the student learns from every row', async () => {
  const data = writePartlyAnswered(app.folder, 30, 10)
  const run = await train({ ...distill, data, epochs: 2, metrics: ['exact'] })
  expect(run.failure).toBeNull()
  expect(run).toMatchObject({ total_steps: 14, data: { train_rows: 28, eval_rows: 2, dropped: 0 } })
  expect(run.warnings).toEqual(['20 prompts of partly-30-10.csv have no answer, so the teacher answers them first.'])
  expect(run.roles).toMatchObject([{ role: 'teacher', run: teacher.run }])
  expect(run.before!.kl).toBeCloseTo(run.before!.loss!, 9)
  expect(run.after!.kl).toBeLessThan(0.8 * run.before!.kl!)
  expect(run.after).toMatchObject({ scored_rows: 2, metrics: { exact: expect.any(Number) } })

  // The last row is the prompt about 29, and its reply is what the teacher says to that anywhere else.
  const prompts = join(app.folder, 'last.csv')
  writeFileSync(prompts, `question\n${sumPrompt(29)}\n`)
  const out = join(app.folder, 'predicted.jsonl')
  await app.call('predictions.create', { target: teacher.run, data: prompts, out })
  const { prediction } = JSON.parse(readFileSync(out, 'utf8'))
  expect(prediction).toMatch(/^It is \d+\.$/)
  expect((await repliesIn(filesOf(run.run).train)).at(-1)).toBe(`${prediction}<|im_end|>`)

  const { check } = await app.call('exports.create', { run: run.run })
  expect(check!.base_loss).toBeCloseTo(run.before!.kl!, 5)
  expect(check!.exported_loss).toBeCloseTo(run.after!.kl!, 5)

  truncateSync(teacherFileOf(filesOf(run.run).eval), 500)
  await expect(app.call('exports.create', { run: run.run, format: 'peft' })).rejects.toMatchObject({
    code: 'damaged_run',
  })
})

test('a model that teaches itself has nothing to learn', async () => {
  const run = await train({ ...distill, teacher: recipe.model, max_steps: 1 })
  // Rows are packed otherwise than in the teacher's pass, which can change the last bit of an attention's sum.
  for (const value of [run.before!.kl, run.metrics[0]!.kl, run.metrics[0]!.grad_norm]) expect(value).toBeCloseTo(0, 5)
})

test('prompts alone are scored on the answers of a held-out file, and cut replies are counted', async () => {
  const data = join(app.folder, 'prompts.jsonl')
  writeFileSync(data, [40, 41, 42].map((number) => JSON.stringify({ prompt: sumPrompt(number) })).join('\n'))
  const changes = { data, eval_data: recipe.data, metrics: ['chrf'], score_rows: 4, max_new_tokens: 2 }
  const run = await train({ ...distill, ...changes, tuning: 'full', rank: null, learning_rate: 'auto' })
  expect(run).toMatchObject({ status: 'finished', data: { train_rows: 3, eval_rows: 20 }, after: { scored_rows: 4 } })
  expect(run.warnings).toContainEqual(expect.stringContaining('did not finish its reply to 3 prompts'))
})

test('on its own replies, a student is scored against its teacher, in the run and afterwards', async () => {
  const run = await train({ ...distill, on_policy: true, max_new_tokens: 6, epochs: 2, eval_every: 8 })
  expect(run).toMatchObject({ status: 'finished', steps: 8, recipe: { method: 'on_policy_distill', temperature: 1 } })
  expect(await episodesOf(app, run.run)).toHaveLength(32)
  expect(run.before!.kl).toBeGreaterThan(1)
  for (const { kl, reward } of [...run.metrics, ...run.evaluations]) expect(reward).toBe(-kl!)

  const prompts = join(app.folder, 'held-out.jsonl')
  const heldOut = listTasks(app.context.db, run.run).filter(({ held_out }) => held_out)
  writeFileSync(prompts, heldOut.map(({ content }) => JSON.stringify(content)).join('\n'))
  expect((await app.call('scores.evaluate', { target: run.run, data: prompts })).kl).toBeCloseTo(run.after!.kl!, 4)
  const onTask = await app.call('scores.evaluate', { target: run.run, data: recipe.data, metrics: ['exact'] })
  expect(onTask).toMatchObject({ rows: 20, metrics: { exact: 0 } })
  expect((await app.call('exports.create', { run: run.run })).path).toMatch(/\.gguf$/)
})

test("an estimate counts the teacher's time, and the rows that it will answer", async () => {
  const data = writePartlyAnswered(app.folder, 40, 0)
  const estimate = await app.call('runs.estimate', { recipe: { ...recipe, ...distill, data } })
  expect(estimate.steps).toBe(8)
  expect(estimate.teaching_seconds).toBeGreaterThan(0)
  expect(estimate.estimated_seconds).toBeGreaterThan(estimate.teaching_seconds!)

  const onPolicy = await app.call('runs.estimate', { recipe: { ...recipe, ...distill, data, on_policy: true } })
  expect(onPolicy.steps).toBe(8)
  expect(onPolicy.teaching_seconds).toBeGreaterThan(0)
})

test('a teacher with another vocabulary is refused before there is a run, with the way round', async () => {
  const gguf = await readGguf(await tinyModel())
  const key = 'tokenizer.ggml.tokens'
  const listed = gguf.value(key)!
  const other = join(app.folder, 'other.gguf')
  await writeGguf(
    other,
    { ...gguf.metadata(), [key]: { ...listed, value: gguf.strings(key)!.with(300, 'unlike') } },
    [...gguf.tensors.values()].map((tensor) => ({ ...tensor, data: () => readTensor(gguf, tensor.name) })),
  )
  const { runs } = await app.call('runs.list', {})
  for (const on_policy of [false, true]) {
    await expect(start({ ...distill, on_policy, teacher: other })).rejects.toMatchObject({
      code: 'bad_recipe',
      message: expect.stringMatching(/another vocabulary.*Token 300 is "unlike"/),
      hint: expect.stringMatching(/`sft`.*whetstone predict/),
    })
    await expect(start({ method: 'distill', on_policy })).rejects.toThrow('The recipe has no "teacher".')
  }
  await expect(start({ ...distill, on_policy: true, environment: 'math' })).rejects.toThrow('would go unused')
  expect((await app.call('runs.list', {})).runs).toHaveLength(runs.length)
})
