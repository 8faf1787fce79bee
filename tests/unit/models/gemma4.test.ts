/** What is particular to Gemma 4. `reference/architectures.test.ts` compares its tiny models with transformers. */
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeEach, describe, expect, test } from 'vitest'
import { readGguf, readTensor, type TensorToWrite, writeGguf } from '../../../src-main/formats/gguf'
import { Random } from '../../../src-main/formats/random'
import { Lora } from '../../../src-main/models/adapters/lora'
import { PEFT_FILES, readPeft, writePeft } from '../../../src-main/models/adapters/peft'
import { convert } from '../../../src-main/models/convert/convert'
import { bool, i32, u32 } from '../../../src-main/models/convert/plan'
import { planConversion } from '../../../src-main/models/convert/plan-conversion'
import { tokenizerMetadata } from '../../../src-main/models/convert/tokenizer'
import { TokenType } from '../../../src-main/models/convert/vocabulary'
import { PER_LAYER_TABLE } from '../../../src-main/models/families/gemma4/per-layer-inputs'
import { FullWeights } from '../../../src-main/models/full-weights'
import { LanguageModel } from '../../../src-main/models/language-model'
import { layerTotal } from '../../../src-main/models/model-spec'
import { checkTrainable } from '../../../src-main/models/supported'
import { Device } from '../../../src-main/tensor/device'
import { Graph } from '../../../src-main/tensor/graph'
import { Weights } from '../../../src-main/tensor/weights'
import { openVocabulary } from '../../../src-main/tokenization/vocabulary'
import { fixture } from '../../reference/fixtures'
import { readRecording, RECORDED_RATE, RECORDED_RECIPE } from '../../reference/recordings'
import { temporaryFolder } from '../../support/app'
import { portablePath, randomValues, relativeError, training } from '../../support/engine'
import { alterGguf, failureOf, type Json, ModelFolder } from '../../support/model-files'
import { tinyModel } from '../../support/models'

const { options } = portablePath
const [small, mixture] = [await readRecording('gemma4'), await readRecording('gemma4-experts')]
type Recording = typeof small

let at: (name: string) => string
beforeEach(() => {
  const folder = temporaryFolder()
  at = (name) => join(folder.path, name)
  return () => folder[Symbol.dispose]()
})

async function converted({ path }: ModelFolder): Promise<string> {
  await convert({ source: path, quant: 'f32', out: at('converted.gguf'), threads: 1 })
  return at('converted.gguf')
}

/** Expects a file to give the first loss that PEFT gave. */
async function expectRecordedLoss(path: string, { example, losses, adapter }: Recording): Promise<void> {
  using model = await LanguageModel.load(path, options)
  using run = training(model, new Lora(model, adapter), [example], { ...RECORDED_RECIPE, epochs: 1 })
  const taken = []
  for await (const { loss } of run.steps(RECORDED_RATE)) taken.push(loss!)
  expect(relativeError(taken, losses.slice(0, 1))).toBeLessThan(1e-5)
}

describe('the published forms', () => {
  test('a config.json may give the sizes of full attention once, as the first checkpoints do', async () => {
    const folder = new ModelFolder(at('model'), 'gemma4-experts')
    folder.set('config.json', { per_layer_config: undefined, global_head_dim: 16, num_global_key_value_heads: 1 })
    await expectRecordedLoss(await converted(folder), mixture)
  })

  test('a checkpoint may hold keys and values for a layer that reuses earlier ones', async () => {
    const folder = await new ModelFolder(at('model'), 'gemma4-experts').changeWeights((weights) => {
      for (const part of ['k_proj', 'k_norm'])
        weights[`model.layers.2.self_attn.${part}.weight`] = weights[`model.layers.1.self_attn.${part}.weight`]!
    })
    await expectRecordedLoss(await converted(folder), mixture)
  })

  test("llama.cpp's converter keeps those, and writes one count of KV heads and signed lists", async () => {
    const changes = {
      'gemma4.attention.head_count_kv': u32(2),
      'gemma4.feed_forward_length': i32([32, 32, 32, 64, 64, 64]),
    }
    const added = { 'blk.3.attn_k.weight': 8, 'blk.4.attn_k_norm.weight': 8, 'blk.5.attn_v.weight': 8 }
    await expectRecordedLoss(await alterGguf(small.path, at('theirs.gguf'), changes, { added }), small)
  })

  test("the experts' gate and up may be two stacks, and are then still one parameter in PEFT", async () => {
    const gguf = await readGguf(mixture.path)
    const tensors: TensorToWrite[] = []
    for (const tensor of gguf.tensors.values()) {
      const bytes = await readTensor(gguf, tensor.name)
      if (!tensor.name.includes('gate_up')) tensors.push({ ...tensor, data: () => bytes })
      else {
        const [width, rows, count] = tensor.shape as [number, number, number]
        const size = bytes.length / count / 2
        for (const [half, part] of ['gate', 'up'].entries()) {
          const own = (_: unknown, expert: number) => bytes.subarray((2 * expert + half) * size).subarray(0, size)
          const [name, shape] = [tensor.name.replace('gate_up', part), [width, rows / 2, count]]
          tensors.push({ ...tensor, name, shape, data: () => Buffer.concat(Array.from({ length: count }, own)) })
        }
      }
    }
    await writeGguf(at('apart.gguf'), gguf.metadata(), tensors)
    using apart = await LanguageModel.load(at('apart.gguf'), options)

    await writePeft(at('joined'), mixture.spec, mixture.adapter, 'tiny')
    const adapter = await readPeft(at('joined'), apart.spec)
    await expectRecordedLoss(at('apart.gguf'), { ...mixture, adapter })
    await writePeft(at('apart'), apart.spec, adapter, 'tiny')
    await expectRecordedLoss(mixture.path, { ...mixture, adapter: await readPeft(at('apart'), mixture.spec) })
    const config = JSON.parse(readFileSync(join(at('apart'), PEFT_FILES[0]), 'utf8'))
    expect(config.rank_pattern['model.layers.0.experts.gate_up_proj']).toBe(2 * config.r)
  })
})

