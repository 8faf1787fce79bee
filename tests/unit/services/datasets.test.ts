import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { expect, onTestFinished, test, vi } from 'vitest'
import { asHubName } from '../../../src-main/services/datasets/hub'
import { readExamples, readTask } from '../../../src-main/services/tasks/files'
import { TokenFile } from '../../../src-main/tokenization/token-file'
import { resultOf, runCli } from '../../support/cli'
import { StandInHub } from '../../support/hub'
import { openRuns } from '../../support/runs'

const { app, recipe, train, filesOf } = await openRuns()
const { model } = recipe
function saved(name: string, content: string): string {
  writeFileSync(join(app.folder, name), content)
  return join(app.folder, name)
}
const rows = (count: number, answer = 'a') =>
  Array.from({ length: count }, (_, index) => `Question ${index}?,${answer}\n`).join('')

test('the report agrees with the run, and lists duplicates, leaks, and truncated or rejected rows', async () => {
  const data = saved(
    'mixed.csv',
    `prompt,answer\n${rows(20)}${rows(20, 'b').toLowerCase()}Question 0?,a\nq,${'long '.repeat(99)}\nq,\n`,
  )
  const settings = { max_length: 64, eval_fraction: 0.25, seed: 3 }
  const report = await app.call('datasets.report', { path: data, model, ...settings })
  const run = await train({ data, ...settings, max_steps: 1 })
  expect(run.data).toMatchObject({
    train_rows: report.usable - report.held_out,
    eval_rows: report.held_out,
    truncated: 1,
    rejected: report.rejected.first,
  })
  expect([report.truncated, report.duplicates.first, report.lengths.at(-1)!.from > 64]).toEqual([
    1,
    [{ row: 41, line: 42, of: { row: 1, line: 2 } }],
    true,
  ])
  expect(report.lengths.reduce((total, { count }) => total + count, 0)).toBe(42)
  expect(report.leaks.count).toBeGreaterThan(0)
  for (const { row, of } of report.leaks.first) expect(Math.abs(row - of.row)).toBe(20)

  const { leaks } = await app.call('datasets.report', {
    path: data,
    model,
    eval_data: saved('held.csv', 'q,a\nNew?,a\nQUESTION  4,c'),
  })
  expect(leaks.first).toEqual([{ row: 2, line: 3, of: { row: 5, line: 6 } }])
  const shown = await app.call('datasets.rows', { path: data, model, skip: 3, count: 1 })
  expect(shown.rows).toMatchObject([
    {
      row: 4,
      examples: [
        {
          spans: [
            { text: expect.stringContaining('Question 3?'), trained: false },
            { text: 'a<|im_end|>', trained: true },
          ],
        },
      ],
    },
  ])
})

test('a system prompt that is given once is trained, chatted with, exported and inherited', async () => {
  const system = "It's the desk."
  const run = await train({ system, max_steps: 2 })
  const first = (id: string) => {
    using file = TokenFile.open(filesOf(id).train)
    return file.length(0)
  }
  expect(first(run.run)).not.toBe(first((await train({ max_steps: 1 })).run))
  const say = async (...opening: string[]) => {
    const messages = [
      ...opening.map((content) => ({ role: 'system' as const, content })),
      { role: 'user' as const, content: 'Hi' },
    ]
    return (await app.call('chat.reply', { target: run.run, messages, seed: 1, temperature: 0.3, max_tokens: 40 })).text
  }
  expect(await say()).toBe(await say(system))
  expect(await say()).not.toBe(await say('Quite another thing, at some length.'))
  expect(await app.call('exports.create', { run: run.run })).toMatchObject({
    system,
    command: expect.stringContaining(`-sys 'It'\\''s the desk.'`),
  })
  expect((await train({ from: run.run, max_steps: 1 })).recipe.system).toBe(system)
})

