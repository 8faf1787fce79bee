/** `predict` on the tiny model: a kill loses and repeats no row, and earlier work is used only where it still holds. */
import { appendFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { parse } from 'csv-parse/sync'
import { expect, test } from 'vitest'
import type { Calls } from '../../src-main/contract/channels'
import { toFailure } from '../../src-main/contract/errors'
import type { Input } from '../../src-main/contract/protocol'
import { JOURNAL_NAME } from '../../src-main/services/predictions/journal'
import { eventually, resultOf, startCli } from '../support/cli'
import { openRuns } from '../support/runs'

const { app, recipe, train } = await openRuns()
const ROWS = 600

function write(name: string, lines: string[]): string {
  writeFileSync(join(app.folder, name), `${lines.join('\n')}\n`)
  return join(app.folder, name)
}
const rowsOf = (path: string) => parse<Record<string, string>>(readFileSync(path), { bom: true, columns: true })
const journals = () =>
  readdirSync(app.home.scratch)
    .filter((name) => JOURNAL_NAME.test(name))
    .map((name) => join(app.home.scratch, name))

const numbers = (count: number) => Array.from({ length: count }, (_, number) => number)
const labelled = write('labelled.csv', [
  'Said,label',
  ...numbers(40).map((number) => `What is ${number}?,${number % 2 ? 'odd' : 'even'}`),
])
const { run } = await train({
  data: labelled,
  map: { prompt: 'Said', answer: 'label' },
  max_steps: 2,
  checkpoint_every: 1,
})
const data = write('new.csv', ['id,Said', ...numbers(ROWS).map((number) => `${number},What is ${number}?`)])

/** Starts predicting a file, and cancels once a row is done. */
async function interrupt(changes: Partial<Input<Calls['predictions.create']>> = {}): Promise<void> {
  const controller = new AbortController()
  const started = app.call(
    'predictions.create',
    { target: run, data: labelled, ...changes },
    {
      signal: controller.signal,
      onUpdate: ({ label, done }) => label === 'Predicting' && done > 0 && controller.abort(),
    },
  )
  expect(await started.catch(toFailure)).toMatchObject({ code: 'cancelled' })
}

test('a killed command goes on, and writes what an unbroken one writes', async () => {
  const whole = await app.call('predictions.create', { target: run, data })
  expect(whole).toMatchObject({ path: join(app.home.exports, 'new-predictions.csv'), rows: ROWS, resumed: 0 })
  const rows = rowsOf(whole.path)
  expect(rows.map(({ id }) => Number(id))).toEqual(numbers(ROWS))
  expect(rows.every(({ prediction }) => ['odd', 'even'].includes(prediction!))).toBe(true)
  // Rows differ in their confidence, so one that had slipped would show.
  expect(new Set(rows.map(({ confidence }) => confidence)).size).toBeGreaterThan(ROWS / 2)

  const out = join(app.folder, 'out.csv')
  const args = ['predict', run, '--data', data, '--out', out]
  using killed = startCli(app.home.root, args)
  const journal = await eventually(() => {
    expect(readFileSync(journals()[0]!, 'utf8')).toContain('\n')
    killed.child.kill('SIGKILL')
    return journals()[0]!
  }, 2)
  await killed.finished
  expect(existsSync(out)).toBe(false)
  const done = readFileSync(journal, 'utf8').split('\n').length - 1
  // A loss of power can leave half of a line.
  appendFileSync(journal, `{"index":${done},"text":"od`)

  expect(await resultOf(app.home.root, ...args)).toMatchObject({ path: out, rows: ROWS, resumed: done })
  expect(readFileSync(out, 'utf8')).toBe(readFileSync(whole.path, 'utf8'))
  expect(journals()).toEqual([])
})

test("the labels are eval's, from a file that has its answers", async () => {
  const out = join(app.folder, 'scored.csv')
  await app.call('scores.evaluate', { target: run, data: labelled, metrics: ['accuracy'], out })
  const predicted = rowsOf((await app.call('predictions.create', { target: run, data: labelled })).path)
  expect(predicted.map(({ Said, prediction, confidence }) => [Said, prediction, Number(confidence)])).toEqual(
    rowsOf(out).map(({ prompt, reply, confidence }) => [prompt, reply, expect.closeTo(Number(confidence), 3)]),
  )
})

test('other options or weights start afresh, and the clean-up deletes what was left unfinished', async () => {
  for (const changes of [{}, { system: 'Answer.' }, { target: `${run}@1` }]) await interrupt(changes)
  expect(journals()).toHaveLength(3)
  expect((await app.call('settings.show', {})).clutter.leftovers).toBeGreaterThan(0)
  await app.call('settings.clean', { kinds: ['leftovers'] })
  expect(journals()).toEqual([])
})

test('a plain model writes JSON that fits a schema, and a prompt that is too long keeps its place', async () => {
  const schema = {
    type: 'object',
    properties: { ok: { type: 'boolean' } },
    required: ['ok'],
    additionalProperties: false,
  }
  const file = write('prompts.csv', ['prompt', 'Is it so?', 'word '.repeat(5000), 'And this?'])
  const result = await app.call('predictions.create', { target: recipe.model, data: file, schema, max_tokens: 24 })
  expect(result).toMatchObject({ rows: 3, skipped: 1, rejected: [{ line: 3 }] })
  const fitting = { ok: expect.any(Boolean) }
  expect(rowsOf(result.path).map(({ prediction }) => prediction && JSON.parse(prediction))).toEqual([
    fitting,
    '',
    fitting,
  ])

  const copy = await app.call('predictions.copy', { name: 'prompts-predictions.csv', out: join(app.folder, 'copy') })
  expect(readFileSync(copy.path)).toEqual(readFileSync(result.path))
})