describe('what cannot be trained is refused', () => {
  const [sliding, full] = ['sliding_attention', 'full_attention']
  const ropes = { [sliding]: { rope_theta: 100 }, [full]: { rope_theta: 50, rope_type: 'proportional' } }
  test.each<[string, Json]>([
    ['its attention looks ahead', { use_bidirectional_attention: 'all' }],
    ['share keys in a pattern that GGUF cannot express', { layer_types: [full, sliding, full] }],
    ['heads of different sizes', { per_layer_config: { 1: { head_dim: 16 }, 2: { head_dim: 32 } } }],
    ['a vocabulary of their own', { vocab_size_per_layer_input: 300 }],
    ['its RoPE is of type "yarn"', { rope_parameters: { ...ropes, [full]: { rope_theta: 50, rope_type: 'yarn' } } }],
    ['its sliding windows have RoPE scaling', { rope_parameters: { ...ropes, [sliding]: ropes[full] } }],
  ])('a checkpoint: %s', async (words, fields) => {
    const folder = new ModelFolder(at('model'), 'gemma4-experts').set('config.json', fields)
    const { code, message } = await failureOf(planConversion(folder.path))
    expect([code, message]).toEqual(['unsupported_model', expect.stringContaining(words)])
  })

  test.each([
    ['share the keys of another kind of layer', 'attention.shared_kv_layers', u32(4)],
    ['RoPE on only a part of each head', 'rope.dimension_count_swa', u32(4)],
    ['whether it has a sliding window', 'attention.sliding_window_pattern', bool([true])],
  ])('a GGUF file: %s', async (words, key, value) => {
    const path = await alterGguf(small.path, at('other.gguf'), { [`gemma4.${key}`]: value })
    expect((await failureOf(readGguf(path).then(checkTrainable))).message).toContain(words)
  })

  test("a PEFT adapter of the experts' down projection, which would mean something else in llama.cpp", async () => {
    await writePeft(at('peft'), mixture.spec, mixture.adapter, 'tiny')
    const config = { peft_type: 'LORA', target_parameters: ['experts.gate_up_proj', 'experts.down_proj'] }
    writeFileSync(join(at('peft'), PEFT_FILES[0]), JSON.stringify(config))
    expect((await failureOf(readPeft(at('peft'), mixture.spec))).message).toContain('it adapts experts.down_proj')
  })
})