test('several files become one dataset, which outlives them, and a list in a recipe trains on them all', async () => {
  const [one, two] = [saved('one.csv', `q,a\n${rows(3)}`), saved('two.jsonl', '{"q":"x","a":"y"}')]
  const list = saved('list.yaml', `model: ${model}\ndata: [one.csv, two.jsonl]\nmax_steps: 1\neval_fraction: 0`)
  expect((await resultOf(app.home.root, 'train', list)).data.train_rows).toBe(4)
  const { dataset } = await app.call('datasets.add', { path: one, more_data: [two] })
  const converted = await runCli(app.home.root, ['data', 'convert', one, two])
  for (const path of [one, two]) rmSync(path)
  expect((await runCli(app.home.root, ['data', 'convert', dataset.path])).stdout).toBe(converted.stdout)
})

test('each file that was chosen is trained on from the copy, whatever its name', async () => {
  const [path, ...more_data] = ['a.csv', 'test.csv', '_export.csv', 'state.csv'].map((name) =>
    saved(name, `q,a\n${rows(2, name)}`),
  )
  const { dataset } = await app.call('datasets.add', { path, more_data })
  writeFileSync(join(dataset.path, '1', '._a.csv'), 'q,a\nof the,system')
  const { data } = await train({ data: dataset.path, eval_fraction: 0, max_steps: 1 })
  expect([dataset.rows, data.train_rows]).toEqual([8, 8])
})

test("a compressed file's rows are sized by their text", async () => {
  const text = `q,a\n${rows(50, 'long '.repeat(100))}`
  const sizeOf = async (path) => (await app.call('datasets.inspect', { path })).json_bytes
  const plain = await sizeOf(saved('long.csv', text))
  expect(plain).toBeGreaterThan(text.length)
  expect(await sizeOf(saved('long.csv.gz', gzipSync(text)))).toBe(plain)
})

test('a file that the app ships is found after the app has been mounted elsewhere', async () => {
  const stale = join(app.folder, '.mount_gone', 'resources', 'app', 'resources')
  const { data } = await train({ data: join(stale, 'samples', 'workshop.csv'), eval_fraction: 0, max_steps: 1 })
  expect(data.train_rows + data.dropped).toBe(150)
  const review = await app.call('mcp.review', { path: join(stale, 'agents', 'stockroom', 'mcp.json') })
  expect(review.approved).toBe(true)
})

test("a workbook's sheet is kept with its dataset, and another sheet can be held out", async () => {
  const path = join(import.meta.dirname, '../../fixtures/tables/two-sheets.xlsx')
  const { dataset } = await app.call('datasets.add', { path, sheet: 'Test' })
  expect((await app.call('datasets.list', {})).datasets[0]).toMatchObject({ id: dataset.id, sheet: 'Test' })
  const { data, warnings } = await train({
    data: path,
    sheet: 'Train',
    eval_data: path,
    eval_sheet: 'Test',
    max_steps: 1,
  })
  expect([data, warnings.join()]).toMatchObject([
    { train_rows: 1, eval_rows: 1 },
    expect.not.stringContaining('flatters'),
  ])
  await resultOf(app.home.root, 'data', 'inspect', path, '--sheet', '1', '--rejected', join(app.folder, 'left.csv'))
  expect(readFileSync(join(app.folder, 'left.csv'), 'utf8')).toContain('not been calculated')
})

