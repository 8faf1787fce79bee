/** Rotary position embeddings: their settings, and the order of the rows that they rotate. */
import { z } from 'zod'
import { parse, unsupported } from './folder'
import { f32, type Metadata, type Plan, text, u32 } from './plan'

const Positive = z.number().positive()
const Shared = z.object({ rope_theta: Positive.nullish(), partial_rotary_factor: z.number().nullish() })
const Scaling = z.looseObject({ ...Shared.shape, rope_type: z.string().nullish(), type: z.string().nullish() })

/** transformers 4 writes `rope_theta` and `rope_scaling`. transformers 5 puts both in `rope_parameters`. */
const Config = Shared.extend({
  rope_scaling: Scaling.nullish(),
  rope_parameters: Scaling.nullish(),
  rope_interleaved: z.boolean().nullish(),
})

const Linear = z.object({ factor: Positive })
const Llama3 = Linear.extend({
  low_freq_factor: Positive,
  high_freq_factor: Positive,
  original_max_position_embeddings: Positive,
}).refine((scaling) => scaling.high_freq_factor >= scaling.low_freq_factor, 'high_freq_factor is the smaller')

export function planRope(fields: object, prefix: string, headSize: number): Pick<Plan, 'metadata' | 'computed'> {
  const config = parse('config.json', Config, fields)
  const settings = { ...config.rope_parameters, ...config.rope_scaling }
  const kindOf = (scaling: typeof config.rope_scaling) => scaling?.rope_type ?? scaling?.type
  const kind = kindOf(config.rope_scaling) ?? kindOf(config.rope_parameters) ?? ('factor' in settings ? '' : 'default')
  if (config.rope_interleaved) throw unsupported('its RoPE is interleaved')
  if ((settings.partial_rotary_factor ?? config.partial_rotary_factor ?? 1) !== 1) {
    throw unsupported('its RoPE turns only a part of each head')
  }

  const base = settings.rope_theta ?? config.rope_theta ?? 10_000
  const metadata: Metadata = {
    [`${prefix}.rope.dimension_count`]: u32(headSize),
    [`${prefix}.rope.freq_base`]: f32(base),
  }
  const where = 'the RoPE scaling of config.json'
  switch (kind) {
    case 'default':
      return { metadata, computed: {} }
    case 'linear':
      metadata[`${prefix}.rope.scaling.type`] = text('linear')
      metadata[`${prefix}.rope.scaling.factor`] = f32(parse(where, Linear, settings).factor)
      return { metadata, computed: {} }
    case 'llama3':
      return { metadata, computed: { 'rope_freqs.weight': divisors(parse(where, Llama3, settings), base, headSize) } }
    default:
      throw unsupported(`its RoPE scaling is of type "${kind}", and only "llama3" and "linear" are known`)
  }
}

/**
 * The divisor of each RoPE frequency under Llama 3's scaling. High frequencies, which turn many times within the
 * original context, are unchanged. Low ones are divided by the whole factor, and those between are interpolated.
 */
function divisors(scaling: z.infer<typeof Llama3>, base: number, headSize: number): Float32Array {
  const { factor, low_freq_factor: few, high_freq_factor: many, original_max_position_embeddings: context } = scaling
  return Float32Array.from({ length: headSize / 2 }, (_, pair) => {
    const turns = (context * base ** ((-2 * pair) / headSize)) / (2 * Math.PI)
    const kept = turns >= many ? 1 : Math.max(0, (turns - few) / (many - few))
    return 1 / (kept + (1 - kept) / factor)
  })
}

/**
 * Reorders the `rows` rows of one head of q or k. transformers rotates row i with row i + rows/2, and llama.cpp
 * rotates neighbours.
 */
export function interleaveHalves(head: Uint8Array, rows: number): Uint8Array {
  const rowBytes = head.length / rows
  const result = new Uint8Array(head.length)
  for (let row = 0; row < rows; row++) {
    const from = (row >> 1) + (row % 2) * (rows / 2)
    result.set(head.subarray(from * rowBytes, (from + 1) * rowBytes), row * rowBytes)
  }
  return result
}
