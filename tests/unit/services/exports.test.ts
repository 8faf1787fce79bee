import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { exportWarning } from '../../../src-main/contract/run'
import { typeName } from '../../../src-main/formats/ggml-types'
import { readGguf } from '../../../src-main/formats/gguf'
import { tinyModel } from '../../support/models'
import { openRuns } from '../../support/runs'

const { app, train } = await openRuns()
const { run } = await train({ model: await tinyModel('q4_0', 'gemma2'), epochs: 4, alpha: 8 })

test('a merged model keeps the gain, with 8 bits for each tensor that changed', async () => {
  const { path, check, warning, command } = await app.call('exports.create', { run, format: 'merged' })
  expect(check.base_loss - check.trained_loss).toBeGreaterThan(0.2)
  expect(Math.abs(check.exported_loss - check.trained_loss)).toBeLessThan(0.02)
  expect([warning, command]).toEqual([undefined, `llama-cli -m ${path}`])
  expect(typeName((await readGguf(path)).tensors.get('blk.1.ffn_down.weight')!.type)).toBe('Q8_0')
})

test('a PEFT folder scores as the run does, and takes no one else’s place', async () => {
  const out = join(app.folder, 'tuned')
  writeFileSync(out, 'mine')
  await expect(app.call('exports.create', { run, format: 'peft', out })).rejects.toMatchObject({
    code: 'already_exists',
  })
  expect(readFileSync(out, 'utf8')).toBe('mine')

  const { check } = await app.call('exports.create', { run, format: 'peft', out, overwrite: true })
  expect(check.exported_loss).toBe(check.trained_loss)
  expect(readdirSync(out).sort()).toEqual(['adapter_config.json', 'adapter_model.safetensors'])
})

test.each([
  [2, 1, 1.25, '75%'],
  [2, 1, 2.5, 'only 0%'],
  [2, 1, 1.09, undefined],
  [2, 2.5, 2.6, undefined],
])('from %d to %d, an export at %d is warned of with %s', (base_loss, trained_loss, exported_loss, said) => {
  const warning = exportWarning({ base_loss, trained_loss, exported_loss, rows: 1, held_out: true })
  expect(warning).toEqual(said && expect.stringContaining(said))
})
