/** The layouts in which people have pictures. Each picture of these tests is known by its width. */
import { readFileSync, rmSync } from 'node:fs'
import { parquetWriteBuffer } from 'hyparquet-writer'
import sharp from 'sharp'
import { describe, expect, test } from 'vitest'
import { type DataRow, type Message, picturesOfRow } from '../../../src-main/contract/dataset'
import { partsOf, PICTURE_QUESTION } from '../../../src-main/contract/picture'
import { saveCorrected } from '../../../src-main/datasets/correction/copy'
import { convert, inspect } from '../../../src-main/datasets/inspect'
import { addPredictions } from '../../../src-main/datasets/predicting/add-predictions'
import { listPrompts } from '../../../src-main/datasets/predicting/list-prompts'
import { readRows } from '../../../src-main/datasets/rows'
import type { RowSource } from '../../../src-main/datasets/survey'
import { TaskTally } from '../../../src-main/datasets/task/tally'
import { readTasks } from '../../../src-main/datasets/tasks'
import { openTestApp } from '../../support/app'
import { tinyModel } from '../../support/models'
import { tinyVision } from '../../support/vision'
import { jsonLines } from './reading'
import { scratchFiles } from './scratch'

const file = scratchFiles()

const drawn = (width: number) => sharp({ create: { width, height: 4, channels: 3, background: 'red' } }).png()
const bytes = await Promise.all(Array.from({ length: 21 }, (_, width) => drawn(width || 1).toBuffer()))
const dataUrl = (width: number) => `data:image/png;base64,${bytes[width]!.toString('base64')}`

let folders = 0
/** Writes a folder. A number stands for the picture of that width, and a list for JSON Lines. */
function folder(files: Record<string, number | string | Uint8Array | object[]>): string {
  const name = `data-${++folders}`
  for (const [path, given] of Object.entries(files))
    file(`${name}/${path}`, typeof given === 'number' ? bytes[given] : Array.isArray(given) ? jsonLines(given) : given)
  return file(name)
}

const textOf = (message: Message) =>
  partsOf(message)
    .map((part) => (typeof part === 'string' ? part : `[${part.width}]`))
    .join('')

function lineOf(row: DataRow): string {
  if ('text' in row) return row.text
  if ('task' in row) return [...row.task.prompt.map(textOf), `answer ${row.task.answer}`].join(' | ')
  return Object.values(row)
    .flatMap((value) => (Array.isArray(value) ? value.map(textOf) : String(value)))
    .join(' | ')
}

/** Each row as one line, or the reason that it is rejected. */
async function read(path: string, reading: Partial<RowSource> = {}): Promise<string[]> {
  const lines = []
  for await (const { value } of readRows({ path, ...reading }))
    lines.push(value instanceof Error ? value.message : lineOf(value))
  return lines
}

const asked = (width: number, answer: string) => `[${width}]${PICTURE_QUESTION} | ${answer}`
const says = (text: string) => expect.stringContaining(text)
const user = (content: unknown) => ({ role: 'user', content })
const reply = (content: string) => ({ role: 'assistant', content })
const text = (text: string) => ({ type: 'text', text })