test('a dataset is fetched from the hub by name, one split of one subset, and is reused offline', async () => {
  const csv = (count: number) => Buffer.from(`q,a\n${rows(count)}`)
  const files = {
    'README.md': csv(9),
    'main/train-0.csv': csv(2),
    'main/train-1.csv': csv(3),
    'main/test-0.csv': csv(1),
    'hard/train-0.csv': csv(7),
  }
  const twoSplits = { 'data/train_sft-00000-of-00001.csv': csv(4), 'data/train_gen-00000-of-00001.csv': csv(6) }
  const usable = async (path: string) => (await app.call('datasets.inspect', { path })).usable
  try {
    {
      await using hub = await StandInHub.start({ 'datasets/desk/sums': files, 'datasets/desk/two': twoSplits })
      vi.stubEnv('HF_ENDPOINT', hub.url)
      await expect(usable('hf:desk/two')).rejects.toThrow('several splits: train_gen, train_sft')
      expect(await usable('hf:desk/two:train_sft')).toBe(4)
      await expect(usable('hf:desk/sums')).rejects.toMatchObject({
        message: expect.stringContaining('hard, main'),
        hint: expect.stringContaining('hf:desk/sums:hard'),
      })
      await expect(usable('hf:desk/sums:easy')).rejects.toMatchObject({ code: 'not_found' })
      expect([await usable('hf:desk/sums:main'), await usable('hf:desk/sums:main/test')]).toEqual([5, 1])
      expect(
        (await runCli(app.home.root, ['data', 'convert', 'desk/sums:hard'])).stdout.trim().split('\n'),
      ).toHaveLength(7)
    }
    expect(await usable('hf:desk/sums:main')).toBe(5)
  } finally {
    vi.unstubAllEnvs()
  }
})

test('a pasted address is read at its revision, and the files left out are named even from the copy', async () => {
  const csv = (count: number) => Buffer.from(`q,a\n${rows(count)}`)
  const card = '---\nconfigs:\n- config_name: all\n  data_files: ["*/part.csv", _test.csv]\n---\n'
  const files = { 'en/part.csv': csv(1), 'de/part.csv': csv(2), '_test.csv': csv(4), 'spam.csv': csv(8) }
  await using hub = await StandInHub.start({
    'datasets/desk/card': { ...files, 'README.md': Buffer.from(card) },
    'datasets/desk/card@refs/pr/2': { 'spam.csv': csv(16), 'train.csv': csv(32) },
  })
  vi.stubEnv('HF_ENDPOINT', hub.url)
  onTestFinished(() => void vi.unstubAllEnvs())
  const { dataset } = await app.call('datasets.add', { path: `${hub.url}/datasets/desk/card` })
  expect(await app.call('datasets.inspect', { path: dataset.path })).toMatchObject({
    usable: 7,
    notes: expect.arrayContaining(['These files of desk/card are left out: spam.csv.']),
  })
  const name = 'https://huggingface.co/datasets/desk/card/blob/refs%2Fpr%2F2/spam.csv'
  const { path } = await app.call('datasets.fetch', { name })
  expect(readFileSync(join(path, '1', 'spam.csv'))).toEqual(csv(16))
})

test('a dataset keeps its layout, takes the place of its earlier reading, and is spared if made in the app', async () => {
  const made = join(app.home.scratch, 'made.csv')
  mkdirSync(app.home.scratch, { recursive: true })
  writeFileSync(made, 'q,a,Note\nWhere?,Here,x\n')
  const { dataset: first } = await app.call('datasets.add', { path: made })
  const layout = { header_row: 1, ignore: ['Note'] }
  await app.call('datasets.add', { path: first.path, replaces: first.id, ...layout })
  const { datasets } = await app.call('datasets.list', {})
  expect(datasets.filter(({ path }) => path === first.path)).toMatchObject([layout])
  await app.call('datasets.add', { path: saved('downloaded.csv', readFileSync(made, 'utf8')) })
  expect(readdirSync(dirname(first.path)).sort()).toEqual(['downloaded.csv', 'made.csv'])
})

