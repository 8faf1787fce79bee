/** Runs of the tiny model, scored on a task of three labels. */
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeAll, expect, test } from 'vitest'
import type { Results } from '../../../src-main/contract/results'
import type { RunDetail } from '../../../src-main/contract/run'
import { temperatureOf } from '../../../src-main/services/tasks/calibration'
import { resolveTarget } from '../../../src-main/services/targets'
import { eventually } from '../../support/cli'
import { numbersOf, openRuns } from '../../support/runs'
import { colourRecipe, writeColours, writeModule } from '../../support/scoring'

const { app, recipe, start, train, ended, resume, filesOf } = await openRuns()
const colours = colourRecipe(app.folder)
const resultsOf = async (run: string, filter = {}) => (await app.call('results.show', { run, ...filter })).results!
const linesOf = (path: string) => (existsSync(path) ? readFileSync(path, 'utf8').split('\n').slice(0, -1) : [])

let run: RunDetail
let results: Results
beforeAll(async () => {
  run = await train(colours)
  results = await resultsOf(run.run)
})

test('a run is scored before and after, beside the baselines', async () => {
  expect(run).toMatchObject({ status: 'finished', task: 'labels', after: { scored_rows: 20 } })
  // Two held-out rows are mislabelled, and the model learns all the rest.
  expect(run.after!.metrics!.accuracy).toBe(0.9)
  expect(Object.keys(run.after!.intervals!)).toEqual(['accuracy', 'macro_f1'])
  expect(run.baselines.map(({ name }) => name)).toEqual(['untuned', 'prompted', 'commonest'])
  expect(run.before).toMatchObject({ loss: run.evaluations[0]!.loss, metrics: run.baselines[0]!.metrics })
  for (const { metrics, gain } of run.baselines) expect(gain!.accuracy!.value).toBeCloseTo(0.9 - metrics.accuracy!)
  expect(results.sentence).toMatch(/^It gets 90% of 20 held-out rows right, up from \d+%\.$/)
  expect(results.wrong.map(({ place }) => place.row).sort()).toEqual([14, 7])

  const events = readdirSync(filesOf(run.run).folder).find((name) => name.includes('tfevents'))!
  expect(readFileSync(join(filesOf(run.run).folder, events), 'latin1').match(/held_out\/macro_f1/g)).toHaveLength(2)

  const { answer, reply } = results.confusions[0]!
  expect(await resultsOf(run.run, { confusion: { answer, reply } })).toMatchObject({
    wrong_rows: 1,
    wrong: [{ answer, reply }],
  })
})

test('eval repeats the scores, and uses the stored temperature on new rows', async () => {
  const again = await app.call('scores.evaluate', { target: run.run, data: colours.eval_data })
  expect(again.metrics).toEqual(run.after!.metrics)
  expect(again.calibration!.error).toBeCloseTo(results.calibration!.error, 8)

  const { temperature } = results.calibration!
  expect(temperature).not.toBe(1)
  const target = await resolveTarget(app.context, run.run)
  expect(temperatureOf(app.context, target)).toBe(temperature)
  expect(temperatureOf(app.context, { ...target, trained: { tuning: 'lora', path: 'other.gguf' } })).toBe(1)

  const [data, out] = [
    writeColours(app.folder, 'new.csv', 5, { first: 30, noise: 5 }),
    join(app.folder, 'scored.jsonl'),
  ]
  const fresh = await app.call('scores.evaluate', { target: run.run, data, metrics: ['exact'], out })
  expect(fresh).toMatchObject({ metrics: { exact: 0.8 }, calibration: { temperature }, path: out })
  const saved = linesOf(out).map((line) => JSON.parse(line))
  expect(saved.map(({ score }) => score)).toEqual([1, 1, 1, 1, 0])
  expect(saved[4]).toMatchObject({ row: 5, prompt: 'Box 34 is grey', answer: 'warm', reply: 'dull', exact: 0 })
})

test('eval says how many of the rows were trained on', async () => {
  const data = writeColours(app.folder, 'overlap.csv', 10, { first: 55 })
  expect((await app.call('scores.evaluate', { target: run.run, data })).warnings).toEqual([
    expect.stringContaining('was trained on 5 of the 10 rows'),
  ])
})

test('eval refuses a bad metric or output before any work', async () => {
  const refusal = (options: object) =>
    expect(app.call('scores.evaluate', { target: run.run, data: colours.data, ...options })).rejects
  await refusal({ metrics: ['acuracy'] }).toMatchObject({
    code: 'bad_request',
    hint: expect.stringContaining('"accuracy"'),
  })
  await refusal({ out: join(app.folder, 'scored.doc') }).toThrow('which format')
  await refusal({ out: colours.eval_data, overwrite: true }).toThrow('held-out data')
})

test('a metric that cannot be measured is refused, and leaves no run', async () => {
  const refusal = (changes: object) => expect(start({ ...colours, ...changes })).rejects
  await refusal({ metrics: ['json_f1'] }).toMatchObject({
    code: 'bad_recipe',
    message: expect.stringContaining('hold JSON'),
  })
  const metrics = [writeModule(app.folder, 'percent.ts', 'export default (): number => 100')]
  await refusal({ metrics }).toMatchObject({ code: 'bad_recipe', message: expect.stringContaining('gave 100') })
  expect((await app.call('runs.list', {})).runs).toHaveLength(1)
})

