import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { type ComparedScores, notesOf, winRate } from '../../../src-main/contract/comparison'
import { resultOf } from '../../support/cli'
import { openRuns } from '../../support/runs'
import { colourRecipe } from '../../support/scoring'

const { app, train } = await openRuns()

test('the Wilson interval matches published values, and a tie is half a win', () => {
  expect(winRate(8, 0, 2)).toEqual({ rate: 0.8, low: expect.closeTo(0.4902, 4), high: expect.closeTo(0.9433, 4) })
  expect(winRate(10, 0, 0)).toEqual({ rate: 1, low: expect.closeTo(0.7225, 4), high: expect.closeTo(1, 9) })
  expect(winRate(7, 2, 1)).toEqual(winRate(8, 0, 2))
})

test("the model, the model with instructions and a run answer the run's held-out prompts", async () => {
  const { run, model_id } = await train({ system: 'Add.' })
  const { contenders, prompts, replies } = await resultOf(
    app.home.root,
    'compare',
    run,
    '--system',
    'Say nothing.',
    '--max-tokens',
    '6',
  )
  expect(contenders).toEqual([
    { target: model_id, default_system: 'Add.' },
    { target: model_id, system: 'Say nothing.' },
    { target: run },
  ])
  expect(prompts).toEqual(Array(4).fill([{ role: 'user', content: expect.stringMatching(/^What is/) }]))
  expect(new Set(replies.map(JSON.stringify)).size).toBe(3)
  expect(await app.call('chat.reply', { target: run, messages: prompts[3], temperature: 0, max_tokens: 6 })).toEqual(
    replies[2][3],
  )

  // The base model gets the run's instructions on the same terms as the run: only where the prompt has none.
  const answer = async (contender: object, prompt: unknown) =>
    (
      await app.call('comparisons.answer', {
        contenders: [{ target: model_id, ...contender }],
        prompts: [prompt as never],
        max_tokens: 6,
      })
    ).replies[0]![0]
  const instructed = (content: string) => [{ role: 'system', content }, ...prompts[3]]
  expect(await answer({}, instructed('Add.'))).toEqual(replies[0][3])
  expect(await answer({ default_system: 'Add.' }, instructed('Say nothing.'))).toEqual(replies[1][3])
})

test('a run with a task scores as in its results, beside the others on the same rows', async () => {
  const { run, after, before, baselines } = await train(colourRecipe(app.folder))
  const { prompts, replies, task } = await resultOf(app.home.root, 'compare', run, '--count', '20')
  const [original, tuned] = (task as ComparedScores).scores
  expect(task).toMatchObject({ kind: 'labels', rows: 20, headline: 'accuracy' })
  expect(tuned).toMatchObject({ metrics: after!.metrics, intervals: after!.intervals, notes: [] })
  expect(original!.metrics).toEqual(before!.metrics)
  expect(tuned!.leads[0]).toEqual(baselines.find(({ name }) => name === 'untuned')!.gain!.accuracy)
  expect(original!.leads[1]!.value).toBeCloseTo(-tuned!.leads[0]!.value)
  expect(tuned!.leads[0]!.value).toBeGreaterThan(0)

  // The answers, the replies and the marks line up with the prompts.
  const file = readFileSync(join(app.folder, 'held-out.csv'), 'utf8')
  for (const [index, answer] of (task as ComparedScores).answers.entries()) {
    expect(file).toContain(`${prompts[index][0].content},${answer}\n`)
    expect(tuned!.row_scores[index]).toBe(Number(replies[1][index].text === answer))
  }

  const other = (await app.call('runs.list', {})).runs.find((each) => each.run !== run) ?? (await train())
  const contenders = [{ target: other.run }]
  const unfair = await app.call('comparisons.score', { run, contenders, count: 2, score_rows: 5 })
  expect([unfair.prompts.length, unfair.task.rows]).toEqual([2, 5])
  expect(notesOf({ ...task, scores: [tuned, ...unfair.task.scores] }, ['A', 'B'])).toEqual([
    expect.stringMatching(/^B: It may have trained on some of these rows/),
  ])
  await expect(app.call('comparisons.score', { run: other.run, contenders, count: 2 })).rejects.toThrow('not scored')
})
