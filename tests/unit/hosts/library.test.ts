/** The package's TypeScript API. tests/release/library.test.ts checks its declarations, from an installed copy. */
import { execFile } from 'node:child_process'
import { join, relative } from 'node:path'
import { promisify } from 'node:util'
import { afterAll, beforeAll, expect, test } from 'vitest'
import type { Recipe, TrainResult, Whetstone, WhetstoneEvent } from '../../../src-main/contract/client'
import { installedPath } from '../../../src-main/formats/installation'
import { open, WhetstoneError } from '../../../src-main/hosts/library/main'
import { temporaryFolder } from '../../support/app'
import { resultOf } from '../../support/cli'
import { endless, tinyRecipe } from '../../support/recipes'

const folder = temporaryFolder()
const home = join(folder.path, 'home')
const events: WhetstoneEvent[] = []
let whetstone: Whetstone
let recipe: Recipe & { data: string }
let result: TrainResult

beforeAll(async () => {
  whetstone = await open({ home })
  const tiny = await tinyRecipe(folder.path)
  recipe = { ...tiny, device: 'cpu', data: relative('.', tiny.data), eval_data: undefined }
  result = await whetstone.train(recipe, { name: 'sums', onEvent: (event) => events.push(event) })
})

afterAll(async () => {
  await whetstone.close()
  folder[Symbol.dispose]()
})

/** Calls `act` at the first event of a name. */
function at(name: WhetstoneEvent['event'], act: () => unknown) {
  let acted = false
  return ({ event }: WhetstoneEvent) => {
    if (event !== name || acted) return
    acted = true
    act()
  }
}

test("train reports each step, and returns the command line's result", async () => {
  expect(events.flatMap((event) => (event.event === 'step' ? event.step : []))).toEqual([1, 2, 3, 4])
  expect(events).toContainEqual({ event: 'start', run: result.run })
  expect(events).toContainEqual({ event: 'checkpoint', step: 4 })
  expect(result).toMatchObject({ status: 'finished', steps: 4 })
  expect(result).toStrictEqual(await resultOf(home, 'runs', 'watch', result.run))
  expect((await whetstone.runs.list()).runs).toMatchObject([{ run: result.run, name: 'sums' }])
})

test('cancelling stops a run, and closing pauses it', async () => {
  const other = await open({ home })
  const stop = new AbortController()
  const options = { signal: stop.signal, onEvent: at('step', () => stop.abort('enough')) }
  const stopped = await other.train({ ...recipe, ...endless }, options)
  expect(stopped).toMatchObject({ status: 'stopped', checkpoint: stopped.steps, after: { loss: expect.any(Number) } })

  const paused = await other.resume(stopped.run, { onEvent: at('step', () => other.close()) })
  expect(paused).toMatchObject({ status: 'paused', checkpoint: paused.steps })
  expect(paused.steps).toBeGreaterThan(stopped.steps)
  await other.close()
  await expect(other.models.list()).rejects.toMatchObject({ code: 'cancelled' })
})

test('a call fails with what its listener threw', async () => {
  const mistake = new TypeError('A mistake in the program.')
  const onEvent = at('step', () => {
    throw mistake
  })
  await expect(whetstone.runs.watch(result.run, { onEvent })).rejects.toBe(mistake)
})

test.each<[string, string, () => Promise<unknown>]>([
  ['cancelled', 'Cancelled', () => whetstone.train(recipe, { signal: AbortSignal.abort('no reason') })],
  ['bad_recipe', 'learning_rat', () => whetstone.train({ ...recipe, learning_rat: 1 } as Recipe)],
  ['bad_recipe', 'an object', () => whetstone.train('recipe.yaml' as Recipe)],
  ['not_found', 'run-0', () => whetstone.resume('run-0')],
  ['bad_request', 'nothing to reply to', () => whetstone.chat({ target: result.run })],
  ['bad_request', '"maxTokens"', () => whetstone.chat({ target: result.run, prompt: 'Hi', maxTokens: 1 } as never)],
  ['bad_request', '"onProgress"', () => whetstone.export({ run: result.run }, { onProgress() {} } as never)],
  ['bad_request', 'home', () => open({ home: '' })],
])('a failure has the code %s, and says %s', async (code, words, call) => {
  const error = await call().catch((error: unknown) => error)
  expect(error).toBeInstanceOf(WhetstoneError)
  expect(error).toMatchObject({ code, message: expect.stringContaining(words), hint: expect.stringMatching(/\w/) })
})

test('a program that imports the package exits once it has closed it', async () => {
  const program = `
    import { open } from 'whetstone'
    const [home, target, data, out] = process.argv.slice(1)
    const whetstone = await open({ home })
    await whetstone.api.start({ targets: [target] })
    const { rows } = await whetstone.predict({ target, data, out, max_tokens: 2 })
    await whetstone.close()
    console.log(rows)`
  const args = ['--input-type=module', '--eval', program, home, result.run, recipe.data, join(folder.path, 'out.csv')]
  // Inside a package, its own name resolves through its `exports`.
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: installedPath(), timeout: 90_000 })
  expect(stdout).toBe('20\n')
})
