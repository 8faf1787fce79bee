/** LFM2's configurations and files. tests/reference/architectures.test.ts checks what it computes. */
import { readFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { expect, test } from 'vitest'
import { GgmlType } from '../../../src-main/formats/ggml-types'
import { readGguf } from '../../../src-main/formats/gguf'
import { bool, u32 } from '../../../src-main/models/convert/plan'
import { findHuggingFaceType } from '../../../src-main/models/families/registry'
import { checkTrainable } from '../../../src-main/models/supported'
import { temporaryFolder } from '../../support/app'
import { alterGguf, failureOf } from '../../support/model-files'
import { TINY_LLAMA, tinyModel } from '../../support/models'

async function planWith(name: string, changes: object) {
  const config = JSON.parse(readFileSync(resolve(TINY_LLAMA, '../architectures', name, 'config.json'), 'utf8'))
  return findHuggingFaceType(config.model_type)!.plan({ ...config, ...changes })
}

test("the first checkpoints' spelling of config.json means the same as today's", async () => {
  const today = { tie_word_embeddings: false, rope_parameters: { rope_theta: 500 }, intermediate_size: 120 }
  const first = {
    ...{ tie_embedding: false, rope_parameters: undefined, rope_theta: 500, block_ff_dim: 120 },
    ...{ layer_types: undefined, full_attn_idxs: [1] },
  }
  expect(await planWith('lfm2', first)).toEqual(await planWith('lfm2', today))
})

test.each([
  [{ block_ffn_dim_multiplier: 1, block_multiple_of: 256 }, 4608],
  [{ block_ffn_dim_multiplier: null }, 4437],
  [{ block_auto_adjust_ff_dim: false }, 6656],
])('with %o, an MLP that is declared as 6,656 wide is %i wide', async (changes, inner) => {
  const { metadata } = await planWith('lfm2', { ...changes, intermediate_size: 6656 })
  expect(metadata['lfm2.feed_forward_length']).toEqual(u32(inner))
})

test.each([
  ['lfm2', { conv_bias: true }, 'its convolutions have biases'],
  ['lfm2', { layer_types: ['conv', 'sliding_attention', 'conv'] }, '"sliding_attention"'],
  ['lfm2', { layer_types: ['conv'] }, '1 of its 3 layers'],
  ['lfm2moe', { routed_scaling_factor: 2 }, 'routed_scaling_factor'],
  ['lfm2moe', { norm_topk_prob: false }, 'norm_topk_prob'],
  ['lfm2moe', { use_expert_bias: false }, 'use_expert_bias'],
])('a checkpoint of %s with %o is refused', async (name, changes, reason) => {
  expect((await failureOf(planWith(name, changes))).message).toContain(reason)
})

test.each([
  ['lfm2', 'attention.causal', bool(false), 'bidirectional attention'],
  ['lfm2', 'attention.sliding_window', u32(8), 'a sliding window'],
  ['lfm2', 'shortconv.l_cache', u32(17), 'a convolution of length 17'],
  ['lfm2moe', 'expert_gating_func', u32(1), 'not a sigmoid'],
])('a GGUF file of %s with another %s is refused', async (name, key, value, reason) => {
  using folder = temporaryFolder()
  const changes = { [`${name}.${key}`]: value }
  const path = await alterGguf(await tinyModel('f32', name), join(folder.path, 'other.gguf'), changes)
  expect(await failureOf(readGguf(path).then(checkTrainable))).toMatchObject({
    code: 'unsupported_model',
    message: expect.stringContaining(reason),
  })
})

test('a quantized conversion keeps its convolutions in f32, as the kernels need', async () => {
  const { tensors } = await readGguf(await tinyModel('q4_0', 'lfm2'))
  expect(tensors.get('blk.0.shortconv.conv.weight')).toMatchObject({ type: GgmlType.F32, shape: [3, 64] })
  expect(tensors.get('blk.0.shortconv.in_proj.weight')!.type).toBe(GgmlType.Q4_0)
})
