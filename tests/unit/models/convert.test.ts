import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeEach, describe, expect, test } from 'vitest'
import { toFloat32 } from '../../../src-main/formats/floats'
import { GgmlType } from '../../../src-main/formats/ggml-types'
import { type Gguf, readGguf, readTensor } from '../../../src-main/formats/gguf'
import { sha256OfFile } from '../../../src-main/formats/sha256'
import { convert } from '../../../src-main/models/convert/convert'
import { checkTrainable } from '../../../src-main/models/supported'
import { temporaryFolder } from '../../support/app'
import { failureOf, type Json, ModelFolder, tinyWeights, type Weights } from '../../support/model-files'
import { tinyModel } from '../../support/models'

let model: ModelFolder
let out: string
beforeEach(() => {
  const folder = temporaryFolder()
  model = new ModelFolder(join(folder.path, 'tiny-llama'))
  out = join(folder.path, 'out', 'model.gguf')
  return () => folder[Symbol.dispose]()
})

async function converted(context = {}): Promise<Gguf> {
  await convert({ source: model.path, quant: 'f32', out, threads: 1 }, context)
  return readGguf(out)
}

async function expectSameAsOriginal(): Promise<void> {
  expect(await sha256OfFile((await converted()).path)).toBe(await sha256OfFile(await tinyModel()))
}

async function expectRefusal(code: string, words: string): Promise<void> {
  const failure = await failureOf(converted())
  expect(failure.message).toContain(words)
  expect(failure.code).toBe(code)
  expect(readdirSync(join(out, '..'))).toEqual([])
}

const floatsOf = async (gguf: Gguf, name: string) => new Float32Array((await readTensor(gguf, name)).buffer)

describe('weights', () => {
  test('q and k are interleaved within each head, and all else keeps its order', async () => {
    const [gguf, weights] = [await converted(), await tinyWeights()]
    const inHead = [0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15]
    const interleaved = (row: number) => row - (row % 16) + inHead[row % 16]!
    const same = (row: number) => row
    for (const [to, from, sourceRow] of [
      ['blk.1.attn_q', 'model.layers.1.self_attn.q_proj', interleaved],
      ['blk.1.attn_k', 'model.layers.1.self_attn.k_proj', interleaved],
      ['blk.1.attn_v', 'model.layers.1.self_attn.v_proj', same],
      ['blk.0.ffn_gate', 'model.layers.0.mlp.gate_proj', same],
      ['blk.0.ffn_norm', 'model.layers.0.post_attention_layernorm', same],
      ['output', 'lm_head', same],
    ] as const) {
      const source = toFloat32(GgmlType.BF16, weights[`${from}.weight`]!.data)
      const expected = source.map((_, at) => source[sourceRow(Math.floor(at / 96)) * 96 + (at % 96)]!)
      expect(await floatsOf(gguf, `${to}.weight`), to).toEqual(expected)
    }
  })

  test('shards give the same file', async () => {
    await model.shard()
    await expectSameAsOriginal()
  })

  test('F32 weights and the buffers of old checkpoints give the same file', async () => {
    await model.changeWeights((weights) => {
      for (const weight of Object.values(weights)) {
        Object.assign(weight, { dtype: 'F32', data: new Uint8Array(toFloat32(GgmlType.BF16, weight.data).buffer) })
      }
      weights['model.layers.0.self_attn.rotary_emb.inv_freq'] = { dtype: 'F32', shape: [8], data: new Uint8Array(32) }
    })
    await expectSameAsOriginal()
  })

  test.each([['model.embed_tokens.weight'], ['lm_head.weight'], ['model.embed_tokens.weight', 'lm_head.weight']])(
    'a tied output is stored once, whichever name it was saved under (%#)',
    async (...names) => {
      const embedding = (await tinyWeights())['model.embed_tokens.weight']!
      await model.set('config.json', { tie_word_embeddings: true }).changeWeights((weights) => {
        delete weights['model.embed_tokens.weight']
        delete weights['lm_head.weight']
        for (const name of names) weights[name] = embedding
      })
      const gguf = await converted()
      checkTrainable(gguf)
      expect(gguf.tensors.has('output.weight')).toBe(false)
      expect(await floatsOf(gguf, 'token_embd.weight')).toEqual(toFloat32(GgmlType.BF16, embedding.data))
    },
  )

  const norm = 'model.norm.weight'
  test.each<[string, string, (weights: Weights) => unknown]>([
    ['lm_head.weight is missing', 'bad_model', (weights) => delete weights['lm_head.weight']],
    ['model.norm.bias has no place', 'unsupported_model', (weights) => (weights['model.norm.bias'] = weights[norm]!)],
    ['as F8_E4M3', 'unsupported_model', (weights) => (weights[norm]!.dtype = 'F8_E4M3')],
    ['is 2 × 48, where config.json implies 96', 'bad_model', (weights) => (weights[norm]!.shape = [2, 48])],
  ])('refused: %s', async (words, code, change) => {
    await model.changeWeights(change)
    await expectRefusal(code, words)
  })

  test('a missing shard is named', async () => {
    await model.shard()
    model.remove('model-2.safetensors')
    await expectRefusal('bad_model', 'the shard model-2.safetensors is missing')
  })

  test('an index cannot name a file outside its folder', async () => {
    await model.shard()
    model.set('model.safetensors.index.json', { weight_map: { [norm]: '../other.safetensors' } })
    await expectRefusal('bad_model', 'beside the index')
  })

  test('pickles are never opened', async () => {
    model.remove('model.safetensors').write('pytorch_model.bin', 'pickle')
    await expectRefusal('unsupported_model', 'PyTorch pickles')
  })
})

