/** The settings of rotary position embeddings. */
import { z } from 'zod'
import { TUNABLE_YARN, YARN_RAMP, yarnMagnitude } from '../layers/rotation'
import { faulty, parse, unsupported } from './folder'
import { f32, type Metadata, type Plan, text, u32 } from './plan'

const Positive = z.number().positive()
const Shared = z.object({ rope_theta: Positive.nullish(), partial_rotary_factor: z.number().nullish() })
const Scaling = z.looseObject({ ...Shared.shape, rope_type: z.string().nullish(), type: z.string().nullish() })

/** transformers 4 writes `rope_theta` and `rope_scaling`. transformers 5 puts both in `rope_parameters`. */
const Config = Shared.extend({
  rope_scaling: Scaling.nullish(),
  rope_parameters: Scaling.nullish(),
  max_position_embeddings: Positive.nullish(),
  original_max_position_embeddings: Positive.nullish(),
  rope_interleaved: z.boolean().nullish(),
})

const Linear = z.object({ factor: Positive })
const Llama3 = Linear.extend({
  low_freq_factor: Positive,
  high_freq_factor: Positive,
  original_max_position_embeddings: Positive,
}).refine((scaling) => scaling.high_freq_factor >= scaling.low_freq_factor, 'high_freq_factor is the smaller')
const Yarn = Linear.extend({
  original_max_position_embeddings: z.int32().min(1),
  attention_factor: Positive.nullish(),
  mscale: z.number().nullish(),
  mscale_all_dim: z.number().nullish(),
  beta_fast: Positive.nullish(),
  beta_slow: Positive.nullish(),
  truncate: z.boolean().default(true),
})
const LongRope = z.object({
  short_factor: z.array(Positive),
  long_factor: z.array(Positive),
  original_max_position_embeddings: z.int32().min(2),
  factor: Positive.nullish(),
  attention_factor: Positive.nullish(),
})

/** What an architecture's RoPE can do in llama.cpp, besides linear scaling and YaRN. */
export interface RopeAbilities {
  /** It can turn only a part of each head. */
  partial?: boolean
  longRope?: boolean | undefined
  /** It reads a divisor for each frequency, as Llama 3's scaling needs. */
  llama3?: boolean | undefined
  /**
   * Its models have `truncate: false`, and are converted all the same. llama.cpp always moves the ends of YaRN's ramp
   * to whole pairs, so every GGUF file of such a model differs a little from transformers in its middle frequencies.
   */
  roundsYarnRamp?: boolean
}

type RopePlan = Pick<Plan, 'metadata' | 'computed'>

const SCALING = 'the RoPE scaling of config.json'

export function planRope(fields: object, prefix: string, headSize: number, can: RopeAbilities = {}): RopePlan {
  const config = parse('config.json', Config, fields)
  const settings = { ...config.rope_parameters, ...config.rope_scaling }
  const kindOf = (scaling: typeof config.rope_scaling) => scaling?.rope_type ?? scaling?.type
  const kind = kindOf(config.rope_scaling) ?? kindOf(config.rope_parameters) ?? ('factor' in settings ? '' : 'default')
  if (config.rope_interleaved) throw unsupported('its RoPE is interleaved')
  const dimensions = Math.floor(headSize * (settings.partial_rotary_factor ?? config.partial_rotary_factor ?? 1))
  if (dimensions !== headSize && !can.partial) throw unsupported('its RoPE turns only a part of each head')
  if (dimensions < 2 || dimensions > headSize || dimensions % 2 !== 0) {
    throw faulty(`config.json has RoPE turn ${dimensions} dimensions of a head of ${headSize}`)
  }

  const base = settings.rope_theta ?? config.rope_theta ?? 10_000
  function plan(scaling: Metadata, computed: Plan['computed'] = {}): RopePlan {
    const metadata: Metadata = {
      [`${prefix}.rope.dimension_count`]: u32(dimensions),
      [`${prefix}.rope.freq_base`]: f32(base),
    }
    for (const [key, value] of Object.entries(scaling)) metadata[`${prefix}.rope.scaling.${key}`] = value
    return { metadata, computed }
  }
  // As in transformers, an original context at the top of config.json overrides the one among the scaling's settings.
  const original = config.original_max_position_embeddings ?? settings.original_max_position_embeddings
  const stretched = { ...settings, original_max_position_embeddings: original ?? config.max_position_embeddings }

  if (kind === 'default') return plan({})
  if (kind === 'linear') return plan({ type: text(kind), factor: f32(parse(SCALING, Linear, settings).factor) })
  if (kind === 'llama3' && can.llama3)
    return plan({}, { 'rope_freqs.weight': divisors(parse(SCALING, Llama3, settings), base, dimensions) })
  if (kind === 'yarn') return plan(yarnMetadata(parse(SCALING, Yarn, stretched), prefix, can))
  if (kind === 'longrope' && can.longRope) {
    const scaling = parse(SCALING, LongRope, stretched)
    // llama.cpp looks for a Llama's factors only if the header names the type.
    const metadata = {
      ...(prefix === 'llama' && { type: text(kind) }),
      ...longRopeMetadata(scaling, config.max_position_embeddings),
    }
    return plan(metadata, longRopeFactors(scaling, dimensions))
  }
  throw unsupported(`its RoPE scaling is of type "${kind}", which GGUF cannot express for its architecture`)
}