describe('folders by class', () => {
  test('are labels, and what is not a picture of a class is named', async () => {
    const path = folder({
      ...{ '0/a.JPG': 1, '0/b': 2, '1/a.JPG': 3, '1/b.png': 4, '1/c.heic': '\0\0\0\x18ftypheic', 'cover.png': 5 },
      ...{ '.DS_Store': 'x', '0/Thumbs.db': 'x', '0/._a.JPG': 'x', 'README.md': 'Signs', 'classes.txt': '0\n1' },
    })
    expect(await read(path)).toEqual([
      ...[asked(1, '0'), asked(2, '0'), asked(3, '1'), asked(4, '1')],
      ...[says('"1/c.heic" is a HEIC picture'), says("cover.png is in no class's folder")],
    ])
    const { task, pictures, notes } = await inspect({ path })
    expect([task!.kind, pictures]).toEqual(['labels', 4])
    expect(notes).toContainEqual(says('not read: classes.txt, README.md.'))
    expect(await read(path, { system: 'Count' })).toContain('Count | [1] | 0')
    expect(await read(path, { asTasks: true })).toContain(asked(1, 'answer 0'))
  })

  test.each<[string[], string[]]>([
    [
      ['train/cat', 'train/dog', 'val/cat', 'test'],
      ['cat', 'dog'],
    ],
    [
      ['cat/train', 'dog/train', 'cat/test'],
      ['cat', 'dog'],
    ],
    [
      ['all/seg_train/seg_train/cat', 'all/seg_train/seg_train/dog', 'all/seg_test/cat'],
      ['cat', 'dog'],
    ],
    [
      ['bus', 'test tube', 'train'],
      ['bus', 'test tube', 'train'],
    ],
    [
      ['_other', 'cat/2019', 'cat/2020'],
      ['_other', 'cat', 'cat'],
    ],
    [['cat'], ['cat']],
  ])('%j gives %j', async (names, labels) => {
    const path = folder(Object.fromEntries(names.map((name, at) => [`${name}/a.png`, at + 1])))
    expect(await read(path)).toEqual(labels.map((label, at) => asked(at + 1, label)))
  })

  const sorted = { 'cat/a.png': 1, 'dog/b.png': 2 }
  test.each([
    ['README.md', 'Pets'],
    ['about.md', '# Pets'],
    ['notes.txt', 'Taken in May'],
    ['labels.csv', 'id,label\n0,cat\n1,dog'],
    ['class_names.json', '["cat", "dog"]'],
  ])('are read in place of %s, which is named', async (name, content) => {
    const path = folder({ ...sorted, [name]: content })
    expect(await read(path)).toEqual([asked(1, 'cat'), asked(2, 'dog')])
    expect((await inspect({ path })).notes).toEqual([says(`are not read: ${name}.`)])
  })

  test.each([
    ['labels.csv', 'file,label\ncat/a.png,tabby\ndog/b.png,pug', asked(1, 'tabby')],
    ['labels.csv', 'id,label\na,tabby\nb,pug', asked(1, 'tabby')],
    ['rows.csv', 'prompt,answer\nWho?,Bo', 'Who? | Bo'],
    ['guide.md', '![A cat](cat/a.png)', '![A cat](cat/a.png)'],
  ])('give way to %s with %j', async (name, content, line) => {
    expect((await read(folder({ ...sorted, [name]: content })))[0]).toBe(line)
  })

  test("are asked a run's own question, which replaces no row's prompt", async () => {
    const pictureQuestion = 'Name \ufffc now'
    expect(await read(folder({ 'cat/a.png': 1 }), { pictureQuestion })).toEqual(['Name [1] now | cat'])
    const sheet = folder({ 'a.png': 1, 'metadata.csv': `file_name,prompt,answer\na.png,${PICTURE_QUESTION},cat` })
    expect(await read(sheet, { pictureQuestion })).toEqual([asked(1, 'cat')])
  })

  test('are needed, and documents with illustrations stay documents', async () => {
    await expect(read(folder({ 'a.png': 1 }))).rejects.toMatchObject({ hint: says('one subfolder for each class') })
    const pictures = Object.fromEntries([...'abcdefgh'].map((name) => [`img/${name}/1.png`, 1]))
    expect(await read(folder({ 'guide.md': '# Guide', ...pictures }))).toEqual(['# Guide'])
    const scans = Object.fromEntries([...'abcdefgh'].map((name) => [`${name}.png`, 1]))
    expect((await read(folder({ 'book.txt': 'It rained. '.repeat(2000), ...scans })))[0]).toContain('It rained.')
  })
})