describe('config.json', () => {
  const llama3 = { factor: 8, low_freq_factor: 1, high_freq_factor: 4, original_max_position_embeddings: 64 }

  test("Llama 3's scaling gives the divisors that llama.cpp's converter gives", async () => {
    const divisors = await floatsOf(await converted(), 'rope_freqs.weight')
    expect([...divisors]).toEqual(
      [1, 1.293976, 7.667385, 8, 8, 8, 8, 8].map((value) => expect.closeTo(value, 5) as number),
    )
  })

  test('the layout of transformers 4 gives the same file as that of 5', async () => {
    const rope = { rope_parameters: undefined, rope_theta: 10000, rope_scaling: { ...llama3, rope_type: 'llama3' } }
    model.set('config.json', { ...rope, head_dim: undefined, dtype: undefined, torch_dtype: 'bfloat16' })
    await expectSameAsOriginal()
  })

  test.each([
    { rope_parameters: { rope_type: 'linear', factor: 4, rope_theta: 5e5 } },
    { rope_parameters: undefined, rope_scaling: { type: 'linear', factor: 4 }, rope_theta: 5e5 },
  ])('linear scaling and the base are kept: %j', async (rope) => {
    model.set('config.json', rope)
    const gguf = await converted()
    const values = ['scaling.type', 'scaling.factor', 'freq_base'].map((key) => gguf.value(`llama.rope.${key}`)?.value)
    expect(values).toEqual(['linear', 4, 5e5])
    expect(gguf.tensors.has('rope_freqs.weight')).toBe(false)
  })

  test("Mistral's context ends where its sliding window does", async () => {
    model.set('config.json', { model_type: 'mistral', architectures: ['MistralForCausalLM'], sliding_window: 128 })
    expect((await converted()).number('llama.context_length')).toBe(128)
  })

  test('text files as Windows editors save them give the same file', async () => {
    const asOnWindows = (name: string) =>
      `\ufeff${readFileSync(join(model.path, name), 'utf8').replaceAll('\n', '\r\n')}`
    model.write('config.json', Buffer.from(asOnWindows('config.json'), 'utf16le'))
    for (const name of ['tokenizer.json', 'chat_template.jinja']) model.write(name, asOnWindows(name))
    await expectSameAsOriginal()
  })

  test.each<[Json, string, string]>([
    [{ model_type: 'gpt2' }, 'unsupported_model', 'its architecture is "gpt2"'],
    [{ architectures: ['LlamaForSequenceClassification'] }, 'unsupported_model', 'LlamaForSequenceClassification'],
    [{ auto_map: { AutoModelForCausalLM: 'own.Model' } }, 'unsupported_model', 'Python code of its own'],
    [{ quantization_config: { bits: 4 } }, 'unsupported_model', 'already quantized'],
    [{ attention_bias: true }, 'unsupported_model', 'biases'],
    [{ hidden_act: 'gelu' }, 'unsupported_model', '"gelu"'],
    [{ rope_parameters: { rope_type: 'dynamic', factor: 4 } }, 'unsupported_model', '"dynamic"'],
    [{ partial_rotary_factor: 0.5 }, 'unsupported_model', 'only a part of each head'],
    [{ rope_parameters: { rope_type: 'llama3', factor: 8 } }, 'bad_model', '"low_freq_factor"'],
    [{ hidden_size: undefined }, 'bad_model', '"hidden_size" in config.json'],
    [{ num_hidden_layers: 1e9 }, 'bad_model', '"num_hidden_layers"'],
    [{ num_hidden_layers: 1 }, 'unsupported_model', 'has no place'],
    [{ num_key_value_heads: 4 }, 'bad_model', '4 KV heads among 6'],
    [{ tie_word_embeddings: true }, 'bad_model', 'but they differ'],
  ])('%j is refused', async (fields, code, words) => {
    model.set('config.json', fields)
    await expectRefusal(code, words)
  })
})

test('a cancelled conversion leaves no file', async () => {
  const controller = new AbortController()
  const failure = await failureOf(converted({ signal: controller.signal, report: () => controller.abort() }))
  expect(failure.code).toBe('cancelled')
  expect(existsSync(out)).toBe(false)
  expect(readdirSync(join(out, '..'))).toEqual([])
})
