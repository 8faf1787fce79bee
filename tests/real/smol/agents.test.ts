/** Agents on SmolLM2-135M-Instruct, and on the real ScienceWorld. */
import { join } from 'node:path'
import { afterAll, beforeAll, expect, inject, test } from 'vitest'
import { parseRecipe } from '../../../src-main/contract/recipe-rules'
import type { Action } from '../../../src-main/contract/workers/sampler'
import { installedPath } from '../../../src-main/formats/installation'
import { LanguageModel } from '../../../src-main/models/language-model'
import { samplerWeights } from '../../../src-main/rl/host/sampler-weights'
import { runFiles } from '../../../src-main/runtime/run-files'
import { Actor } from '../../../src-main/sampling/actor'
import { ask, openEnvironment, play } from '../../support/agents'
import { openTestApp } from '../../support/app'
import { resultOf, settings } from '../../support/cli'
import { mismatch } from '../../support/mismatch'
import { folderIn } from '../support'

const app = openTestApp()
afterAll(() => app.close())
const whetstone = (...args: string[]) => resultOf(app.home.root, ...args)

let base: string
let adapters: string[]
beforeAll(async () => {
  const changes = settings({
    model: inject('smol').f32.path,
    quant: 'q8_0',
    max_steps: 6,
    checkpoint_every: 3,
    schedule: 'constant',
    eval_fraction: 0,
    batch_size: 4,
  })
  const { run } = await whetstone('train', installedPath('resources/recipes/quickstart.yaml'), ...changes)
  base = (await whetstone('model', 'list')).models[0].path
  adapters = [3, 6].map((step) => join(runFiles(app.home, run).checkpoint(step), 'adapter.gguf'))
})

const actionSchema = { type: 'object', properties: { advice: { type: 'string' } }, required: ['advice'] }

test.each([
  [0.6, false],
  [1, false],
  [0.6, true],
  [1, true],
])('on Q8_0 the sampler and the trainer agree at temperature %d, with a grammar: %s', async (temperature, grammar) => {
  const [older, newer] = adapters as [string, string]
  const recipe = parseRecipe({ method: 'grpo', model: base, data: 'data' })
  await using weights = await samplerWeights(app.context, recipe, base, new AbortController().signal)
  const given = {
    model: weights.path,
    device: 'cpu',
    seed: 0,
    temperature,
    grammar,
    max_new_tokens: 24,
    max_length: 256,
  } as const
  using actor = await Actor.open({ ...given, adapter: null })
  actor.context.threads = app.context.supervisor.cores
  using model = await LanguageModel.load(base, { device: 'cpu', kernels: 'auto', threads: actor.context.threads })
  const situations = Array.from({ length: 8 }, (_, index) => ({
    messages: ask(`How do I mend a ${index % 2 ? 'chair' : 'tap'}?`).prompt,
    actionSchema,
    draw: `${index}`,
  }))
  const sample = (adapter: string) => actor.act(situations, { ...given, adapter }) as Promise<Action[]>

  const [stale, fresh] = [await sample(older), await sample(newer)]
  const found = {
    right: await mismatch(model, newer, temperature, fresh),
    stale: await mismatch(model, newer, temperature, stale),
    wrongTemperature: await mismatch(model, newer, 1.6 - temperature, fresh),
  }
  console.log({ temperature, grammar, ...found })
  expect(found.right).toBeLessThan(0.05)
  expect(Math.min(found.stale, found.wrongTemperature)).toBeGreaterThan(0.05)
})

test("ScienceWorld's own solution earns its whole score, a wrong move ends the episode, and a model plays it", async (context) => {
  folderIn('WHETSTONE_SCIENCEWORLD', context)
  const task = ask('-', { task: 'find-living-thing', variation: 0 })
  {
    await using environment = await openEnvironment(app, { environment: 'scienceworld' })
    const session = await environment.reset(task)
    const actions = (await session.solution()).map(({ action }) => action)
    await session.close()
    const solved = await play(environment, task, ...actions)
    expect(solved.opening.messages[1]!.content).toContain('find a(n) living thing')
    expect([solved.reward, solved.outcomes.at(-1)!.done]).toEqual([expect.closeTo(1), true])
    expect(await play(environment, task, 'focus on air')).toMatchObject({ reward: 0, outcomes: [{ done: true }] })
    expect(await environment.check([task, { ...task, task: 'fly' }, { ...task, variation: 9999 }])).toMatchObject([
      { row: 2 },
      { row: 3 },
    ])
  }
  const changes = settings({ model: base, quant: 'q8_0', group_size: 2, batch_size: 2, max_turns: 2 })
  const { episodes } = await whetstone(
    'train',
    installedPath('resources/recipes/scienceworld.yaml'),
    ...changes,
    '--try',
  )
  expect(episodes).toMatchObject(
    Array(2).fill({ failure: null, reward: expect.any(Number), turns: { 0: { observation: expect.any(String) } } }),
  )
})
