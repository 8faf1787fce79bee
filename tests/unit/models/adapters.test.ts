/** Importing PEFT adapters, adapting chosen layers, and adapting experts. */
import { cpSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { readGguf } from '../../../src-main/formats/gguf'
import { readPeft } from '../../../src-main/models/adapters/peft'
import { readModelSpec } from '../../../src-main/models/supported'
import { tinyModel } from '../../support/models'
import { openRuns } from '../../support/runs'

const { app, recipe, train, start } = await openRuns()
const trained = await train({ targets: ['k', 'q', 'down'], alpha: 8 })
const peft = (await app.call('exports.create', { run: trained.run, format: 'peft' })).path
const spec = readModelSpec(await readGguf(recipe.model))

function changed(name: string, fields: object): string {
  const folder = join(app.folder, name)
  cpSync(peft, folder, { recursive: true })
  const config = join(folder, 'adapter_config.json')
  writeFileSync(config, JSON.stringify({ ...JSON.parse(readFileSync(config, 'utf8')), ...fields }))
  return folder
}

test('only the chosen layers are adapted, and a choice that the model lacks is refused', async () => {
  const { layers } = await readPeft(peft, spec)
  expect([...layers.keys()].slice(0, 3)).toEqual([
    'blk.0.attn_q.weight',
    'blk.0.attn_k.weight',
    'blk.0.ffn_down.weight',
  ])
  expect(layers.size).toBe(6)
  await expect(start({ targets: ['experts'] })).rejects.toThrow('does not have')
})

test('training goes on from a PEFT folder at the loss that it had, and takes its shape', async () => {
  const run = await train({ adapter: join(peft, 'adapter_model.safetensors'), rank: null })
  expect(run.recipe).toMatchObject({ rank: 4, alpha: 8, targets: ['q', 'k', 'down'] })
  expect(run.before!.loss).toBe(trained.after!.loss)
  await expect(start({ adapter: peft, rank: 8 })).rejects.toThrow('does not fit the adapter, which has 4')
})

test('a chat with the folder is a chat with the run', async () => {
  const request = { messages: [{ role: 'user' as const, content: 'What is 3 and 1?' }], temperature: 0, max_tokens: 8 }
  const own = await app.call('chat.reply', { ...request, target: trained.run })
  expect(await app.call('chat.reply', { ...request, target: recipe.model, adapter: peft })).toEqual(own)
  expect(await app.call('chat.reply', { ...request, target: recipe.model })).not.toEqual(own)
})

test('rsLoRA is scaled by the root of its rank', async () => {
  expect((await readPeft(changed('root', { use_rslora: true }), spec)).alpha).toBe(16)
})

test.each([
  [{ use_dora: true }, 'use_dora'],
  [{ alpha_pattern: { q_proj: 1 } }, 'alpha_pattern'],
  [{ peft_type: 'IA3' }, 'not LoRA'],
  [{ init_lora_weights: 'pissa' }, 'changes the model'],
])('%j would compute something else, and is refused', async (fields, said) => {
  await expect(readPeft(changed(said, fields), spec)).rejects.toThrow(said)
})

test('an adapter of another shape is refused', async () => {
  const other = readModelSpec(await readGguf(await tinyModel('f32', 'qwen3')))
  await expect(readPeft(peft, other)).rejects.toMatchObject({ code: 'bad_adapter' })
})

test('4-bit experts learn, every export keeps that, and llama.cpp runs the adapter as it does the merged file', async () => {
  const model = await tinyModel('q4_0', 'qwen2moe')
  const { run, before, after } = await train({ model, targets: ['experts'], epochs: 4, learning_rate: 0.02 })
  expect(after!.loss).toBeLessThan(before!.loss! - 0.2)
  expect((await app.call('exports.create', { run, format: 'peft' })).check.exported_loss).toBe(after!.loss)
  const merged = await app.call('exports.create', { run, format: 'merged' })
  expect(merged.check.exported_loss).toBeCloseTo(after!.loss!, 1)

  const request = { messages: [{ role: 'user' as const, content: 'What is 3 and 1?' }], temperature: 0, max_tokens: 2 }
  const [own, whole, base] = [run, merged.path, model].map((target) => app.call('chat.reply', { ...request, target }))
  expect(await own).toEqual(await whole)
  expect(await own).not.toEqual(await base)
})
