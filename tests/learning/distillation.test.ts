import { expect, test } from 'vitest'
import { teacherRecipe, writePartlyAnswered } from '../support/distillation'
import { openRuns } from '../support/runs'

const { app, recipe, train } = await openRuns()
const teacher = await train(teacherRecipe)
const prompts = writePartlyAnswered(app.folder, 80, 0)
const fields = { method: 'distill', teacher: teacher.run, data: prompts, max_new_tokens: 12, rank: 8 }

const chrfOf = async (target: string) =>
  (await app.call('scores.evaluate', { target, data: recipe.data, metrics: ['chrf'] })).metrics!.chrf!

test('a student that sees no answer learns to answer as its teacher does', async () => {
  const { run, before, after } = await train({ ...fields, epochs: 6, learning_rate: 0.02 })
  const [untuned, student, taught] = [await chrfOf(recipe.model), await chrfOf(run), await chrfOf(teacher.run)]
  console.log(before, after, { untuned, student, taught })
  expect(after!.kl).toBeLessThan(0.2 * before!.kl!)
  expect(student - untuned).toBeGreaterThan(0.7 * (taught - untuned))
})

test("a student comes closer to its teacher from that teacher's marks on its own replies", async () => {
  const { before, after } = await train({ ...fields, on_policy: true, epochs: 20, batch_size: 16, eval_every: 80 })
  console.log(before, after)
  expect(after!.kl).toBeLessThan(0.85 * before!.kl!)
})
