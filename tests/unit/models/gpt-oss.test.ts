/** What is particular to gpt-oss. tests/reference/architectures.test.ts compares it with transformers. */
import { join, resolve } from 'node:path'
import { expect, test } from 'vitest'
import type { Quant } from '../../../src-main/contract/model'
import { typeName } from '../../../src-main/formats/ggml-types'
import { readGguf, readTensor } from '../../../src-main/formats/gguf'
import { Lora } from '../../../src-main/models/adapters/lora'
import { writeMerged } from '../../../src-main/models/adapters/merge'
import { convert } from '../../../src-main/models/convert/convert'
import { planConversion } from '../../../src-main/models/convert/plan-conversion'
import { gptOss } from '../../../src-main/models/families/gpt-oss/gpt-oss'
import { FullWeights } from '../../../src-main/models/full-weights'
import { LanguageModel } from '../../../src-main/models/language-model'
import { readRecording, RECORDED_RATE, RECORDED_RECIPE } from '../../reference/recordings'
import { temporaryFolder } from '../../support/app'
import { portablePath, relativeError, training, tunedPaths } from '../../support/engine'
import { encodeSafetensors, failureOf, ModelFolder, tinyWeights, type Weights } from '../../support/model-files'
import { tinyFolder } from '../../support/models'

/** The weights of the recorded model, with the MXFP4 blocks and scales from which transformers made its experts. */
const PUBLISHED = resolve(import.meta.dirname, '../../fixtures/gpt-oss-mxfp4')
const EXPERTS = ['0', '1'].flatMap((layer) =>
  ['gate', 'up', 'down'].map((part) => `blk.${layer}.ffn_${part}_exps.weight`),
)
const recording = await readRecording('gpt-oss')

async function published(parent: string, change?: (weights: Weights) => unknown): Promise<ModelFolder> {
  const folder = new ModelFolder(join(parent, 'published'))
  tinyFolder('gpt-oss', folder.path)
  const weights = await tinyWeights(PUBLISHED)
  change?.(weights)
  return folder
    .set('config.json', { quantization_config: { quant_method: 'mxfp4' } })
    .write('model.safetensors', encodeSafetensors(weights))
}

async function converted({ path }: ModelFolder, quant: Quant): Promise<string> {
  await convert({ source: path, quant, out: `${path}-${quant}.gguf`, threads: 1 })
  return `${path}-${quant}.gguf`
}

async function typesOfExperts(path: string): Promise<string[]> {
  const { tensors } = await readGguf(path)
  return [...new Set(EXPERTS.map((name) => typeName(tensors.get(name)!.type)))]
}

async function everyValue(path: string): Promise<Map<string, Float32Array>> {
  using model = await LanguageModel.load(path, portablePath.options)
  using weights = await FullWeights.of(model)
  // Adding zero turns −0 into 0: ggml's MXFP4 has only one zero.
  return new Map(
    [...weights.parameters.byName].map(([name, tensor]) => [name, tensor.read().map((value) => value + 0)]),
  )
}

test('MXFP4 experts are repacked to exactly the values that transformers unpacks, and are never rounded again', async () => {
  using scratch = temporaryFolder()
  const folder = await published(scratch.path)
  const exact = await converted(folder, 'f32')
  expect(await typesOfExperts(exact)).toEqual(['MXFP4'])
  expect(await everyValue(exact)).toEqual(await everyValue(recording.path))

  const original = await readGguf(exact)
  for (const quant of ['q4_k_m', 'q4_0', 'q8_0'] as const) {
    const gguf = await readGguf(await converted(folder, quant))
    expect(typeName(gguf.tensors.get('blk.0.attn_q.weight')!.type)).toMatch(/^Q/)
    for (const name of EXPERTS) expect(await readTensor(gguf, name)).toEqual(await readTensor(original, name))
  }
  expect(await typesOfExperts(await converted(folder, 'f16'))).toEqual(['F16'])
})

test.each([portablePath, ...tunedPaths])("MXFP4 experts train to PEFT's losses on $name", async (path) => {
  using scratch = temporaryFolder()
  using model = await LanguageModel.load(await converted(await published(scratch.path), 'f32'), path.options)
  using run = training(model, new Lora(model, recording.adapter), [recording.example], RECORDED_RECIPE)
  const losses = []
  for await (const { loss } of run.steps(RECORDED_RATE)) losses.push(loss!)
  // ggml rounds activations to 8 bits, and the kernels round to 16.
  const allowed = path === portablePath ? 5e-3 : Math.max(2e-4, path.precision)
  expect(relativeError(losses, recording.losses)).toBeLessThan(allowed)
})

