/** Phi-3, Phi-3.5 and Phi-4. One matrix gives the query, key and value, and another gives the gate and up. */
import { z } from 'zod'
import type { Gguf } from '../../formats/gguf'
import { hasLongRope, LONG_FACTORS, SHORT_FACTORS } from '../../formats/long-rope'
import { SILU } from '../../tensor/activations'
import { planDecoder } from '../convert/decoder'
import { parse } from '../convert/folder'
import type { LayerPlanner } from '../convert/layer-planner'
import { type Plan, type PlannedTensor, u32 } from '../convert/plan'
import { planRope } from '../convert/rope'
import { attention } from '../layers/attention'
import { decoder } from '../layers/decoder'
import { fusedMlp } from '../layers/mlp'
import { settingsOf } from '../layers/settings'
import type { ModelSpec } from '../model-spec'
import type { Family } from './family'

const architecture = 'phi3'

/** llama.cpp ignores Phi's sliding window, and so the engine does. */
function readSpec(gguf: Gguf): ModelSpec {
  const setting = settingsOf(gguf)
  return decoder(gguf, {
    pairs: 'halves',
    gate: 'swiglu',
    ropeFactors: hasLongRope(gguf) ? [SHORT_FACTORS, LONG_FACTORS] : [],
    attention: (usual) => attention({ ...usual, isFused: true }),
    feedForward: fusedMlp({
      width: setting('embedding_length'),
      inner: setting('feed_forward_length'),
      activation: SILU,
    }),
  })
}

function layer({ sizes, norm, weight }: LayerPlanner): PlannedTensor[] {
  const { width, inner, heads, kvHeads, headSize } = sizes
  return [
    norm('input_layernorm', 'attn_norm'),
    weight('self_attn.qkv_proj', 'attn_qkv', [(heads + 2 * kvHeads) * headSize, width]),
    weight('self_attn.o_proj', 'attn_output', [width, width]),
    norm('post_attention_layernorm', 'ffn_norm'),
    weight('mlp.gate_up_proj', 'ffn_up', [2 * inner, width]),
    weight('mlp.down_proj', 'ffn_down', [width, inner]),
  ]
}

/** The first checkpoints call LongRoPE "su" or "yarn", and transformers renames both. */
const Kind = z.string().transform((kind) => (kind === 'su' || kind === 'yarn' ? 'longrope' : kind))
const Scaling = z.looseObject({ type: Kind.nullish(), rope_type: Kind.nullish() }).nullish()
const Config = z.looseObject({
  hidden_size: z.int().min(1),
  num_attention_heads: z.int().min(1),
  max_position_embeddings: z.int32().min(1).default(4096),
  original_max_position_embeddings: z.int32().min(1).default(4096),
  sliding_window: z.int32().min(1).nullish(),
  rope_scaling: Scaling,
  rope_parameters: Scaling,
})

function planPhi3(fields: object): Plan {
  const config = parse('config.json', Config, { rms_norm_eps: 1e-5, ...fields })
  const headSize = config.hidden_size / config.num_attention_heads
  const rope = planRope(config, architecture, headSize, { partial: true, longRope: true })
  // Older versions of llama.cpp require the window's key, and take 0 as no window.
  const metadata = { 'attention.sliding_window': u32(config.sliding_window ?? 0) }
  return planDecoder(config, { architecture, activations: ['silu'], layer, rope, metadata })
}

export const phi3: Family = {
  architecture,
  brands: ['Phi'],
  readSpec,
  huggingFace: [{ modelType: 'phi3', className: 'Phi3ForCausalLM', builtIn: true, plan: planPhi3 }],
}
