import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { dirname } from 'node:path'
import fc from 'fast-check'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { chooseHeldOut } from '../../../src-main/datasets/held-out'
import { rowLimit } from '../../../src-main/datasets/sample'
import { tokenize, type TokenizeJob } from '../../../src-main/datasets/tokenize'
import { ChatFormat } from '../../../src-main/tokenization/chat-format'
import { Encoder } from '../../../src-main/tokenization/encoder'
import { TokenFile } from '../../../src-main/tokenization/token-file'
import { openVocabulary } from '../../../src-main/tokenization/vocabulary'
import { tinyModel } from '../../support/models'
import { jsonLines } from './reading'
import { scratchFiles } from './scratch'

const file = scratchFiles()
let vocabulary: Awaited<ReturnType<typeof openVocabulary>>
beforeAll(async () => void (vocabulary = await openVocabulary(await tinyModel())))
afterAll(() => vocabulary[Symbol.dispose]())

let jobs = 0
function jobFor(name: string, content: string, changes: Partial<TokenizeJob> = {}): TokenizeJob {
  const outputs = { trainOut: file(`${++jobs}/train`), evalOut: file(`${jobs}/eval`) }
  const data = { path: file(name, content) }
  return {
    encoder: new Encoder(vocabulary),
    method: 'sft',
    data,
    evalFraction: 0,
    maxLength: 2048,
    seed: 0,
    ...outputs,
    ...changes,
  }
}

function examplesIn(path: string): string[] {
  using tokens = TokenFile.open(path)
  return Array.from({ length: tokens.count }, (_, index) => tokens.read(index).tokens.join())
}

const numbered = (count: number) => Array.from({ length: count }, (_, index) => ({ q: `Q${index}`, a: `A${index}` }))

test('the same rows give the same tokens from CSV, JSON and JSON Lines', async () => {
  const rows = [{ system: null, instruction: 'Code?', input: null, output: '00000' }]
  const all = [
    jobFor('rows.csv', '\ufeffsystem,instruction,input,output\n,Code?,,00000'),
    jobFor('rows.json', JSON.stringify(rows)),
    jobFor('rows.jsonl', jsonLines(rows)),
  ]
  for (const job of all) await tokenize(job)
  const format = new ChatFormat(vocabulary)
  const prompt = format.prompt({ messages: [{ role: 'user', content: 'Code?' }] })
  const expected = [...prompt, ...vocabulary.tokenize('00000', true), format.endOfTurn].join()
  expect(all.map(({ trainOut }) => examplesIn(trainOut))).toEqual([[expected], [expected], [expected]])
})

test('rows that are cut off or left out are counted and explained', async () => {
  const long = 'z'.repeat(100)
  const rows = [{ q: 'a', a: 'b' }, { q: long, a: 'b' }, { q: 'a', a: long }, { q: 'a' }]
  const { summary, warnings } = await tokenize(jobFor('mixed.jsonl', jsonLines(rows), { maxLength: 40 }))
  expect(summary).toMatchObject({
    train_rows: 2,
    eval_rows: 0,
    truncated: 1,
    dropped: 2,
    rejected: [{ row: 2 }, { row: 4 }],
  })
  expect(warnings).toEqual([
    'Left out 2 rows of mixed.jsonl. Row 2: Its prompt alone fills the limit of 40 tokens, which leaves nothing to learn.',
    'Cut off 1 row of mixed.jsonl at 40 tokens, which is `max_length`.',
  ])
})

test('with no row left, it fails and writes nothing', async () => {
  const job = jobFor('long.jsonl', jsonLines(numbered(3)), { maxLength: 8, evalFraction: 0.1 })
  await expect(tokenize(job)).rejects.toMatchObject({
    code: 'no_usable_rows',
    message: expect.stringContaining('None of the 3 rows of long.jsonl can be used. Row 1:'),
    hint: expect.stringContaining('max_length'),
  })
  expect(readdirSync(dirname(job.trainOut))).toEqual([])
})

test('cancelling writes nothing', async () => {
  const job = jobFor('cancelled.jsonl', jsonLines(numbered(3)))
  await expect(tokenize({ ...job, data: { ...job.data, signal: AbortSignal.abort() } })).rejects.toThrow('aborted')
  expect(existsSync(job.trainOut)).toBe(false)
})

