import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { stringify } from 'yaml'
import { temporaryFolder } from '../../../support/app'
import { type Finished, resultOf, runCli, settings, startCli } from '../../../support/cli'
import { endless, tinyRecipe } from '../../../support/recipes'

const folder = temporaryFolder()
const home = join(folder.path, 'home')
const file = join(folder.path, 'recipe.yaml')
let recipe: Awaited<ReturnType<typeof tinyRecipe>>

beforeAll(async () => {
  recipe = await tinyRecipe(folder.path)
  writeFileSync(file, stringify({ ...recipe, data: 'sums.csv' }))
})
afterAll(() => folder[Symbol.dispose]())

describe('from a recipe to an export', () => {
  let trained: Finished
  let run: string
  beforeAll(async () => {
    trained = await runCli(home, ['train', file, '--set', 'checkpoint_every=2', '--json'])
    run = trained.last.run
  })

  test('train prints its events in order, then its result, and nothing else', () => {
    expect(trained).toMatchObject({ status: 0, stderr: '' })
    const events = trained.lines.filter(({ event }) => ['start', 'step', 'checkpoint'].includes(event))
    expect(events.map(({ event, step }) => `${event} ${step ?? run}`).join()).toBe(
      `start ${run},step 1,step 2,checkpoint 2,step 3,step 4,checkpoint 4`,
    )
    const number = expect.any(Number)
    expect(events[1]).toMatchObject({ loss: number, learning_rate: 0.005, grad_norm: number })
    expect(trained.last).toMatchObject({
      ...{ status: 'finished', steps: 4, tokens: number, seconds: number, peak_mb: number, device: 'cpu' },
      ...{ kernels: expect.any(String), before: { loss: number }, after: { loss: number } },
    })
  })

  test('runs lists it, and shows the metrics that train printed', async () => {
    expect(await resultOf(home, 'runs', 'list')).toMatchObject({ runs: [{ run, status: 'finished' }] })
    const shown = await resultOf(home, 'runs', 'show', run)
    expect(shown.recipe).toMatchObject({ rank: 4, data: recipe.data })
    expect(trained.lines.filter(({ event }) => event === 'step')).toMatchObject(shown.metrics)
    expect((await runCli(home, ['runs', 'show', run])).stdout).toMatch(/Status +finished[^]*Steps +4 of 4/)
  })

  test('chat answers a prompt, and gives the same answer in a conversation', async () => {
    const chat = ['chat', run, '--temperature', '0', '--max-tokens', '6']
    const reply = await resultOf(home, ...chat, '--prompt', 'What is 2 and 1?')
    expect(reply).toEqual({ text: expect.any(String), stopped: expect.any(Boolean) })
    const { lines } = await runCli(home, [...chat, '--json'], { input: 'What is 2 and 1?\n\nAnd 3?\n' })
    expect(lines.filter(({ event }) => !event)).toEqual([reply, expect.objectContaining({ text: expect.any(String) })])
  })

  test('export writes an adapter that eval can put on the model', async () => {
    const path = join(folder.path, 'new folder', 'adapter.gguf')
    const { check, ...exported } = await resultOf(home, 'export', run, '--format', 'gguf-lora', '--out', path)
    expect(exported.path).toBe(path)
    expect(check.exported_loss).toBeLessThan(check.base_loss)
    const ofRun = await resultOf(home, 'eval', run, '--no-metrics', '--data', recipe.data)
    const ofFile = await resultOf(home, 'eval', recipe.model, '--no-metrics', '--data', recipe.data, '--adapter', path)
    expect(ofFile.trained_tokens).toBe(ofRun.trained_tokens)
    expect(ofFile.loss).toBeCloseTo(ofRun.loss, 2)
  })

  test('the run and the model are removed, and the model file stays', async () => {
    const model = await resultOf(home, 'model', 'add', recipe.model)
    expect(model).toMatchObject({ path: recipe.model, architecture: 'llama', quant: 'f32' })
    await resultOf(home, 'runs', 'remove', run)
    await resultOf(home, 'model', 'remove', model.id)
    expect(await resultOf(home, 'model', 'list')).toEqual({ models: [] })
    expect(existsSync(recipe.model)).toBe(true)
  })
})

