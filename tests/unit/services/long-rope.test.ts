import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test, vi } from 'vitest'
import { tinyModel } from '../../support/models'
import { openRuns } from '../../support/runs'

const { app, recipe, train } = await openRuns()

test('a model with LongRoPE is trained and run within its original context', async () => {
  vi.stubEnv('WHETSTONE_OLLAMA', join(app.folder, 'absent'))
  // The tiny Phi states a context of 4,096 tokens, and an original one of 256.
  const data = join(app.folder, 'long.csv')
  writeFileSync(data, `${readFileSync(recipe.data, 'utf8')}Count,${'1 2 3 '.repeat(100)}\n`)
  const { run, warnings } = await train({ model: await tinyModel('f32', 'phi3'), data, max_length: 1024, max_steps: 1 })
  expect(warnings).toContainEqual(expect.stringContaining("at 256 tokens, which is the model's context length"))
  expect((await app.call('models.list', {})).models).toMatchObject([{ context_length: 256 }])

  const { command, warning } = await app.call('exports.create', { run })
  expect(command).toMatch(/ -c 256$/)
  expect(warning).toContain('Run it with a context of 256 tokens.')
  const { path } = await app.call('exports.create', { run, format: 'ollama' })
  expect(readFileSync(join(path, 'Modelfile'), 'utf8')).toContain('\nPARAMETER num_ctx 256\n')
})
