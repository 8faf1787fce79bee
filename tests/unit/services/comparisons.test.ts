import { expect, test } from 'vitest'
import { winRate } from '../../../src-main/contract/comparison'
import { resultOf } from '../../support/cli'
import { openRuns } from '../../support/runs'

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
