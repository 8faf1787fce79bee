import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { writePairs } from '../../support/recipes'
import { withoutBf16 } from '../../support/engine'
import { pictureRecipes } from '../../support/picture-runs'
import { openRuns } from '../../support/runs'

const { app, recipe, start, train } = await openRuns()
const pairs = writePairs(app.folder)
const fields = { method: 'reward', data: pairs, epochs: 3, eval_every: 100, ...withoutBf16 }
const trained = await train({ ...fields, sample_replies: 1 })
const target = trained.run

function file(name: string, text: string): string {
  writeFileSync(join(app.folder, name), text)
  return join(app.folder, name)
}
const lines = (rows: object[]) => rows.map((row) => `${JSON.stringify(row)}\n`).join('')

async function predict(data: string, options = {}) {
  const out = join(app.folder, 'scored.jsonl')
  const result = await app.call('predictions.create', { target, data, out, overwrite: true, ...options })
  const rows = readFileSync(out, 'utf8').trimEnd().split('\n')
  return { ...result, written: rows.map((line) => JSON.parse(line)) }
}

const failure = (message: RegExp, hint: RegExp) => ({
  message: expect.stringMatching(message),
  hint: expect.stringMatching(hint),
})

test('a run learns to rank its pairs, and is set beside the longer reply', () => {
  const { status, before, after, baselines, samples, warnings } = trained
  expect([status, samples, warnings]).toEqual(['finished', [], [expect.stringContaining('`sample_replies` has no')]])
  expect(after!.loss).toBeLessThan(before!.loss! / 2)
  expect(after).toMatchObject({ accuracy: 1, metrics: { accuracy: 1 }, scored_rows: 4 })
  // Four right out of four is what a model with an accuracy of 40% achieves one time in 40.
  expect(after!.intervals!.accuracy![0]).toBeCloseTo(0.025 ** (1 / 4))
  expect(baselines.map(({ name }) => name)).toEqual(['longer'])
})

test('predict gives each reply the score that eval gives it, from columns or from conversations', async () => {
  const [prompt, chosen, rejected] = ['What is 3 and 1?', 'It is 4, as you can well see.', 'Who knows']
  const data = file('one.jsonl', lines([{ prompt, chosen, rejected }]))
  const evaluated = await app.call('scores.evaluate', { target, data })
  expect(evaluated.baselines![0]!.metrics.accuracy).toBe(1)
  const expected = [evaluated.chosen_reward!, evaluated.rejected_reward!].map((score) => expect.closeTo(score, 3))

  const table = await predict(
    file('replies.csv', `question,response\n${prompt},"${chosen}"\n${prompt},${rejected}\nWhy?,\n`),
  )
  expect(table.written.map(({ score }) => score)).toEqual([...expected, null])
  expect(table.written[1]).toMatchObject({ question: prompt, response: rejected })
  expect(table).toMatchObject({ columns: { score: 'score' }, reply_column: 'response', skipped: 1 })
  expect(table.rejected[0]!.reason).toBe('It has no reply to score.')

  const chats = [chosen, rejected].map((content) => ({
    messages: [
      { role: 'user', content: prompt },
      { role: 'assistant', content },
    ],
    score: 'mine',
  }))
  const { written } = await predict(file('chats.jsonl', lines(chats)))
  expect(written).toMatchObject(expected.map((score_2) => ({ score: 'mine', score_2 })))
})

test('length is counted in characters, and not in tokens', async () => {
  // Each of these four letters takes three tokens.
  const data = file('scripts.jsonl', lines([{ prompt: 'Who?', chosen: 'Hello', rejected: '你好你好' }]))
  const { baselines } = await app.call('scores.evaluate', { target, data })
  expect(baselines![0]!.metrics).toEqual({ accuracy: 1, similar_length_accuracy: 1 })
})

test('pairs about pictures train a reward model, whose scores of a file are those of eval', async () => {
  const { dpo } = await pictureRecipes(app.folder)
  const { run } = await train({ ...dpo, ...withoutBf16, method: 'reward', max_steps: 2 })
  const { chosen_reward } = await app.call('scores.evaluate', { target: run, data: dpo.data })
  const { written } = await predict(dpo.data, { target: run, map: { answer: 'chosen' } })
  expect(written.reduce((sum, { score }) => sum + score / written.length, 0)).toBeCloseTo(chosen_reward!, 3)
})

test('the PEFT export is a classifier with the loss of the run, and only a reward model may start from it', async () => {
  const { path, formats, check, command } = await app.call('exports.create', { run: target })
  expect([formats, command]).toEqual([['peft'], expect.stringContaining('SequenceClassification')])
  expect(JSON.parse(readFileSync(join(path, 'adapter_config.json'), 'utf8')).task_type).toBe('SEQ_CLS')
  expect([check.base_loss, check.exported_loss]).toEqual(
    [trained.before!.loss, trained.after!.loss].map((loss) => expect.closeTo(loss!, 4)),
  )
  await expect(start({ adapter: path })).rejects.toMatchObject(failure(/is a reward model/, /method: reward/))
  const further = await train({ ...fields, adapter: path, max_steps: 1 })
  expect(further.before!.loss).toBeCloseTo(trained.after!.loss!, 4)
})

test('what needs replies to be written is refused, with a next step', async () => {
  const messages = [{ role: 'user' as const, content: 'Hello' }]
  const cannotWrite = failure(/scores replies and cannot write any/, /reward_model.*whetstone predict/)
  const refusals: [() => Promise<unknown>, object][] = [
    [() => app.call('chat.reply', { target, messages }), cannotWrite],
    [() => start({ from: target, method: 'dpo', data: pairs }), failure(/only another reward model/, /reward_model/)],
    [() => start({ ...fields, tuning: 'full' }), failure(/trained as an adapter/, /lora/)],
    [() => app.call('exports.create', { run: target, format: 'ollama' }), failure(/a reward model/, /as peft/)],
    [() => app.call('scores.evaluate', { target, data: recipe.data }), failure(/not pairs/, /whetstone predict/)],
    [() => predict(pairs), failure(/prompt with a reply/, /--map answer=/)],
    [() => predict(pairs, { max_tokens: 5 }), failure(/writes no replies/, /--max-tokens/)],
  ]
  for (const [call, expected] of refusals) await expect(call()).rejects.toMatchObject(expected)
})
