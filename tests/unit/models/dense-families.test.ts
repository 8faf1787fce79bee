/** What tests/reference cannot show of Granite, Phi, SmolLM3 and Ministral: other configurations, and refusals. */
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { readGguf } from '../../../src-main/formats/gguf'
import { Random } from '../../../src-main/formats/random'
import { freshAdapter } from '../../../src-main/models/adapters/adapter'
import { readPeft, writePeft } from '../../../src-main/models/adapters/peft'
import { planConversion } from '../../../src-main/models/convert/plan-conversion'
import { readModelSpec } from '../../../src-main/models/supported'
import { temporaryFolder } from '../../support/app'
import { randomValues } from '../../support/engine'
import { failureOf } from '../../support/model-files'
import { TINY_LLAMA, tinyModel } from '../../support/models'

const configOf = (name: string) =>
  JSON.parse(readFileSync(join(TINY_LLAMA, '../architectures', name, 'config.json'), 'utf8'))

async function planWith(name: string, changes: object) {
  using folder = temporaryFolder()
  writeFileSync(join(folder.path, 'config.json'), JSON.stringify({ ...configOf(name), ...changes }))
  return await planConversion(folder.path)
}

const ropeOf = (name: string, changes: object) => ({
  rope_parameters: { ...configOf(name).rope_parameters, ...changes },
})

const LLAMA_3_ROPE = {
  rope_type: 'llama3',
  factor: 8,
  low_freq_factor: 1,
  high_freq_factor: 4,
  original_max_position_embeddings: 64,
}

test.each([
  ['granite-4', { layer_types: ['mamba', 'attention'] }, 'Mamba layers'],
  ['granite-4', { num_local_experts: 4 }, 'mixture of experts'],
  ['granite', { attention_bias: true }, 'biases'],
  ['smollm3', { no_rope_layers: [1, 0, 1, 0] }, 'not every fourth one'],
  ['smollm3', { use_sliding_window: true }, 'sliding windows'],
  ['smollm3', ropeOf('smollm3', { beta_fast: 16 }), 'its own betas'],
  ['smollm3', ropeOf('smollm3', { attention_factor: 1 }), 'its own betas or attention factor'],
  ['mistral3', ropeOf('mistral3', { truncate: false }), '"truncate": false'],
  ['granite', { rope_parameters: { ...configOf('phi3').rope_parameters, partial_rotary_factor: 1 } }, '"longrope"'],
  ['phi3', ropeOf('phi3', { long_factor: [1, 2] }), '6 short and long RoPE factors'],
  ['phi3', { rope_parameters: LLAMA_3_ROPE }, '"llama3"'],
  ['qwen3', { rope_parameters: LLAMA_3_ROPE }, '"llama3"'],
  ['smollm3', { rope_parameters: LLAMA_3_ROPE }, 'Llama 3'],
  ['gemma4-experts', { top_k_experts: 99 }, 'uses 99 of'],
])('%s with %j is refused', async (name, changes, words) => {
  expect((await failureOf(planWith(name, changes))).message).toContain(words)
})

test.each(['longrope', 'su'])(
  "Phi's published layout, with its own code and the type %s, has the same plan",
  async (type) => {
    const { rope_theta, partial_rotary_factor, short_factor, long_factor } = configOf('phi3').rope_parameters
    const { metadata, computed } = await planWith('phi3', {
      ...{ rope_parameters: undefined, rope_theta, partial_rotary_factor },
      rope_scaling: { type, short_factor, long_factor },
      auto_map: { AutoModelForCausalLM: 'modeling_phi3.Phi3ForCausalLM' },
    })
    const usual = await planWith('phi3', {})
    expect([metadata, computed]).toEqual([usual.metadata, usual.computed])
  },
)

test("Phi's context ends with its sliding window, which llama.cpp does not apply", async () => {
  expect((await planWith('phi3', { sliding_window: 47 })).metadata['phi3.context_length']!.value).toBe(47)
})

test.each([[['gate', 'up', 'q']], [['up']]] as const)(
  "an adapter of Granite 4's %j comes back from PEFT's joined matrix",
  async (targets) => {
    using folder = temporaryFolder()
    const spec = readModelSpec(await readGguf(await tinyModel('f32', 'granite-4')))
    const adapter = freshAdapter(spec, { rank: 3, alpha: 5, seed: 0, targets: [...targets] })
    for (const [name, { b }] of adapter.layers) b.set(randomValues(new Random(0, name), b.length))
    await writePeft(folder.path, spec, adapter, 'tiny')
    expect(await readPeft(folder.path, spec)).toEqual(adapter)
  },
)
