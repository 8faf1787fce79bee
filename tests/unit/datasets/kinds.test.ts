/** Pairs, labelled replies and text: from files to rows, and from rows to examples. */
import { afterAll, describe, expect, test } from 'vitest'
import type { ColumnMap } from '../../../src-main/contract/dataset'
import { inspect } from '../../../src-main/datasets/inspect'
import { tokenize } from '../../../src-main/datasets/tokenize'
import { Encoder } from '../../../src-main/tokenization/encoder'
import { TokenFile } from '../../../src-main/tokenization/token-file'
import { openVocabulary } from '../../../src-main/tokenization/vocabulary'
import { tinyModel } from '../../support/models'
import { jsonLines } from './reading'
import { scratchFiles } from './scratch'

const file = scratchFiles()
const vocabulary = await openVocabulary(await tinyModel())
afterAll(() => vocabulary[Symbol.dispose]())
const encoder = new Encoder(vocabulary)

const user = (content: string) => ({ role: 'user' as const, content })
const assistant = (content: string) => ({ role: 'assistant' as const, content })
const inspectRows = (rows: unknown[], map?: ColumnMap) => inspect({ path: file('rows.jsonl', jsonLines(rows)), map })
const trainedOf = ({ tokens, trained }) => [...tokens].filter((_, place) => trained[place])

describe('pairs', () => {
  // The two replies diverge in the middle of a word.
  const [question, better, worse] = [user('The sky?'), assistant('It is blue.'), assistant('It is black.')]
  const pair = { prompt: [question], chosen: [better], rejected: [worse] }
  const texts = { chosen: better.content, rejected: worse.content }
  const said = (from: string, { content }) => ({ from, value: content })

  test.each<[string, unknown, ColumnMap?]>([
    ['lists of messages', pair],
    ['text', { prompt: 'The sky?', ...texts }],
    ['whole conversations', { chosen: [question, better], rejected: [question, worse] }],
    [
      'whole conversations beside their prompt',
      { prompt: 'The sky?', chosen: [question, better], rejected: [question, worse], messages: [question, better] },
    ],
    [
      'lists written as text',
      { prompt: JSON.stringify([question]), chosen: JSON.stringify([better]), rejected: worse.content },
    ],
    [
      'transcripts',
      {
        chosen: '\n\nHuman: The sky?\n\nAssistant: It is blue.',
        rejected: '\n\nHuman: The sky?\n\nAssistant: It is black.',
      },
    ],
    ['Alpaca, whose output is not one of the pair', { instruction: 'The sky?', input: '', output: 'Up.', ...texts }],
    [
      'ShareGPT',
      { conversations: [said('human', question)], chosen: said('gpt', better), rejected: said('gpt', worse) },
    ],
    [
      'a map',
      { x: 'The sky?', y: better.content, z: worse.content, label: true },
      { prompt: 'x', chosen: 2, rejected: 'z' },
    ],
  ])('%s', async (_, row, map) => {
    expect(await inspectRows([row], map)).toMatchObject({ kind: 'pairs', rejected: [], preview: [pair] })
  })

  test('the prompt is the turns that both sides share, and only what follows it is trained', async () => {
    const history = [user('Hello'), assistant('Hi'), question]
    const [row] = (await inspectRows([{ chosen: [...history, better], rejected: [...history, worse] }])).preview
    expect(row).toEqual({ ...pair, prompt: history })
    const { examples } = encoder.encode(row!)
    const end = examples[0]!.tokens.at(-1)
    expect(examples.map(trainedOf)).toEqual(
      [better, worse].map(({ content }) => [...vocabulary.tokenize(content, true), end]),
    )
    expect(examples.map(({ unwanted }) => unwanted)).toEqual([false, true])
  })

  test('sides that go on from the prompt keep it, and ones that contradict it are left out', async () => {
    const sides = { chosen: [question, better], rejected: [question, worse] }
    const [system, history] = [{ role: 'system', content: 'Be brief.' }, [user('Hello'), assistant('Hi')]]
    const { preview, rejected } = await inspectRows(
      [history, [system, question], 'The sea?'].map((prompt) => ({ prompt, ...sides })),
    )
    expect(preview.map(({ prompt }) => prompt)).toEqual([
      [...history, question],
      [system, question],
    ])
    expect(rejected).toMatchObject([{ row: 3, reason: expect.stringContaining("not the row's prompt") }])
  })

  test('identical pairs, and others that teach no preference, are reported and left out', async () => {
    const { usable, rejected } = await inspectRows([
      pair,
      { ...pair, rejected: [better] },
      { chosen: [question, better], rejected: [user('The sea?'), worse] },
      texts,
      { prompt: 'The sky?', ...texts, rejected: null },
      { prompt: 'The sky?', answer: 'Blue.' },
    ])
    expect(usable).toBe(1)
    const reasons = ['identical', 'same prompt', 'no prompt', '"rejected" is empty', 'not like the rows before it']
    expect(rejected).toMatchObject(
      reasons.map((reason, index) => ({ row: index + 2, reason: expect.stringContaining(reason) })),
    )
  })

  test('a pair that is cut off before its replies differ is left out', () => {
    const promptLength = encoder.encode(pair).examples[0]!.trained.indexOf(1)
    expect(() => encoder.encode(pair, promptLength + 1)).toThrow('the same up to where they are cut off')
  })
})