test('a merge keeps MXFP4 experts that the adapter leaves alone, and widens those that it changes', async () => {
  using scratch = temporaryFolder()
  const [path, merged] = [await converted(await published(scratch.path), 'f32'), join(scratch.path, 'merged.gguf')]
  using model = await LanguageModel.load(path, portablePath.options)
  // So large an alpha makes the change to each matrix far larger than Q8_0's rounding.
  const adapter = { ...recording.adapter, alpha: 40 }
  const layers = new Map([...adapter.layers].filter(([name]) => !EXPERTS.includes(name)))
  await writeMerged(merged, model, { ...adapter, layers })
  expect(await typesOfExperts(merged)).toEqual(['MXFP4'])

  await writeMerged(merged, model, adapter)
  expect(await typesOfExperts(merged)).toEqual(['Q8_0'])
  using inFloats = await LanguageModel.load(recording.path, portablePath.options)
  const exact = join(scratch.path, 'exact.gguf')
  await writeMerged(exact, inFloats, adapter)
  const [before, after, expected] = [await everyValue(path), await everyValue(merged), await everyValue(exact)]
  for (const name of EXPERTS) {
    expect(relativeError(before.get(name)!, expected.get(name)!)).toBeGreaterThan(0.3)
    expect(relativeError(after.get(name)!, expected.get(name)!)).toBeLessThan(0.015)
  }
})

test("the published configuration gives llama.cpp's settings, and keeps its whole context", async () => {
  using scratch = temporaryFolder()
  const rope_scaling = { rope_type: 'yarn', factor: 32, original_max_position_embeddings: 4096, truncate: false }
  const fields = { rope_parameters: undefined, rope_scaling, rope_theta: 150_000, max_position_embeddings: 131_072 }
  const { metadata } = await planConversion((await published(scratch.path)).set('config.json', fields).path)
  expect(metadata).toMatchObject({
    'gpt-oss.context_length': { value: 131_072 },
    'gpt-oss.attention.sliding_window': { value: 5 },
    'gpt-oss.rope.freq_base': { value: 150_000 },
    'gpt-oss.rope.scaling.type': { value: 'yarn' },
    'gpt-oss.rope.scaling.factor': { value: 32 },
    'gpt-oss.rope.scaling.original_context_length': { value: 4096 },
  })
})

test.each([
  [{ swiglu_limit: 10 }, 'swiglu_limit'],
  [{ swiglu_alpha: 1 }, 'swiglu_alpha'],
  [{ attention_bias: false }, 'no biases'],
  [{ tie_word_embeddings: true }, 'no output layer'],
  [{ layer_types: ['full_attention', 'sliding_attention'] }, 'no regular pattern'],
  [{ quantization_config: { quant_method: 'bitsandbytes' } }, 'already quantized'],
])('a configuration with %j is refused', async (fields, reason) => {
  using scratch = temporaryFolder()
  const { path } = (await published(scratch.path)).set('config.json', fields)
  const failure = await failureOf(planConversion(path))
  expect(failure).toMatchObject({ code: 'unsupported_model', message: expect.stringContaining(reason) })
})

test('a PEFT export warns of packed experts only if it adapts them', () => {
  expect(gptOss.peftWarning!(['blk.0.ffn_up_exps.weight.lora_a'])).toMatch(/dequantize=True.*"truncate"/)
  expect(gptOss.peftWarning!(['blk.0.attn_q.weight.lora_a'])).not.toContain('dequantize')
})

const SCALES = 'model.layers.1.mlp.experts.down_proj_scales'

test.each<[string, (weights: Weights) => unknown]>([
  ['holds NaN', (weights) => (weights[SCALES]!.data[200] = 255)],
  ['is missing', (weights) => delete weights[SCALES]],
  ['is not stored as bytes', (weights) => (weights[SCALES]!.dtype = 'I8')],
  ['is 4 × 32 × 2', (weights) => (weights[SCALES]!.shape = [4, 32, 2])],
])('a checkpoint whose tensor of scales %s is refused', async (fault, change) => {
  using scratch = temporaryFolder()
  const failure = await failureOf(converted(await published(scratch.path, change), 'q8_0'))
  expect(failure).toMatchObject({ code: 'bad_model', message: expect.stringContaining(`${SCALES} ${fault}`) })
})
