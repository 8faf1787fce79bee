/** A second stage on SmolLM2-135M-Instruct, with default settings. */
import { expect, test } from 'vitest'
import { installedPath } from '../../src-main/formats/installation'
import { temporaryFolder } from '../support/app'
import { resultOf, settings } from '../support/cli'

const question = 'How do I fix a wobbly table?'

test('dpo on top of the quickstart starts at ln 2, learns the preference and keeps the style', async () => {
  using home = temporaryFolder()
  const whetstone = (...args: string[]) => resultOf(home.path, ...args)
  const trained = await whetstone('train', installedPath('resources/recipes/quickstart.yaml'))
  const data = installedPath('resources/samples/workshop-pairs.csv')
  const run = await whetstone('train', ...settings({ from: trained.run, method: 'dpo', data }))
  expect((await whetstone('runs', 'show', run.run)).metrics[0].loss).toBe(Math.LN2)
  expect(run.after.accuracy).toBeGreaterThan(0.6)
  expect(run.warnings).toEqual([])
  const { text } = await whetstone('chat', run.run, '--prompt', question, '--temperature', '0')
  expect(text).toMatch(/^Bench note: .+ Stay sharp\.$/)
})