function yarnMetadata(yarn: z.infer<typeof Yarn>, architecture: string, can: RopeAbilities): Metadata {
  const { factor, mscale, mscale_all_dim: multiplier } = yarn
  if (!yarn.truncate && !can.roundsYarnRamp) throw unsupported('its YaRN has "truncate": false, which llama.cpp lacks')
  const [betaFast, betaSlow] = [yarn.beta_fast ?? YARN_RAMP.betaFast, yarn.beta_slow ?? YARN_RAMP.betaSlow]
  const magnitude =
    yarn.attention_factor ??
    (mscale && multiplier ? yarnMagnitude(factor, mscale) / yarnMagnitude(factor, multiplier) : yarnMagnitude(factor))
  const metadata = {
    type: text('yarn'),
    factor: f32(factor),
    original_context_length: u32(yarn.original_max_position_embeddings),
  }

  if (TUNABLE_YARN.includes(architecture)) {
    // llama.cpp takes `mscale` to be 1, and `attn_factor` makes up any difference.
    const assumed = yarnMagnitude(factor) / yarnMagnitude(factor, multiplier ?? 0)
    return {
      ...metadata,
      yarn_beta_fast: f32(betaFast),
      yarn_beta_slow: f32(betaSlow),
      yarn_log_multiplier: f32(multiplier ?? 0),
      ...(magnitude !== assumed && { attn_factor: f32(magnitude / assumed) }),
    }
  }
  const hasUsualRamp = betaFast === YARN_RAMP.betaFast && betaSlow === YARN_RAMP.betaSlow
  if (!hasUsualRamp || Math.abs(magnitude - yarnMagnitude(factor)) > 1e-6) {
    throw unsupported('its YaRN has its own betas or attention factor, which llama.cpp ignores for its architecture')
  }
  return metadata
}

function longRopeMetadata(scaling: z.infer<typeof LongRope>, context: number | null | undefined): Metadata {
  const original = scaling.original_max_position_embeddings
  const factor = Math.max(1, scaling.factor ?? (context ?? original) / original)
  return {
    original_context_length: u32(original),
    attn_factor: f32(scaling.attention_factor ?? Math.sqrt(1 + Math.log(factor) / Math.log(original))),
  }
}

function longRopeFactors({ short_factor: short, long_factor: long }: z.infer<typeof LongRope>, dimensions: number) {
  if (short.length !== dimensions / 2 || long.length !== dimensions / 2) {
    throw faulty(`config.json must give ${dimensions / 2} short and long RoPE factors`)
  }
  return { 'rope_factors_long.weight': Float32Array.from(long), 'rope_factors_short.weight': Float32Array.from(short) }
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