describe('a sheet', () => {
  test.each<[string, string, Partial<RowSource>?]>([
    ['file_name,text\na.png,A cat', asked(1, 'A cat')],
    ['file_name,total\nsub\\B.PNG,7', asked(2, '7')],
    ['id,breed\na,pug', asked(1, 'pug')],
    ['a.png,pug', asked(1, 'pug')],
    ['photo,question,label\nC:\\Users\\me\\sub\\b.png,Is it?,1', '[2]Is it? | 1'],
    ['image,text,label\nc.png,So funny,0', '[3]So funny | 0'],
    ['image_1,image_2,prompt,answer\na.png,c.png,Same?,No', '[1][3]Same? | No'],
    ['images,prompt,answer\na.png; c.png,Is <image> like <image>?,No', 'Is [1] like [3]? | No'],
    ['source,Ask,Said\na.png,Who?,Bo', '[1]Who? | Bo', { map: { image: 'source', prompt: 2, answer: 3 } }],
    ['source,prompt,answer\na.png,Who?,Bo', 'Who? | Bo'],
    ['image,prompt,answer\na.png,Who?,Bo', 'Who? | Bo', { ignore: ['image'] }],
    ['image,prompt,answer\na.png,Who?,Bo', 'Who? | Bo', { textOnly: true }],
    ['filename,prompt,answer\nnotes.pdf,Who?,Bo', 'Who? | Bo'],
    ['image,chosen,rejected\na.png,Red,Blue', `${asked(1, 'Red')} | Blue`],
    ['image,prompt,answer,label\na.png,Colour?,Blue,false', '[1]Colour? | Blue | false'],
    ['image,prompt\na.png,Describe it', '[1]Describe it | answer undefined'],
  ])('%j gives %j', async (sheet, line, reading) => {
    const path = folder({ 'rows.csv': sheet, 'a.png': 1, 'sub/b.png': 2, 'images/c.png': 3, 'notes.pdf': '%PDF-' })
    expect(await read(path, reading)).toEqual([line])
  })

  test('reports a picture that is missing or ambiguous, and may have rows with none', async () => {
    const sheet = 'image,prompt,answer\na.png,Q,A\n,Q,A\nb.png,Q,A\nc.png,Q,A'
    expect(await read(folder({ 'rows.csv': sheet, 'x/a.png': 1, 'x/b.png': 2, 'y/b.png': 3 }))).toEqual([
      ...['[1]Q | A', 'Q | A'],
      ...[says('"b.png" could be'), says('"c.png" is missing')],
    ])
    expect(await read(folder({ 'rows.csv': 'file_name,label\na.png,cat' }))).toEqual([says('"a.png" is missing')])
  })

  test('takes nothing from the folder of another split', async () => {
    const files = { 'train.csv': 'image,label\n1.png,a\n2.png,b', 'train/1.png': 1, 'test/1.png': 2, 'test/2.png': 3 }
    expect(await read(folder(files))).toEqual([asked(1, 'a'), says('is missing')])
  })

  test('asks which column is the answer, and each answer keeps the pictures', async () => {
    const path = folder({ 'rows.csv': 'scan,shop,total\na.png,Aldi,7', 'a.png': 1 })
    const { questions } = await inspect({ path, map: { image: 'scan' } })
    const { reading } = questions[0]!.answers[1]!
    expect(await read(path, reading)).toEqual([asked(1, '7')])
    expect((await inspect({ path, ...reading })).questions).toEqual([])
    await expect(read(path, { map: { image: 'scna' } })).rejects.toThrow('There is no column "scna"')
  })

  test("in Parquet has bytes, and the hub's names for its classes", async () => {
    const features = { image: { _type: 'Image' }, label: { _type: 'ClassLabel', names: ['cat', 'dog'] } }
    const table = parquetWriteBuffer({
      columnData: [
        { name: 'image', data: [1, 2].map((width) => ({ bytes: bytes[width], path: 'gone.png' })) },
        { name: 'label', data: [1, 0] },
      ],
      schema: [
        { name: 'root', num_children: 2 },
        { name: 'image', num_children: 2, repetition_type: 'OPTIONAL' },
        { name: 'bytes', type: 'BYTE_ARRAY', repetition_type: 'OPTIONAL' },
        { name: 'path', type: 'BYTE_ARRAY', converted_type: 'UTF8', repetition_type: 'OPTIONAL' },
        { name: 'label', type: 'INT32', repetition_type: 'OPTIONAL' },
      ],
      kvMetadata: [{ key: 'huggingface', value: JSON.stringify({ info: { features } }) }],
    })
    expect(await read(folder({ 'rows.parquet': new Uint8Array(table) }))).toEqual([asked(1, 'dog'), asked(2, 'cat')])
  })
})