describe('held-out rows', () => {
  test('follow the seed, keep their order, and share no row with training', async () => {
    const content = jsonLines([...numbered(20), ...numbered(20)])
    const whole = jobFor('twice.jsonl', content)
    const [first, again, other] = [1, 1, 2].map((seed) => jobFor('twice.jsonl', content, { evalFraction: 0.2, seed }))
    for (const job of [whole, again, other]) await tokenize(job!)
    expect((await tokenize(first!)).summary).toMatchObject({ train_rows: 32, eval_rows: 8 })

    const held = examplesIn(first!.evalOut)
    expect(examplesIn(first!.trainOut)).toEqual(examplesIn(whole.trainOut).filter((row) => !held.includes(row)))
    expect(readFileSync(again!.evalOut)).toEqual(readFileSync(first!.evalOut))
    expect(examplesIn(other!.evalOut)).not.toEqual(held)
    expect(readdirSync(dirname(first!.trainOut)).sort()).toEqual(['eval', 'train'])
  })

  test('are none in a file of three rows, and the person is told', async () => {
    const job = jobFor('three.jsonl', jsonLines(numbered(3)), { evalFraction: 0.1 })
    expect(await tokenize(job)).toMatchObject({
      summary: { train_rows: 3 },
      warnings: [expect.stringMatching('too few')],
    })
    expect(existsSync(job.evalOut)).toBe(false)
  })

  test('may come from a file with other columns, and a leak is reported', async () => {
    const job = jobFor('train.csv', 'x,y\nQ0,A0\nQ9,A9', { evalFraction: 0.5 })
    const map = { prompt: 'x', answer: 'y' }
    const evalData = { path: file('held.jsonl', jsonLines(numbered(3))), map }
    expect(await tokenize({ ...job, data: { ...job.data, map }, evalData })).toMatchObject({
      summary: { train_rows: 2, eval_rows: 3 },
      warnings: [expect.stringContaining('repeats 1 row of held.jsonl')],
    })
  })

  test.each([
    [1, 0.5, 0],
    [2, 0.5, 1],
    [4, 0.1, 0],
    [5, 0.1, 1],
    [100, 0.001, 1],
    [100, 0, 0],
    [150, 0.1, 15],
  ])('of %i rows at a share of %f number %i', (rows, fraction, expected) => {
    expect(chooseHeldOut([...Array(rows).keys()], fraction, 0).size).toBe(expected)
  })

  test('are one whole group when each has more copies than were wanted', () => {
    expect(chooseHeldOut([...Array(7).fill(1), ...Array(3).fill(2)], 0.1, 0)).toEqual(new Set([2]))
  })

  test('always leave rows to train on, whatever the order of the file', () => {
    const rows = fc.array(fc.nat(6), { minLength: 1, maxLength: 30 })
    const property = fc.property(rows, fc.integer({ min: 0, max: 50 }), fc.nat(), (keys, percent, seed) => {
      const held = chooseHeldOut(keys, percent / 100, seed)
      expect(keys.some((key) => !held.has(key))).toBe(true)
      expect(chooseHeldOut(keys.toReversed(), percent / 100, seed)).toEqual(held)
    })
    fc.assert(property, { seed: 3 })
  })
})

describe('a row limit', () => {
  const content = `${jsonLines(numbered(400))}\n{"q": "No answer"}`

  test('takes that many rows from all through the file, by the seed, and still reports every bad row', async () => {
    const whole = jobFor('rows.jsonl', content)
    const samples = [0, 0, 1].map((seed) => jobFor('rows.jsonl', content, { maxRows: 40, seed }))
    await tokenize(whole)
    for (const job of samples) {
      const { summary, warnings } = await tokenize(job)
      expect(summary).toMatchObject({ train_rows: 40, dropped: 1 })
      expect(warnings[0]).toMatch(/a random 40 of the 400 rows/)
    }
    const all = examplesIn(whole.trainOut)
    const [first, again, other] = samples.map((job) => examplesIn(job.trainOut).map((row) => all.indexOf(row)))
    expect(again).toEqual(first)
    expect(other).not.toEqual(first)
    expect(new Set(first!.map((row) => Math.floor(row / 100)))).toEqual(new Set([0, 1, 2, 3]))
  })

  test('above the size of the file changes nothing', async () => {
    const [whole, limited] = [jobFor('rows.jsonl', content), jobFor('rows.jsonl', content, { maxRows: 400 })]
    expect(await tokenize(limited)).toEqual(await tokenize(whole))
  })

  test('is set by itself only for a large file that a shuffled run will not get through', () => {
    const recipe = { max_steps: 1000, batch_size: 8, eval_fraction: 0.2 }
    expect(rowLimit(recipe, 1e9)).toBe(20_000)
    expect(rowLimit({ ...recipe, max_rows: 5 }, 1e9)).toBe(5)
    expect(rowLimit(recipe, 1e7)).toBeUndefined()
    expect(rowLimit({ ...recipe, shuffle: 'none' }, 1e9)).toBeUndefined()
    expect(rowLimit({ ...recipe, max_steps: undefined }, 1e9)).toBeUndefined()
  })
})
