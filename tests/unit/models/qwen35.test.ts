/** What is particular to Qwen3.5's files. tests/reference/architectures.test.ts checks what its layers compute. */
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { readRange } from '../../../src-main/formats/files'
import { type GgufValue, readGguf } from '../../../src-main/formats/gguf'
import { readSafetensors } from '../../../src-main/formats/safetensors'
import { freshAdapter } from '../../../src-main/models/adapters/adapter'
import { PEFT_FILES, writePeft } from '../../../src-main/models/adapters/peft'
import { targetedLayers } from '../../../src-main/models/adapters/targets'
import { convertFolder } from '../../../src-main/models/convert/from-safetensors'
import { bool, i32, u32 } from '../../../src-main/models/convert/plan'
import { qwen35 } from '../../../src-main/models/families/qwen35/qwen35'
import { readModelSpec } from '../../../src-main/models/supported'
import { trainedShapes } from '../../../src-main/models/trained-shapes'
import { temporaryFolder } from '../../support/app'
import { encodeSafetensors, type Weights } from '../../support/model-files'
import { tinyFolder, tinyModel } from '../../support/models'

const gguf = await readGguf(await tinyModel('f32', 'qwen35'))
const spec = readModelSpec(gguf)

const withSettings = (changes: Record<string, GgufValue | undefined>, tensors = [...gguf.tensors.values()]) =>
  gguf.edited(Object.fromEntries(Object.entries(changes).map(([key, value]) => [`qwen35.${key}`, value])), tensors)

test("the target `gate` is the MLP's gate, and not attn_gate", () => {
  expect(targetedLayers(spec, ['gate'])).toEqual([0, 1, 2].map((layer) => `blk.${layer}.ffn_gate.weight`))
})

test('the matrices of Gated DeltaNet are exported under their own names in transformers', async () => {
  using folder = temporaryFolder()
  await writePeft(folder.path, spec, freshAdapter(spec, { rank: 2, alpha: 2, seed: 0, targets: ['linear_attn'] }), '-')
  const modules = (layer: number) =>
    ['in_proj_qkv', 'in_proj_z', 'in_proj_a', 'in_proj_b', 'out_proj'].map(
      (name) => `model.language_model.layers.${layer}.linear_attn.${name}`,
    )
  const config = JSON.parse(readFileSync(join(folder.path, PEFT_FILES[0]), 'utf8'))
  expect(config.target_modules).toEqual([...modules(0), ...modules(2)])
})

test('full tuning leaves the decay rates alone, so that none can change its sign', () => {
  const trained = trainedShapes(spec, { tuning: 'full' })
  expect([...spec.shapes.keys()].filter((name) => !trained.has(name))).toEqual(['blk.0.ssm_a', 'blk.2.ssm_a'])
})

test("a file's layer for multi-token prediction is no layer of the model", () => {
  const drafting = { ...gguf.tensors.get('blk.1.attn_norm.weight')!, name: 'blk.3.nextn.enorm.weight' }
  const settings = { block_count: u32(4), nextn_predict_layers: u32(1) }
  expect(readModelSpec(withSettings(settings, [...gguf.tensors.values(), drafting])).shapes).toEqual(spec.shapes)
  expect(() => readModelSpec(withSettings({}, [...gguf.tensors.values(), drafting]))).toThrow(drafting.name)
})

test('a list of recurrent layers overrides the interval', () => {
  const settings = { full_attention_interval: u32(4), 'attention.recurrent_layers': bool([true, false, true]) }
  expect(readModelSpec(withSettings(settings)).shapes).toEqual(spec.shapes)
})

test("a mixture needs no feed_forward_length, which llama.cpp's converter leaves out", async () => {
  const mixture = await readGguf(await tinyModel('f32', 'qwen35moe'))
  const without = mixture.edited({ 'qwen35moe.feed_forward_length': undefined })
  expect(readModelSpec(without).shapes).toEqual(readModelSpec(mixture).shapes)
})

test.each([
  ['the RoPE sections 1, 1, 1, 1', { 'rope.dimension_sections': i32([1, 1, 1, 1]) }],
  ['keys and values differ in size', { 'ssm.inner_size': u32(192) }],
  ['6 value heads do not divide among 4 key heads', { 'ssm.group_count': u32(4) }],
  ['no matrix for its 60000000 value heads', { 'ssm.time_step_rank': u32(6e7), 'ssm.inner_size': u32(96e7) }],
])('a GGUF file is refused for: %s', (message, settings) => {
  expect(() => readModelSpec(withSettings(settings))).toThrow(message)
})

test.each([
  ['breaks the pattern', { layer_types: ['linear_attention', 'full_attention', 'full_attention'] }],
  ['keys and values of two sizes', { linear_value_head_dim: 64 }],
  ['its mrope_section is 16, 8, 8', { rope_parameters: { mrope_section: [16, 8, 8] } }],
])('a checkpoint is refused for: %s', (message, fields) => {
  const sizes = { vocab_size: 8, hidden_size: 8, intermediate_size: 8, num_hidden_layers: 3, num_attention_heads: 4 }
  expect(() => qwen35.huggingFace[0].plan(sizes)).not.toThrow()
  expect(() => qwen35.huggingFace[0].plan({ ...sizes, ...fields })).toThrow(message)
})

test("the header's keys keep their order, on which a converted file's hash depends", () => {
  const keys = gguf.keys()
  expect(keys[keys.indexOf('qwen35.full_attention_interval') + 1]).toBe('qwen35.rope.dimension_sections')
})

test('a checkpoint with joined experts and a head for multi-token prediction converts to the same file', async () => {
  using folder = temporaryFolder()
  const source = tinyFolder('qwen35moe', join(folder.path, 'source'))
  const converted = async (name: string) => {
    await convertFolder(source, join(folder.path, name), { precision: 'stored' })
    return readFileSync(join(folder.path, name))
  }
  const expected = await converted('separate.gguf')

  const weights: Weights = { 'mtp.fc.weight': { dtype: 'F32', shape: [1], data: new Uint8Array(4) } }
  const path = join(source, 'model.safetensors')
  for (const { name, dtype, shape, offset, bytes } of await readSafetensors(path))
    weights[name] = { dtype, shape, data: await readRange(path, offset, bytes) }
  for (const layer of [0, 1, 2]) {
    for (const parts of [['gate', 'up'], ['down']]) {
      const module = `model.layers.${layer}.mlp.experts`
      const names = [0, 1, 2, 3].flatMap((expert) => parts.map((part) => `${module}.${expert}.${part}_proj.weight`))
      const data = Buffer.concat(names.map((name) => weights[name]!.data))
      weights[`${module}.${parts.join('_')}_proj`] = { dtype: 'BF16', shape: [4, 32 * parts.length, 32], data }
      for (const name of names) delete weights[name]
    }
  }
  writeFileSync(path, encodeSafetensors(weights))
  expect((await converted('joined.gguf')).equals(expected)).toBe(true)
})