describe('messages', () => {
  const turns = (...said: string[]) => said.map((value, at) => ({ from: at % 2 ? 'gpt' : 'human', value }))
  const parts = [text('Is'), { type: 'image_url', image_url: { url: dataUrl(3) } }, { type: 'image', image: 'a.png' }]
  const slot = [user([{ type: 'image', text: null }, text('Who?')])]
  const layouts: [object, string][] = [
    [{ messages: [user(parts), reply('No')] }, 'Is[3][1] | No'],
    [{ image: 'a.png', conversations: turns('<image>\nWho?', 'An <image> tag') }, '[1]Who? | An <image> tag'],
    [{ images: ['a.png', 'b.png'], conversations: turns('<image>', 'A', 'And\n<image>', 'B') }, '[1] | A | And[2] | B'],
    [{ messages: [{ ...user('Who?'), images: [bytes[2]!.toString('base64')] }, reply('Bo')] }, '[2]Who? | Bo'],
    [{ images: ['b.png'], prompt: slot, chosen: [reply('Bo')], rejected: [reply('Al')] }, '[2]Who? | Bo | Al'],
    [{ images: ['b.png'], prompt: slot, completion: [reply('Bo')], label: true }, '[2]Who? | Bo | true'],
    [{ images: ['b.png'], prompt: slot, answer: 'Bo' }, '[2]Who? | answer Bo'],
  ]
  test.each(layouts)('%j gives %j, and so does its conversion', async (row, line) => {
    const path = folder({ 'rows.jsonl': [row], 'a.png': 1, 'b.png': 2 })
    expect(await read(path)).toEqual([line])
    await convert({ path }, file('converted.jsonl'))
    expect(await read(file('converted.jsonl'))).toEqual([line])
  })

  test('must mark as many places as they have pictures', async () => {
    const rows = [
      { image: 'a.png', conversations: turns('<image><image>', 'A') },
      { conversations: turns('<image>', 'A') },
      { conversations: turns('Hello', 'Hi') },
      { messages: [user('Draw'), { role: 'assistant', content: parts }] },
    ]
    expect(await read(folder({ 'rows.jsonl': rows, 'a.png': 1 }))).toEqual([
      ...[says('marks 2 places'), says('has no pictures'), 'Hello | Hi', says('only a user or a tool')],
    ])
  })

  test('keep a picture that first comes after the survey', async () => {
    const rows = [...Array(1000).fill({ prompt: 'Q', answer: 'A' }), { image: 'a.png', prompt: 'Q', answer: 'A' }]
    expect((await read(folder({ 'rows.jsonl': rows, 'a.png': 1 }))).at(-1)).toBe('[1]Q | A')
  })
})

describe('a picture counts by its content', () => {
  test('in duplicates and in conflicts of labels', async () => {
    const path = folder({ 'cat/a.png': 1, 'cat/b.png': 2, 'cat/copy.png': 1, 'dog/a.png': 3, 'dog/b.png': 2 })
    const { duplicates, task } = await inspect({ path })
    expect(duplicates).toBe(1)
    expect(task!.warnings).toContainEqual(says('1 picture has more than one label: "dog/b.png"'))
  })

  test('in the split, whatever is asked about it', async () => {
    const rows = Array.from({ length: 40 }, (_, at) => ({ image: `${at}.png`, prompt: `Q${at}`, answer: `A${at}` }))
    const path = folder({
      'rows.jsonl': rows,
      ...Object.fromEntries(rows.map(({ image }, at) => [image, (at % 20) + 1])),
    })
    const tally = new TaskTally(undefined)
    for await (const { value } of readRows({ path })) tally.groups.add(value as DataRow)
    const chosen = [...tally.chooseRows([...rows.keys()], 0.3, 0)]
    expect([chosen.length, new Set(chosen.map((row) => row % 20)).size]).toEqual([12, 6])

    const { tasks } = await readTasks({ path }, undefined, { eval_fraction: 0.3, seed: 0 })
    const held = tasks.filter(({ held_out }) => held_out).flatMap(picturesOfRow)
    expect([held.length, new Set(held.map(({ width }) => width)).size]).toEqual([12, 6])
  })
})

