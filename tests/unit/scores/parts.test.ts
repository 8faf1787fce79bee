import { appendFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import type { Message } from '../../../src-main/contract/dataset'
import { keepsBest, parseRecipe, unusedKeyWarnings } from '../../../src-main/contract/recipe-rules'
import type { Run } from '../../../src-main/contract/run'
import { baselineNotes, percent, sentenceOf } from '../../../src-main/contract/score-text'
import type { TaskExample, TaskSpec } from '../../../src-main/contract/task'
import type { Interval } from '../../../src-main/contract/task-metrics'
import { measure } from '../../../src-main/metrics/task/score'
import { encodingCost, planScoring, type Workload } from '../../../src-main/services/scores/budget'
import { checkMetricsFit, metricsFor } from '../../../src-main/services/scores/chosen-metrics'
import { goodPromptFor, withGoodPrompt } from '../../../src-main/services/scores/good-prompt'
import { buildResults } from '../../../src-main/services/scores/results'
import { buildList } from '../../../src-main/services/scores/resumable'
import { narrowResults } from '../../../src-main/services/scores/show-results'
import { temporaryFolder } from '../../support/app'

const recipeWith = (fields: object = {}) => parseRecipe({ model: 'model', data: 'rows.csv', ...fields })
const said = (role: Message['role'], content: string): Message => ({ role, content })
const example = (prompt: string, answer: string, row = 1): TaskExample => ({
  messages: [said('user', prompt)],
  answer: said('assistant', answer),
  place: { row },
})
const taskWith = (fields: Partial<TaskSpec>): TaskSpec => ({
  ...{ version: 1, kind: 'text', max_tokens: 64, commonest: said('assistant', ''), shots: [] },
  ...fields,
})

describe('the recipe', () => {
  test.each([
    [{ metrics: ['rougel'] }, 'no metric "rougel"'],
    [{ best_metric: 'f1' }, 'no metric "f1"'],
    [{ metrics: 'judge' }, 'no model to ask'],
    [{ metrics: ['/a/exact.js'] }, 'name of another metric'],
    [{ metrics: ['/a/mine.js', '/b/mine.ts'] }, 'name of another metric'],
  ])('%j is refused', (fields, message) => expect(() => recipeWith(fields)).toThrow(message))

  test('best_metric is measured too, and keeps the best checkpoint', () => {
    const chosen = (fields: object) => metricsFor(recipeWith(fields), { kind: 'labels' })
    expect(chosen({ best_metric: 'chrf' })).toEqual(['accuracy', 'macro_f1', 'chrf'])
    expect(chosen({ best_metric: 'mine', metrics: ['/a/mine.js'] })).toEqual(['/a/mine.js'])
    expect(chosen({ best_metric: 'loss', metrics: [] })).toEqual([])
    expect(keepsBest(recipeWith({ best_metric: 'chrf' }))).toBe(true)
    expect(keepsBest(recipeWith({ best_metric: 'chrf', method: 'dpo' }))).toBe(false)
  })

  test('a key about scoring that has no effect is named', () => {
    const warned = (fields: object) => unusedKeyWarnings(recipeWith(fields)).map((warning) => warning.split(' ')[0])
    expect(warned({ judge: 'model', metrics: [], score_rows: 5 })).toEqual(['`judge`', '`score_rows`'])
    expect(warned({ method: 'dpo', metrics: ['exact'] })).toEqual(['`metrics`'])
    expect(warned({ method: 'dpo', metrics: [] })).toEqual([])
    expect(warned({ judge: 'model', metrics: ['judge'] })).toEqual([])
  })
})

describe('the budget', () => {
  function workload(task: Workload['task'], [train, heldOut]: number[], [prompt, answer]: number[], fields = {}) {
    const sizes = { shared: 24, prompt: prompt!, answer: answer! }
    const recipe = recipeWith({ epochs: 2, batch_size: 8, ...fields })
    return {
      recipe,
      task,
      train: { ...sizes, rows: train! },
      heldOut: { ...sizes, rows: heldOut! },
      goodPrompt: { size: 3000 },
    }
  }
  const essays = (fields = {}) => workload({ kind: 'text', max_tokens: 512 }, [2000, 200], [40, 200], fields)

  test('it covers all of a few hundred short rows', () => {
    expect(planScoring(workload({ kind: 'labels', max_tokens: 16 }, [2310, 770], [20, 8])).rows).toBe(770)
    expect(planScoring(workload({ kind: 'json', max_tokens: 110 }, [1400, 280], [18, 36], { epochs: 5 })).rows).toBe(
      280,
    )
  })

  test('long replies and short runs get a sample, which takes under a quarter of the whole', () => {
    const [short, stopped] = [planScoring(essays({ max_steps: 100 })), planScoring(essays(), 100)]
    expect(short).toEqual(stopped)
    expect(short.rows).toBeLessThan(200)
    expect(short.costShare / (1 + short.costShare)).toSatisfy((share: number) => share > 0.2 && share < 0.25)
    expect(planScoring(essays({ max_steps: 1 })).rows).toBe(8)
    expect(planScoring(essays({ max_steps: 1, score_rows: 150 })).rows).toBe(150)
  })

  test("a run's pictures count towards its length, and each is encoded once", () => {
    const header = { image_size: 512, patch_size: 16, embedding_length: 768, block_count: 12 }
    const settings = Object.fromEntries(
      Object.entries({ ...header, 'projector.scale_factor': 4 }).map(([key, value]) => [`clip.vision.${key}`, value]),
    )
    const vision = { path: '', sha256: '', bytes: 0, type: 'idefics3', settings, image_size: 512 }
    const pictures = [{ sha256: 'a'.repeat(64), path: '', width: 100, height: 100 }]
    const row = { messages: [{ ...said('user', 'What?'), pictures }] }
    // SmolVLM sees this tile twice. Its one encoding is 0.17 TFLOP, and a token of its training 0.54 GFLOP.
    const encoding = encodingCost([row], { parameters: 135e6 }, vision)
    expect(Math.round(encoding)).toBe(322)
    expect(encodingCost([row, row], { parameters: 135e6 }, vision)).toBe(encoding / 2)
    const short = essays({ max_steps: 100 })
    expect(planScoring({ ...short, encoding }).rows).toBeGreaterThan(planScoring(short).rows)
  })

  test('best_metric scores the same rows however early the run ends, and its evaluations are counted', () => {
    const [plain, ranked] = [
      planScoring(essays({ max_steps: 100 })),
      planScoring(essays({ max_steps: 100, best_metric: 'chrf' }), 10),
    ]
    expect(ranked.rows).toBe(plain.rows)
    expect(ranked.costShare).toBeGreaterThan(plain.costShare)
  })
})

test("a good prompt keeps the row's instructions, and leaves out a solved row that is too long", () => {
  const labels = ['yes', 'no'].map((label) => ({ label, rows: 1 }))
  const good = goodPromptFor(
    taskWith({ labels, shots: [example('long '.repeat(200), 'no'), example('Up?', 'yes')] }),
    512,
  )
  expect(withGoodPrompt({ messages: [said('system', 'Be brief.'), said('user', 'Down?')] }, good).messages).toEqual([
    said('system', 'Be brief.\n\nReply with exactly one of these labels:\nyes\nno'),
    ...[said('user', 'Up?'), said('assistant', 'yes'), said('user', 'Down?')],
  ])
})

test('exact match warns of answers whose sign or decimal point it would ignore', () => {
  const warnings = (answers: string[], metrics = ['exact', 'token_f1']) =>
    checkMetricsFit(
      [],
      { task: taskWith({ kind: 'short' }), examples: answers.map((answer) => example('?', answer)), metrics },
      'bad_recipe',
    )
  expect(warnings(['-5 °C', '3.5 kg', '7 m'])).toEqual([expect.stringContaining('2 of the 3 scored answers')])
  expect(warnings(['-5 °C'], ['number', 'exact'])).toEqual([])
  expect(warnings(['COVID-19', '1914-1918', 'In 1066.'])).toEqual([])
})

describe('the words', () => {
  const scores = (name: string, value: number) => ({ metrics: { [name]: value }, intervals: {} })
  const sentence = (headline: string, after: number, before: number) =>
    sentenceOf({ headline, rows: 1231, after: scores(headline, after), before: scores(headline, before) })

  test('the sentence suits the metric and the direction', () => {
    expect(sentence('accuracy', 0.857, 0.03)).toBe('It gets 86% of 1,231 held-out rows right, up from 3%.')
    expect(sentence('rouge_l', 0.3, 0.412)).toBe('It scores 0.30 for ROUGE-L on 1,231 held-out rows, down from 0.41.')
    expect([0, 0.0004, 0.9996, 1].map(percent)).toEqual(['0%', '0.1%', '99.9%', '100%'])
  })

  test.each<[number, Interval, RegExp]>([
    [0.1, [0.02, 0.2], /^$/],
    [0.02, [-0.02, 0.06], /^Its lead over the untuned model with a good prompt \(80%\) is small enough to be chance/],
    [0, [0, 0], /^The untuned model with a good prompt \(80%\) does as well/],
    [-0.1, [-0.2, -0.02], /does better/],
  ])('a gain of %d in %j over a good prompt', (value, interval, note) => {
    const prompted = { name: 'prompted' as const, ...scores('accuracy', 0.8), gain: { accuracy: { value, interval } } }
    expect(baselineNotes('accuracy', [prompted]).join()).toMatch(note)
  })
})

test('wrong JSON rows come most confident first, and are found by field past the first 500', () => {
  const examples = Array.from({ length: 600 }, (_, row) => example('Go', `{"to": "Oslo", "n": ${row}}`, row))
  const replies = examples.map((_, row) => (row === 0 ? '{"to": "Rome", "n": 0, "x": 1}' : '{"to": "Oslo"}'))
  const rows = examples.map(({ answer }, row) => ({ answer, reply: said('assistant', replies[row]!) }))
  const outcomes = rows.map(({ reply }, row) => ({ reply, ended: true, confidence: row / 600 }))
  const run = { recipe: recipeWith(), data: { eval_rows: 700 } } as Run
  const test = { task: taskWith({ kind: 'json' }), examples, metrics: ['json_exact'] }
  const results = buildResults(run, 1, test, { rows, outcomes, measurements: measure(['json_exact'], rows) }, [])

  expect(results.notes).toEqual([expect.stringContaining('600 of the 700')])
  const all = narrowResults(results, {})
  expect([all.wrong.length, all.wrong_rows, all.wrong[0]!.place.row]).toEqual([500, 600, 599])
  const fields = [
    { field: 'to', answer: '"Oslo"', reply: '"Rome"' },
    { field: 'x', reply: '1' },
  ]
  for (const filter of [{ label: 'x' }, { confusion: results.confusions[0]! }])
    expect(narrowResults(results, filter).wrong).toMatchObject([{ place: { row: 0 }, fields }])
})

test('a list goes on after its last whole line', async () => {
  using folder = temporaryFolder()
  const [path, made] = [join(folder.path, 'kept', 'list.jsonl'), [] as number[]]
  const build = (length: number) =>
    buildList({
      ...{ path, schema: z.number(), length, onProgress: () => {} },
      async *make(first) {
        for (let index = first; index < length; index++) yield 100 * made.push(index)
      },
    })
  await build(2)
  // A kill cut this line short, and what is left of it is a valid number.
  appendFileSync(path, '30')
  expect(await build(4)).toEqual([100, 200, 300, 400])
  expect(await build(3)).toEqual([100, 200, 300])
  expect(made).toEqual([0, 1, 2, 3])
})
