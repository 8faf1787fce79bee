/** SmolLM3: Llama, in which every fourth layer has no RoPE. */
import { z } from 'zod'
import { planDecoder, usualNorms } from '../convert/decoder'
import { parse, unsupported } from '../convert/folder'
import type { Plan } from '../convert/plan'
import { attention } from '../layers/attention'
import { decoder } from '../layers/decoder'
import type { Family } from './family'

const architecture = 'smollm3'

/** llama.cpp fixes this period, and GGUF has no key for it. */
const PERIOD = 4
const skipsRope = (layer: number) => (layer + 1) % PERIOD === 0

const Config = z.object({
  /** Despite its name, this holds 1 for each layer that has RoPE. */
  no_rope_layers: z.array(z.number()).nullish(),
  no_rope_layer_interval: z.number().default(PERIOD),
  layer_types: z.array(z.string()).nullish(),
  use_sliding_window: z.boolean().nullish(),
})

function planSmolLm3(fields: object): Plan {
  const config = parse('config.json', Config, fields)
  const isUsual =
    config.no_rope_layers?.every((hasRope, layer) => !hasRope === skipsRope(layer)) ??
    config.no_rope_layer_interval === PERIOD
  if (!isUsual) throw unsupported('its layers without RoPE are not every fourth one, as llama.cpp assumes')
  if (config.use_sliding_window || config.layer_types?.includes('sliding_attention')) {
    throw unsupported('it has sliding windows, which llama.cpp lacks for SmolLM3')
  }
  const defaults = {
    num_key_value_heads: 4,
    max_position_embeddings: 32_768,
    rope_theta: 2e6,
    tie_word_embeddings: true,
  }
  const layout = { architecture, activations: ['silu'], interleaves: true, norms: usualNorms }
  const plan = planDecoder({ ...defaults, ...fields, sliding_window: null }, layout)
  if ('rope_freqs.weight' in plan.computed) throw unsupported('it has the RoPE scaling of Llama 3')
  return plan
}

export const smollm3: Family = {
  architecture,
  brands: ['SmolLM'],
  readSpec: (gguf) =>
    decoder(gguf, {
      pairs: 'adjacent',
      gate: 'swiglu',
      attention: (usual, layer) => attention({ ...usual, skipsRope: skipsRope(layer) }),
    }),
  huggingFace: [{ modelType: 'smollm3', className: 'SmolLM3ForCausalLM', plan: planSmolLm3 }],
}