test.each([
  ['https://huggingface.co/datasets/a/b/viewer/main/test?row=3', 'hf:a/b:main/test'],
  ['huggingface.co/datasets/a/b/viewer/a--b/train', 'hf:a/b:default/train'],
  ['https://huggingface.co/datasets/a/b/embed/viewer/default', 'hf:a/b:default'],
  ['https://huggingface.co/datasets/a/b/blob/main/my%20data/x.csv', 'hf:a/b:my data/x.csv'],
  ['https://hf.co/datasets/a/b/resolve/v1.0/x.jsonl?download=true', 'hf:a/b@v1.0:x.jsonl'],
  ['https://huggingface.co/datasets/a/b/tree/main', 'hf:a/b'],
  ['https://huggingface.co/datasets/a/b/tree/refs/convert/parquet/en', 'hf:a/b@refs%2Fconvert%2Fparquet:en/'],
  ['https://huggingface.co/datasets/a/b/commit/0a1b2c', 'hf:a/b@0a1b2c'],
  ['https://huggingface.co/datasets/a/b/discussions/4', 'hf:a/b'],
  ['hf://datasets/a/b@~parquet/en/*.parquet', 'hf:a/b@refs%2Fconvert%2Fparquet:en/*.parquet'],
  ['a/b:data/x.csv', 'hf:a/b:data/x.csv'],
  ['a/b@2.csv', undefined],
  ['https://huggingface.co/datasets/a/b/viewer?x=1', 'hf:a/b'],
  ['hf://datasets/a/b', 'hf:a/b'],
  ['a/b-1.5', 'hf:a/b-1.5'],
  ['a/b.csv', undefined],
  ['a/b.nc', undefined],
  ['home/missing', undefined],
])('%s names %s on the hub', (text, name) => expect(asHubName(text, app.folder)).toBe(name))

test('corrected labels make a dataset that trains with other rows held out, unless the file has changed', async () => {
  const lines = Array.from({ length: 20 }, (_, row) => `${row},Wo ist Paket ${row}?,${['Post', 'Bahn'][row % 2]}\n`)
  const text = `Nr,Betreff,Abteilung\n${lines.join('')}`
  const data = saved('mail.csv', text)
  const first = await train({ data, max_steps: 1 })
  const held = await readExamples(filesOf(first.run).heldOutRows)
  const request = { run: first.run, corrections: held.slice(0, 2).map(({ place }) => ({ place, answer: 'Luft' })) }

  const { dataset, corrected, recipe: again } = await app.call('datasets.correct', request)
  expect([corrected, dataset.name, dataset.usable]).toEqual([2, 'mail-corrected.csv', 20])
  expect(readFileSync(data, 'utf8')).toBe(text)
  const { labels } = (await readTask(filesOf((await train(again)).run).folder))!
  expect(labels!.map(({ label }) => label)).toContain('Luft')
  const second = await train({ ...again, hold_out_like: first.run })
  expect(await readExamples(filesOf(second.run).heldOutRows)).toEqual(
    held.map((row, index) => (index < 2 ? { ...row, answer: { ...row.answer, content: 'Luft' } } : row)),
  )
  expect(second.warnings.join()).toMatch(/In 2 rows of those held out, the label is one that no training row has/)

  saved('mail.csv', text.replace(lines[0]!, ''))
  await expect(app.call('datasets.correct', request)).rejects.toThrow('has changed since the run was made')
  rmSync(data)
  await expect(app.call('datasets.correct', request)).rejects.toThrow('has been moved or deleted')
})

test("a held-out sheet too small to show its labels is scored and corrected by the training file's columns", async () => {
  const data = saved(
    'teams.csv',
    'Betreff,Team\nWo ist es?,Post\nWann kommt es?,Post\nZu spät!,Bahn\nKein Platz,Bahn\n',
  )
  const eval_data = saved('one.csv', 'Team,Betreff\nPost,Der Zug fehlt\n')
  const { run } = await train({ data, eval_data, max_steps: 1 })
  expect(await app.call('scores.evaluate', { target: run, data: eval_data, metrics: [] })).toMatchObject({ rows: 1 })
  const corrections = [{ place: { row: 1 }, answer: 'Bahn' }]
  const { dataset, recipe: again } = await app.call('datasets.correct', { run, corrections })
  expect(again).toMatchObject({ data, eval_data: dataset.path })
  expect(readFileSync(dataset.path, 'utf8')).toBe('"Team","Betreff"\n"Bahn","Der Zug fehlt"\n')
})