test('a pause during scoring repeats nothing, and a metric that then fails loses nothing else', async () => {
  const [calls, gate] = [join(app.folder, 'calls.txt'), join(app.folder, 'gate')]
  // The first call is the check before training. The 26th is for the fifth reply of the untuned model.
  const module = writeModule(
    app.folder,
    'same.mjs',
    `import { appendFileSync, existsSync, readFileSync } from 'node:fs'
    export default async ({ prompt, answer, reply }) => {
      appendFileSync(${JSON.stringify(calls)}, prompt + '\\n')
      const count = readFileSync(${JSON.stringify(calls)}, 'utf8').split('\\n').length - 1
      if (count === 26 && existsSync(${JSON.stringify(gate)})) await new Promise(() => {})
      if (count === 43) throw new Error('Out of order')
      return answer === reply
    }`,
  )
  writeFileSync(gate, '')
  const id = await start({ ...colours, metrics: ['accuracy', module] })
  await eventually(() => expect(linesOf(calls)).toHaveLength(26))
  await app.call('runs.pause', { run: id })
  expect(await ended(id)).toMatchObject({ status: 'paused', steps: run.steps })
  expect(await resultsOf(id)).toBeNull()

  rmSync(gate)
  const replies = join(filesOf(id).folder, 'scoring', 'untuned.replies.jsonl')
  const written = statSync(replies).mtimeMs
  const resumed = await resume(id)
  expect(statSync(replies).mtimeMs).toBe(written)
  // Only the row that was in flight is marked twice.
  expect(linesOf(calls).slice(26, 42)).toEqual(linesOf(calls).slice(5, 21))
  expect(resumed).toMatchObject({ status: 'finished', after: { metrics: { accuracy: 0.9, same: 0.9 } } })
  expect(resumed.baselines.map(({ metrics }) => metrics.accuracy)).toEqual(
    run.baselines.map(({ metrics }) => metrics.accuracy),
  )
  expect(resumed.baselines.map(({ metrics }) => 'same' in metrics)).toEqual([true, false, false])
  expect(resumed.warnings).toContainEqual(
    expect.stringMatching(/"same" of the untuned model with a good prompt.*Out of order/),
  )
})

test('best_metric chooses the checkpoint, and a run whose metric fails resumes bit for bit', async () => {
  const broken = join(app.folder, 'broken')
  // It prefers wrong replies, so it ranks the checkpoints against the loss. It fails once, after step 0 is scored.
  const best_metric = writeModule(
    app.folder,
    'contrary.mjs',
    `import { appendFileSync, statSync } from 'node:fs'
    export default ({ answer, reply }) => {
      appendFileSync(${JSON.stringify(broken)}, '.')
      if (statSync(${JSON.stringify(broken)}).size === 25) throw new Error('Out of order')
      return answer !== reply
    }`,
  )
  const failed = await train({ ...colours, best_metric, eval_every: 2, patience: 1 })
  expect(failed).toMatchObject({ status: 'failed', failure: { code: 'scoring_failed' }, checkpoints: [2] })

  const resumed = await resume(failed.run)
  expect(numbersOf(resumed)).toEqual(numbersOf(run).slice(0, resumed.steps))
  const [, ...evaluations] = resumed.evaluations
  const best = evaluations.at(-2)!
  expect(best.metrics!.contrary).toBe(Math.max(...evaluations.map(({ metrics }) => metrics!.contrary!)))
  expect(best.loss).toBeGreaterThan(evaluations.at(-1)!.loss!)
  expect(resumed).toMatchObject({ status: 'finished', checkpoint: best.step, after: { metrics: best.metrics } })
  expect((await resultsOf(failed.run)).notes).toContainEqual(expect.stringContaining('also chose the checkpoint'))
})

test('a stage says that an earlier one trained on its held-out rows', async () => {
  const swapped = { data: colours.eval_data, eval_data: colours.data, max_steps: 1, score_rows: 2 }
  const stage = await train({ ...colours, ...swapped, model: recipe.model, from: run.run })
  expect((await resultsOf(stage.run)).notes).toContainEqual(
    expect.stringContaining(`${run.run} was trained on 60 of the 60 rows`),
  )
})

test('a stopped stage is scored, against the weights that it began with', async () => {
  const id = await start({ ...colours, model: recipe.model, from: run.run, epochs: 1000, learning_rate: 1e-6 })
  await eventually(async () => expect((await app.call('runs.show', { run: id, points: 1 })).steps).toBeGreaterThan(0))
  await app.call('runs.stop', { run: id })
  const stopped = await ended(id)
  expect(stopped).toMatchObject({ status: 'stopped', before: { metrics: run.after!.metrics } })
  expect((await resultsOf(id)).sentence).toBe('It gets 90% of 20 held-out rows right, as it did before training.')
})