describe('memory', () => {
  test('the per-layer embeddings are not loaded, and shared keys are cached once', async () => {
    using model = await LanguageModel.load(small.path, options)
    const all = [...model.gguf.tensors.values()].reduce((total, { bytes }) => total + bytes, 0)
    expect(all - model.weightBytes).toBe(4 * 352 * 6 * 8)
    expect(() => model.weight(PER_LAYER_TABLE)).toThrow('no tensor')
    // Two sliding layers and a full one have keys and values of their own, for two heads.
    expect(layerTotal(model.spec, 'cacheFloats')).toBe(2 * 2 * (8 + 8 + 16))
  })

  test('a quantized table that stays in its file gives the rows of one that is loaded', async () => {
    const [gguf, name] = [await readGguf(await tinyModel('q8_0')), 'token_embd.weight']
    using device = new Device(options)
    async function rowsOf(lookupTables: string[]) {
      using weights = await Weights.load(device, gguf, lookupTables)
      using graph = new Graph(device)
      return await graph.evaluate(weights.rows(graph, name, Int32Array.of(351, 7, 0, 7)))
    }
    expect(await rowsOf([name])).toEqual(await rowsOf([]))
  })

  test('the gradient is the same wherever checkpointing ends, even amid layers that share keys', async () => {
    using model = await LanguageModel.load(small.path, options)
    const tokens = small.tokens.length
    const gradients = []
    model.activationBudget = model.minBytes(tokens) + 1
    for (const [kept, layer] of model.spec.layers.toReversed().entries()) {
      expect(model.keptLayers(tokens)).toBe(kept)
      using run = training(model, await FullWeights.of(model), [small.example], { tuning: 'full' })
      await run.learner.accumulate(run.source.batch(1))
      gradients.push(run.learner.gradient.read())
      model.activationBudget += 4 * tokens * layer.activationFloats
    }
    for (const gradient of gradients) expect(relativeError(gradient, gradients.at(-1)!)).toBeLessThan(1e-5)
  })
})

test("full tuning has the loss's slope in the weights that only Gemma 4 has", async () => {
  using model = await LanguageModel.load(mixture.path, options)
  using run = training(model, await FullWeights.of(model), [mixture.example], { tuning: 'full' })
  const { byName } = run.tuning.parameters
  expect(byName.has('blk.0.layer_output_scale.weight')).toBe(false)
  await run.learner.accumulate(run.source.batch(1))
  async function summedLoss(): Promise<number> {
    let sum = 0
    for await (const [, [predicted]] of run.policy.predict(run.rows.all)) for (const each of predicted!) sum -= each
    return sum
  }

  const outside = [PER_LAYER_TABLE, 'per_layer_model_proj.weight', 'per_layer_proj_norm.weight']
  for (const name of [...outside, 'blk.2.ffn_down_exps.scale', 'blk.2.ffn_gate_inp.scale', 'blk.1.attn_k.weight']) {
    const weight = byName.get(name)!
    const [values, gradient] = [weight.read(), weight.gradient!.read()]
    // Leaning the direction uphill keeps the slope well above the loss's rounding.
    const direction = randomValues(new Random(0, name), values.length).map(
      (each, at) => each + Math.sign(gradient[at]!),
    )
    // A longer step would send some token to other experts.
    const step = 1e-3 / Math.max(1, Math.hypot(...gradient))
    const lossAt = (distance: number) => {
      weight.write(values.map((value, index) => value + distance * direction[index]!))
      return summedLoss()
    }
    const slope = ((await lossAt(step)) - (await lossAt(-step))) / (2 * step)
    weight.write(values)
    const ours = gradient.reduce((sum, each, index) => sum + each * direction[index]!, 0)
    expect.soft(relativeError([ours], [slope]), name).toBeLessThan(0.03)
  }
})

describe('the tokenizer', () => {
  const stored = (name: string) => JSON.parse(readFileSync(fixture(`../tokenizers/${name}.json`), 'utf8'))
  const withTokenizer = (fields: Json = {}) =>
    new ModelFolder(at('model'), 'gemma4')
      .write('tokenizer.json', JSON.stringify({ ...stored('ranked'), ...fields }))
      .write('tokenizer_config.json', '{"bos_token": "<s>", "eos_token": "</s>"}')

  test("llama.cpp gives transformers' tokens, which follow the order of the merges", async () => {
    using vocabulary = await openVocabulary(await converted(withTokenizer()))
    const texts: string[] = stored('expected').texts
    expect(texts.map((text) => vocabulary.tokenize(text, false))).toEqual(stored('ranked-tokens'))
  })

  test('a merge across a newline, which llama.cpp would not make, is refused', async () => {
    const { model } = stored('ranked')
    const folder = withTokenizer({ model: { ...model, merges: [...model.merges, [')!', '\n\n']] } })
    expect((await failureOf(converted(folder))).message).toContain('joins a newline to other text')
  })

  test('the markup of tool calls stays visible, suppressed tokens are listed, and a BOS is added', async () => {
    const added_tokens = ['<|tool_call>', '<turn|>'].map((content, n) => ({ id: 352 + n, content, special: true }))
    const folder = withTokenizer({ added_tokens }).write('generation_config.json', '{"suppress_tokens": [5, 9]}')
    const metadata = await tokenizerMetadata(folder.path, 354, '', 'ranked')
    const types = metadata['tokenizer.ggml.token_type']!.value as number[]
    expect(types.slice(352)).toEqual([TokenType.userDefined, TokenType.control])
    expect(metadata['tokenizer.ggml.suppress_tokens']).toEqual(i32([5, 9]))
    expect(metadata['tokenizer.ggml.add_bos_token']).toEqual(bool(true))
  })
})