test('predictions are made for a folder, and for a sheet only if the run was trained on pictures', async () => {
  async function predict(data: string, trained: object, ignore?: string[]) {
    const request = { data, trained, ignore, sees: true, prompts: file('prompts.jsonl'), out: file('out.csv') }
    const { table } = await listPrompts(request, {})
    const lines = readFileSync(request.prompts, 'utf8').trim().split('\n')
    const texts = lines.flatMap((line) => JSON.parse(line).messages?.map(textOf) ?? [])
    const replies = texts.map((text, index) => ({ index, text, confidence: 1, ended: true }))
    await addPredictions({ ...request, table, replies: file('replies.jsonl', jsonLines(replies)) }, {})
    return readFileSync(request.out, 'utf8').trim().split(/\r?\n/)
  }
  const classes = { prompt: [], image: ['file'], answer: ['label'] }
  const flat = folder({ 'a.png': 1, 'b.png': '', 'c.png': 3 })
  expect(await predict(flat, classes)).toEqual(['file,prediction,confidence', 'a.png,[1],1', 'b.png,,', 'c.png,[3],1'])
  const sheet = `${folder({ 'rows.csv': 'photo,question\na.png,Who?', 'a.png': 1 })}/rows.csv`
  expect((await predict(sheet, classes))[1]).toBe('a.png,Who?,[1],1')
  expect((await predict(sheet, { ...classes, prompt: ['question'] }))[1]).toBe('a.png,Who?,[1]Who?,1')
  expect((await predict(sheet, { prompt: ['question'], answer: ['label'] }))[1]).toBe('a.png,Who?,Who?,1')
  const marked = `${folder({ 'rows.csv': 'image,question\na.png,<image>Who?', 'a.png': 1 })}/rows.csv`
  const onText = await predict(marked, { prompt: ['question'], answer: ['label'] }, ['image'])
  expect(onText[1]).toBe('a.png,<image>Who?,<image>Who?,1')
})

test('a model counts the tokens of pictures at the size that is given, and one that reads only text says so', async () => {
  const path = folder({ 'cat/a.png': 20, 'dog/a.png': 19 })
  await using app = openTestApp()
  const { model } = await tinyVision()
  const tokensAt = async (image_size: number) => (await app.call('datasets.report', { path, model, image_size })).tokens
  expect((await tokensAt(96)).total).toBeGreaterThan((await tokensAt(48)).total)
  const alone = file('alone/model.gguf', readFileSync(model))
  await using other = openTestApp()
  const failure = { code: 'no_mmproj', hint: says('`ignore`') }
  await expect(other.call('datasets.inspect', { path, model: alone })).rejects.toMatchObject(failure)
})

test('a model that reads only text asks about a column of pictures that the rows can do without', async () => {
  const rows = [1, 2, 3].map((at) => ({ image: 'a.png', ask: `Q${at}`, said: `A${at}` }))
  const data = `${folder({ 'rows.jsonl': rows, 'a.png': 1 })}/rows.jsonl`
  const [model, map] = [await tinyModel(), { prompt: 'ask', answer: 'said' }]
  await using app = openTestApp()
  const questions = [{ may_be: 'picture', answers: [{ reading: { ignore: ['image'] } }] }]
  expect(await app.call('datasets.inspect', { path: data, map, model })).toMatchObject({ usable: 3, questions })
  const estimate = app.call('runs.estimate', { recipe: { data, map, model } })
  await expect(estimate).rejects.toMatchObject({ code: 'bad_data', questions })
  const answered = await app.call('datasets.inspect', { path: data, map, model, ignore: ['image'] })
  expect([answered.usable, answered.questions, answered.pictures]).toEqual([3, [], undefined])
})

test('a corrected copy, and a dataset in the home, hold their pictures, and no output replaces one', async () => {
  const classes = folder({ 'train/0/a.png': 1, 'train/1/a.png': 2, 'test/0/a.png': 3 })
  const beside = folder({ 'sheets/rows.csv': 'image,label\n../a.png,0\n../b.png,1', 'a.png': 1, 'b.png': 2 })
  const sheet = `${beside}/sheets/rows.csv`
  const corrected = await saveCorrected({ path: classes }, [{ place: { row: 2 }, answer: '2' }], file('corrected'))

  await using app = openTestApp()
  const out = `${beside}/a.png`
  await expect(app.call('datasets.convert', { path: sheet, out })).rejects.toThrow('is a picture')
  const added = []
  for (const path of [classes, sheet]) added.push((await app.call('datasets.add', { path })).dataset.path)
  for (const path of [classes, beside]) rmSync(path, { recursive: true })
  for (const path of added) expect(await read(path)).toEqual([asked(1, '0'), asked(2, '1')])
  expect(await read(corrected.paths[0]!)).toEqual([asked(1, '0'), asked(2, '2')])
})
