/** Reads RoPE's settings as llama.cpp does, since that is the program which runs the trained model. */
import type { Gguf } from '../../formats/gguf'
import type { Rotary } from '../../tensor/ggml/nodes'
import { damaged, settingsOf, UnsupportedFeature } from './settings'

export type Rotation = Omit<Rotary, 'pairs' | 'factors'>

/** The defaults of YaRN's ramp. llama.cpp reads other values, and `yarn_log_multiplier`, only for `TUNABLE_YARN`. */
export const YARN_RAMP = { betaFast: 32, betaSlow: 1 }
export const TUNABLE_YARN = ['mistral3']

/** The factor by which YaRN lengthens queries and keys when it stretches the context by `factor`. */
export const yarnMagnitude = (factor: number, multiplier = 1) =>
  factor <= 1 ? 1 : 1 + 0.1 * multiplier * Math.log(factor)

/** The context that the model was trained on before its RoPE was scaled. */
export function originalContext(gguf: Gguf): number {
  const setting = settingsOf(gguf)
  const isStated = gguf.number(`${gguf.string('general.architecture')}.rope.scaling.original_context_length`)
  return setting(isStated ? 'rope.scaling.original_context_length' : 'context_length')
}

export function readRotation(gguf: Gguf, headSize: number): Rotation {
  const name = gguf.string('general.architecture')!
  const setting = settingsOf(gguf)
  const kind = gguf.string(`${name}.rope.scaling.type`) ?? 'linear'
  if (!['none', 'linear', 'yarn', 'longrope'].includes(kind)) throw new UnsupportedFeature(`"${kind}" RoPE scaling`)
  const dimensions = setting('rope.dimension_count', headSize)
  if (dimensions > headSize || dimensions % 2 !== 0) {
    throw damaged(gguf, `it rotates ${dimensions} dimensions of a head of ${headSize}`)
  }

  const stated = gguf.number(`${name}.rope.scaling.factor`) ?? gguf.number(`${name}.rope.scale_linear`)
  const factor = kind !== 'none' && stated ? stated : 1
  const magnitude = setting('rope.scaling.attn_factor', 1)
  const rotation = { dimensions, base: setting('rope.freq_base', 10000), scale: 1 / factor, magnitude }
  if (kind !== 'yarn') return rotation

  const tuned = (key: string) => (TUNABLE_YARN.includes(name) ? gguf.number(`${name}.rope.scaling.${key}`) : undefined)
  const wanted = yarnMagnitude(factor) / yarnMagnitude(factor, tuned('yarn_log_multiplier') ?? 0)
  return {
    ...rotation,
    // ggml multiplies by 1 + 0.1 · ln(factor) of its own accord.
    magnitude: (magnitude * wanted) / (1 + 0.1 * Math.log(factor)),
    yarn: {
      context: originalContext(gguf),
      betaFast: tuned('yarn_beta_fast') ?? YARN_RAMP.betaFast,
      betaSlow: tuned('yarn_beta_slow') ?? YARN_RAMP.betaSlow,
    },
  }
}