test('--dry-run estimates, and makes no run', async () => {
  const before = await resultOf(home, 'runs', 'list')
  const estimate = await resultOf(home, 'train', '--dry-run', ...settings({ ...recipe, epochs: 3 }))
  expect(estimate).toEqual({
    defaults: expect.objectContaining({ epochs: 2, learning_rate: 0.001 }),
    steps: 12,
    device: 'cpu',
    warnings: [],
    estimated_mb: expect.any(Number),
    estimated_seconds: expect.any(Number),
  })
  expect(await resultOf(home, 'runs', 'list')).toEqual(before)
})

test.skipIf(process.platform === 'win32')('Ctrl-C stops a run and keeps its adapter', async () => {
  using training = startCli(home, ['train', file, ...settings(endless), '--json'])
  await training.line(({ event }) => event === 'step')
  training.child.kill('SIGINT')
  const { status, lines, last } = await training.finished
  expect(status).toBe(0)
  expect(last).toMatchObject({ status: 'stopped', after: { loss: expect.any(Number) } })
  expect(lines).toContainEqual({ event: 'checkpoint', step: last.steps })
})

describe('data', () => {
  const path = join(folder.path, 'odd.csv')
  const map = ['--map', 'prompt=left', '--map', 'answer=2']
  beforeAll(() => writeFileSync(path, 'left,right\nHi \x1b[2J,Hello \x9b\nNo answer,\n'))

  test('inspect names the rejected rows, and prints no terminal escape sequence from the file', async () => {
    const inspection = await resultOf(home, 'data', 'inspect', path, ...map)
    expect(inspection).toMatchObject({ kind: 'chat', rows: 2, usable: 1, rejected: [{ row: 2 }] })
    const { stdout } = await runCli(home, ['data', 'inspect', path, ...map])
    expect(stdout).toMatch(/row 3: [^]*Hi \\u001b\[2J/)
  })

  test('convert prints the usable rows and nothing else', async () => {
    const messages = [
      { role: 'user', content: 'Hi \x1b[2J' },
      { role: 'assistant', content: 'Hello \x9b' },
    ]
    expect((await runCli(home, ['data', 'convert', path, ...map, '--json'])).lines).toEqual([{ messages }])
  })
})

test('serve prints an address with its token, and closes on SIGTERM', async () => {
  using serving = startCli(home, ['serve', '--json'])
  const { url } = await serving.line((line) => line.url)
  expect((await fetch(url)).status).toBe(200)
  serving.child.kill('SIGTERM')
  await serving.finished
  await expect(fetch(url)).rejects.toThrow()
})

test('doctor finds the CPU, and still answers when no worker can start', async () => {
  expect((await resultOf(home, 'doctor')).devices).toContainEqual(expect.objectContaining({ kind: 'cpu' }))
  const { stdout } = await runCli(home, ['doctor'], { env: { WHETSTONE_NODE: join(folder.path, 'no-node') } })
  expect(stdout).toMatch(/Problem: .*could not be started[^]*WHETSTONE_NODE/)
})

test.each([
  [['trian'], 'bad_request', /Did you mean train/],
  [['runs'], 'bad_request', /command is missing/],
  [['serve', '--port', 'eighty'], 'bad_request', /must be a number/],
  [['data', 'inspect', 'a.csv', '--map', 'reply=2'], 'bad_request', /system, prompt, answer/],
  [['train', '--set', 'learning_rat=1'], 'bad_recipe', /"learning_rate"/],
  [['train'], 'bad_recipe', /--set model=MODEL/],
  [['train', 'rows.csv'], 'bad_recipe', /--set data=FILE/],
  [['data', 'inspect', `${'n'.repeat(300)}.csv`], 'bad_request', /too long/],
  [['train', 'absent.yaml'], 'not_found', /absent\.yaml does not exist/],
  [['chat', 'run-0'], 'not_found', /no run "run-0"/],
])('%j exits 2, with the error as the last line', async (args, code, words) => {
  const { status, last } = await runCli(home, [...args, '--json'])
  expect([status, last.error.code]).toEqual([2, code])
  expect(`${last.error.message} ${last.error.hint}`).toMatch(words)
})

test('a home that cannot be made says how to choose another', async () => {
  const { status, last } = await runCli(file, ['runs', 'list', '--json'])
  expect([status, last.error.hint]).toEqual([2, expect.stringContaining('WHETSTONE_HOME')])
})

test('without --json an error goes to standard error', async () => {
  const stderr = 'Error: There is no run "x".\nSee the runs with `whetstone runs list`.\n'
  expect(await runCli(home, ['runs', 'show', 'x'])).toMatchObject({ status: 2, stdout: '', stderr })
})