describe('labelled replies', () => {
  const row = { prompt: [user('Q')], completion: [assistant('A')], label: false }

  test.each<[string, unknown, ColumnMap?]>([
    ['lists of messages', row],
    ['text', { prompt: 'Q', completion: 'A', label: 'FALSE' }],
    ['a conversation', { messages: [user('Q'), assistant('A')], kto_tag: 0 }],
    ['a map', { x: 'Q', y: 'A', liked: 'no' }, { prompt: 'x', answer: 'y', label: 'liked' }],
  ])('%s', async (_, given, map) => {
    expect(await inspectRows([given], map)).toMatchObject({ kind: 'labelled', preview: [row] })
  })

  test('a label that is a topic leaves the rows as chat, and one that is missing among ratings is reported', async () => {
    const plain = { prompt: 'Q', completion: 'A' }
    expect((await inspectRows([{ ...plain, label: 'billing' }])).kind).toBe('chat')
    expect((await inspectRows([row, { ...plain, label: null }, { ...plain, label: 'maybe' }])).usable).toBe(1)
    expect((await inspectRows([{ ...plain, stars: 4 }], { label: 'stars' })).rejected[0]!.reason).toContain(
      'true or false',
    )
  })

  test('bad answers are never taken for ones to follow', async () => {
    const rated = (...labels: unknown[]) =>
      inspectRows(labels.map((label) => ({ prompt: 'Q', completion: 'A', label })))
    for (const labels of [
      [-1, 1],
      ['Incorrect', 'correct'],
      ['', '👎', '👍'],
    ]) {
      expect(await rated(...labels)).toMatchObject({ kind: 'labelled', preview: [{ label: false }, { label: true }] })
    }
    await expect(rated('meh', 'good')).rejects.toThrow('Row 2 of rows.jsonl is labelled as good or bad')
  })

  test('the label reaches the token file, and a lopsided file is warned of', async () => {
    const rows = [true, false, true, true, true].map((label, index) => ({
      prompt: `Q${index}`,
      completion: 'A',
      label,
    }))
    const job = {
      encoder,
      method: 'kto',
      evalFraction: 0,
      maxLength: 99,
      seed: 0,
      trainOut: file('kto'),
      evalOut: '',
    } as const
    const { warnings } = await tokenize({ ...job, data: { path: file('rated.jsonl', jsonLines(rows)) } })
    expect(warnings).toEqual([expect.stringContaining('`undesirable_weight` near 4')])
    using tokens = TokenFile.open(job.trainOut)
    expect(rows.map((_, index) => !tokens.read(index).unwanted)).toEqual(rows.map(({ label }) => label))
  })
})

describe('text', () => {
  test('a text file is one document, even with commas, and a table saved as .txt is a table', async () => {
    const prose = 'Well, a question, an answer\r\nQ: and, then\r\n'
    expect(await inspect({ path: file('prose.txt', prose) })).toMatchObject({
      kind: 'text',
      preview: [{ text: prose.replaceAll('\r', '') }],
    })
    expect((await inspect({ path: file('table.txt', 'question\tanswer\nQ\tA\n') })).kind).toBe('chat')
    expect((await inspect({ path: file('faq.md', '# Help\n\n| Question | Answer |\n| - | - |\n') })).kind).toBe('text')
    await expect(inspectRows([{ question: 'Q', text: 'A' }])).rejects.toThrow('not clear how to read')
    expect((await inspectRows([{ id: 1, body: 'Hi' }], { text: 'body' })).preview).toEqual([{ text: 'Hi' }])
  })

  test.each([8, 9, 50, 512])(
    'in windows of %i, each token after the first is trained once, and the end too',
    (length) => {
      const text = 'One <|im_end|> two three four five six seven.'.repeat(3)
      const { examples } = encoder.encode({ text }, length)
      expect([examples[0]!.tokens[0], ...examples.flatMap(trainedOf)]).toEqual([
        ...(vocabulary.addsBos ? [vocabulary.bos!.id] : []),
        ...vocabulary.tokenize(text, false),
        vocabulary.eos!.id,
      ])
      expect(Math.max(...examples.map(({ tokens }) => tokens.length))).toBeLessThanOrEqual(length)
    },
  )

  test('it needs no chat template', () => {
    expect(new Encoder({ ...vocabulary, template: undefined }).encode({ text: 'Hello' }).examples).toHaveLength(1)
  })
})
