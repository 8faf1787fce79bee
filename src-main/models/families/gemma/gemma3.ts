/** Gemma 3's decoder. */
import { z } from 'zod'
import type { Gguf } from '../../../formats/gguf'
import { qkNorms } from '../../convert/decoder'
import { parse, unsupported } from '../../convert/folder'
import { f32, type Plan } from '../../convert/plan'
import { decoder } from '../../layers/decoder'
import { settingsOf } from '../../layers/settings'
import type { ModelSpec } from '../../model-spec'
import type { Family } from '../family'
import { GemmaConfig, gemmaTraits, type Generation, planGemma, Positive } from './shared'

const generation: Generation = { architecture: 'gemma3', layersOf27B: 62, extraNorms: qkNorms }

/** The layer counts of the 4B, 12B and 27B models, which have a vision tower in transformers. */
const LAYERS_WITH_VISION = [34, 48, 62]

const DEFAULT_LOCAL_BASE = 10_000

/** The defaults are llama.cpp's, which older files rely on. */
function readSpec(gguf: Gguf): ModelSpec {
  const setting = settingsOf(gguf)
  const window = gguf.number('gemma3.attention.sliding_window')
  const period = setting('attention.sliding_window_pattern', 6)
  const rotation = { base: setting('rope.freq_base_swa', DEFAULT_LOCAL_BASE), scale: 1 }
  const spec = decoder(gguf, {
    ...gemmaTraits(gguf, generation),
    qkNorms: true,
    nonCausalTiles: true,
    logitCap: gguf.number('gemma3.final_logit_softcapping'),
    sliding: window ? { window, period, rotation } : undefined,
  })
  return { ...spec, hasVision: LAYERS_WITH_VISION.includes(spec.layers.length) }
}

const Rope = z.looseObject({ rope_theta: Positive.optional(), rope_type: z.string().optional() })
const Config = GemmaConfig.extend({
  // The `text_config` of the 4B model leaves these to transformers' defaults.
  vocab_size: z.int().default(262_208),
  num_attention_heads: z.int().default(8),
  final_logit_softcapping: Positive.nullish(),
  sliding_window_pattern: z.int32().min(1).default(6),
  rope_local_base_freq: Positive.default(DEFAULT_LOCAL_BASE),
  /** transformers 5 writes the RoPE settings of both kinds of layer here. */
  rope_parameters: z.object({ full_attention: Rope, sliding_attention: Rope }).nullish(),
})

function planGemma3(fields: object): Plan {
  const config = parse('config.json', Config, fields)
  const { full_attention, sliding_attention: local } = config.rope_parameters ?? {}
  if ((local?.rope_type ?? 'default') !== 'default') throw unsupported('its sliding windows have RoPE scaling')
  const global = { max_position_embeddings: 131_072, rope_theta: 1e6, ...config, rope_parameters: full_attention }
  return planGemma(generation, global, config.sliding_window_pattern, {
    'rope.freq_base_swa': f32(local?.rope_theta ?? config.rope_local_base_freq),
    ...(config.final_logit_softcapping && { final_logit_softcapping: f32(config.final_logit_softcapping) }),
  })
}

export const gemma3: Family = {
  architecture: generation.architecture,
  brands: ['Gemma'],
  readSpec,
  huggingFace: [
    {
      modelType: 'gemma3_text',
      className: 'Gemma3ForCausalLM',
      wrappers: [{ modelType: 'gemma3', className: 'Gemma3ForConditionalGeneration' }],
      plan: planGemma3,
    },
  ],
}
