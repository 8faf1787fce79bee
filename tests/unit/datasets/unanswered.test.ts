/** How the prompts that a teacher is to answer are read, split and stored. */
import { readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs'
import { afterAll, describe, expect, test } from 'vitest'
import type { RowSource } from '../../../src-main/datasets/survey'
import { tokenize, type TokenizeJob } from '../../../src-main/datasets/tokenize'
import { Random } from '../../../src-main/formats/random'
import { TOP_CLASSES, TOP_K } from '../../../src-main/formats/top-tokens'
import { ChatFormat } from '../../../src-main/tokenization/chat-format'
import { Encoder } from '../../../src-main/tokenization/encoder'
import { openExamples, TeacherWriter } from '../../../src-main/tokenization/teacher-file'
import { isUnanswered } from '../../../src-main/tokenization/teacher-work'
import { openVocabulary } from '../../../src-main/tokenization/vocabulary'
import { randomExamples, randomValues } from '../../support/engine'
import { tinyModel } from '../../support/models'
import { jsonLines } from './reading'
import { scratchFiles } from './scratch'

const file = scratchFiles()
const vocabulary = await openVocabulary(await tinyModel())
afterAll(() => vocabulary[Symbol.dispose]())

function examplesIn(path: string) {
  using opened = openExamples(path)
  return Array.from({ length: opened.count }, (_, index) => opened.read(index))
}

let jobs = 0
async function read(data: RowSource, changes: Partial<TokenizeJob> = {}) {
  const [trainOut, evalOut] = [file(`${++jobs}.train`), file(`${jobs}.eval`)]
  const result = await tokenize({
    ...{ encoder: new Encoder(vocabulary), method: 'distill', evalFraction: 0, maxLength: 200, seed: 0, asks: true },
    ...{ data: { ...data, keepsPrompts: true, asTasks: false }, trainOut, evalOut, ...changes },
  })
  const prompts = examplesIn(trainOut).filter(isUnanswered)
  return { ...result, evalOut, prompts: prompts.map(({ tokens }) => [...tokens]) }
}

const user = (content: string) => ({ role: 'user' as const, content })
const tokensOf = (...messages) => new ChatFormat(vocabulary).prompt({ messages })
const lines = (count: number, line: (row: number) => string) =>
  Array.from({ length: count }, (_, row) => `${line(row)}\n`).join('')
const labelled = lines(12, (row) => `My parcel number ${row} is late,${row % 2 ? 'delay' : 'lost'}`)
const extracted = lines(3, (row) => `Fly me to town ${row},"{""place"": ""town ${row}""}"`)

test.each<[string, () => RowSource]>([
  ['a blank cell', () => ({ path: file('blank.csv', 'question,answer\nHi,Hello\nWhy not?, \n') })],
  [
    'a missing key',
    () => ({ path: file('key.jsonl', jsonLines([{ prompt: 'Why not?' }, { prompt: 'a', answer: 'b' }])) }),
  ],
  ['no reply', () => ({ path: file('chat.jsonl', jsonLines([{ messages: [user('Why not?')] }])) })],
  [
    'an empty reply',
    () => ({
      path: file('empty.jsonl', jsonLines([{ messages: [user('Why not?'), { role: 'assistant', content: '' }] }])),
    }),
  ],
  ['a blank label', () => ({ path: file('labels.csv', `text,label\nWhy not?,\n${labelled}`) })],
  [
    'a second file that lacks the column of JSON',
    () => ({ path: file('slots.csv', `text,slots\n${extracted}`), more_data: [file('more.csv', 'text\nWhy not?\n')] }),
  ],
  [
    'a second file that lacks a mapped column',
    () => ({
      path: file('own.csv', 'said,wanted\nHi,Hello\n'),
      more_data: [file('more.jsonl', jsonLines([{ said: 'Why not?' }]))],
      map: { prompt: 'said', answer: 'wanted' },
    }),
  ],
])('a prompt with %s is kept for the teacher', async (_, source) => {
  const { prompts, summary, warnings } = await read(source())
  expect(prompts).toEqual([tokensOf(user('Why not?'))])
  expect(summary.dropped).toBe(0)
  expect(warnings).toContainEqual(
    expect.stringMatching(/^1 prompt of .* has no answer, so the teacher answers it first/),
  )
  expect(warnings.join()).not.toMatch(/not used|environment/)
})

test('a prompt gets the instructions, and one that is empty or too long is left out', async () => {
  const path = file('long.csv', `question,answer,id\nWhy not?,,1\n${'z'.repeat(300)},,2\n,,3\n`)
  const { prompts, summary, trained_prompts } = await read({ path, system: 'Be brief.' })
  expect(prompts).toEqual([tokensOf({ role: 'system', content: 'Be brief.' }, user('Why not?'))])
  expect(summary.rejected.map(({ reason }) => reason)).toEqual([
    expect.stringContaining('no room for a reply'),
    expect.stringContaining('is empty'),
  ])
  expect(trained_prompts).toMatchObject({ system: 'Be brief.', samples: [{ tokens: prompts[0] }] })
})

test('a misspelt column of answers is named', async () => {
  const { warnings } = await read({
    path: file('typo.csv', 'said,wanted\nHi,Hello\n'),
    map: { prompt: 1, answer: 'wnated' },
  })
  expect(warnings.join()).toMatch(/"wanted".*No row has an answer in the column that `map` names/)
})

test('the rows that sft would hold out are held out, and no copy of their prompts is trained on', async () => {
  const answered = `question,answer\n${lines(10, (row) => `Q${row},It is ${row}`)}`
  const [sft, distill] = [
    await read({ path: file('answered.csv', answered) }, { evalFraction: 0.2, method: 'sft' }),
    await read({ path: file('both.csv', answered + lines(15, (row) => `Q${row},`)) }, { evalFraction: 0.2 }),
  ]
  expect(examplesIn(distill.evalOut)).toEqual(examplesIn(sft.evalOut))
  expect(distill.summary).toMatchObject({ train_rows: 21, eval_rows: 2 })
  expect(distill.prompts).toHaveLength(13)
  for (const messages of distill.held_out) expect(distill.prompts).not.toContainEqual(tokensOf(...messages))
  expect(distill.warnings).toContain('Left out 2 unanswered prompts that a held-out row also asks.')
})

test('with no answers at all, prompts are held out, and there is no task to score', async () => {
  const { summary, task } = await read(
    { path: file('bare.csv', `prompt\n${lines(20, (row) => `Q${row}`)}`) },
    { evalFraction: 0.1 },
  )
  expect(summary).toMatchObject({ train_rows: 18, eval_rows: 2 })
  expect(task).toBeUndefined()
})

describe("a teacher's file", () => {
  const random = new Random(0, 'teacher')
  const taught = randomExamples(7, 300).map((example) => {
    const places = example.trained.reduce((sum, flag) => sum + flag, 0)
    const tokens = Int32Array.from(randomValues(random, TOP_K * places, 300), Math.abs)
    return { ...example, teacher: { tokens, logProbabilities: randomValues(random, TOP_CLASSES * places) } }
  })
  /** Finishes the file, and returns how many examples it had kept. */
  function finish(path: string): number {
    using writer = TeacherWriter.open(path, taught.length, 3)
    const kept = writer.length
    writer.append(taught.slice(kept))
    return kept
  }
  const changeByte = (at: number) => (path: string) => {
    const bytes = readFileSync(path)
    writeFileSync(path, bytes.with(at, bytes.at(at)! ^ 2))
  }

  test.each<[string, (path: string) => void, number]>([
    ['cut off', (path) => truncateSync(path, statSync(path).size - 1), 6],
    ['cut in the middle of a window', (path) => truncateSync(path, Math.floor(0.7 * statSync(path).size)), 3],
    ['changed in its first example', changeByte(100), 0],
    ['of another version', changeByte(8), 0],
  ])('that is %s is refused, and is finished from its last whole window', (name, damage, kept) => {
    const path = file(`${name}.teacher`)
    expect([finish(path), finish(path)]).toEqual([0, 7])
    damage(path)
    expect(() => examplesIn(path)).toThrow('cut off, damaged or from a newer Whetstone')
    expect(finish(path)).toBe(kept)
    expect(examplesIn(path)).toEqual(taught)
  })
})
