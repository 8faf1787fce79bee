/** Each fault must name its cause and the next step, leave the app working, and harm nothing that is stored. */
import { once } from 'node:events'
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest'
import { toFailure } from '../../src-main/contract/errors'
import { writeGguf } from '../../src-main/formats/gguf'
import { sha256OfFile } from '../../src-main/formats/sha256'
import { openTestApp } from '../support/app'
import { resultOf, runCli, settings } from '../support/cli'
import { tinyRecipe } from '../support/recipes'

const app = openTestApp()
const home = app.home.root
const path = (name: string) => join(app.folder, name)
let recipe: Awaited<ReturnType<typeof tinyRecipe>>
let run: string
let stored: unknown

/** A hub that drops each connection, as a dead network does. */
let connections = 0
const deadHub = createServer((socket) => {
  connections++
  // Node 20's first fetch misses a close that comes before its request, and waits for the stall timeout.
  socket.once('data', () => socket.destroy())
})

async function whatIsStored() {
  const files = [app.home.runs, app.home.models].flatMap((folder) =>
    readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => join(entry.parentPath, entry.name)),
  )
  return {
    files: await Promise.all([...files, recipe.model].map(async (file) => [file, await sha256OfFile(file)])),
    ...(await app.call('models.list', {})),
    ...(await app.call('runs.list', {})),
    scratch: readdirSync(app.home.scratch),
    integrity: app.context.db.pragma('integrity_check'),
  }
}

beforeAll(async () => {
  await once(deadHub.listen(0, '127.0.0.1'), 'listening')
  vi.stubEnv('HF_ENDPOINT', `http://127.0.0.1:${(deadHub.address() as AddressInfo).port}`)
  recipe = await tinyRecipe(app.folder)
  run = (await resultOf(home, 'train', ...settings(recipe))).run
  stored = await whatIsStored()

  const model = readFileSync(recipe.model)
  writeFileSync(path('cut.gguf'), model.subarray(0, model.length - 1000))
  await writeGguf(path('mamba.gguf'), { 'general.architecture': { type: 'string', value: 'mamba' } }, [])
  writeFileSync(path('empty.gguf'), '')
  writeFileSync(path('empty.csv'), '')
  writeFileSync(path('unanswered.csv'), 'question,answer\nWhy?,\nHow?,\n')
  mkdirSync(path('folder'))
})
afterEach(async () => expect(await whatIsStored()).toEqual(stored))
afterAll(async () => {
  vi.unstubAllEnvs()
  deadHub.close()
  await app.close()
})

test.each([
  ['a cut-off GGUF', { model: path('cut.gguf') }, 2, 'bad_model', /cut\.gguf.*cut/, /again/],
  ['an unknown architecture', { model: path('mamba.gguf') }, 2, 'unsupported_model', /mamba/, /llama/i],
  ['an empty model', { model: path('empty.gguf') }, 2, 'empty_file', /empty\.gguf is empty/, /again/],
  ['an empty data file', { data: path('empty.csv') }, 2, 'empty_file', /empty\.csv is empty/, /another file/],
  ['an empty folder for data', { data: path('folder') }, 2, 'unreadable_file', /no data file/, /Name a file/],
  ['no usable row', { data: path('unanswered.csv') }, 2, 'no_usable_rows', /unanswered\.csv.*Row 2/, /data inspect/],
  ['rows too long to learn from', { max_length: 8 }, 2, 'no_usable_rows', /sums\.csv/, /max_length/],
  ['no network', { model: 'owner/name' }, 1, 'network', /127\.0\.0\.1/, /connection/],
])('%s', async (_, change, status, code, message, hint) => {
  const error = {
    code,
    message: expect.stringMatching(message),
    hint: expect.stringMatching(hint),
    ...(code === 'unsupported_model' && { nearest: expect.objectContaining({ source: expect.any(String) }) }),
  }
  const [command, call] = await Promise.all([
    runCli(home, ['train', ...settings({ ...recipe, ...change }), '--json']),
    app.call('runs.start', { recipe: { ...recipe, ...change } }).catch(toFailure),
  ])
  expect({ status: command.status, ...command.last }).toEqual({ status, error })
  expect(call).toEqual(error)
})

test('data with no usable row is refused before the model is downloaded', async () => {
  const before = connections
  const started = app.call('runs.start', { recipe: { model: 'owner/name', data: path('unanswered.csv') } })
  await expect(started).rejects.toMatchObject({ code: 'no_usable_rows' })
  expect(connections).toBe(before)
})

test('a model given as an adapter is refused', async () => {
  const scored = app.call('scores.evaluate', { target: recipe.model, adapter: recipe.model, data: recipe.data })
  await expect(scored).rejects.toMatchObject({ code: 'bad_adapter' })
})

test('after all of these, and still with no network, the app scores the earlier run', async () => {
  expect(await app.call('scores.evaluate', { target: run, data: recipe.data, metrics: [] })).toMatchObject({ rows: 20 })
})
