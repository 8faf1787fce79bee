/** The gated MLP: down(activation(gate(x)) · up(x)). */
import type { GateActivation } from '../../tensor/activations'
import type { Tensor } from '../../tensor/tensor'
import { adaptable, type Block, type LayerPass } from './block'

export interface MlpSettings {
  width: number
  inner: number
  activation: GateActivation
  /** Follows each matrix's name in GGUF, as in `ffn_up_shexp`. */
  suffix?: string
  /** The module of each matrix in transformers. The default is `mlp.<part>_proj`. */
  moduleOf?: (part: 'gate' | 'up' | 'down') => string
}

/** With `groups`, each matrix is a stack of experts. */
export function gated(
  { ops, project }: LayerPass,
  { activation, suffix = '' }: Pick<MlpSettings, 'activation' | 'suffix'>,
  input: Tensor,
  groups?: Int32Array,
): Tensor {
  const through = (part: string, rows: Tensor) => project(`ffn_${part}${suffix}`, rows, groups)
  return through('down', ops.gate(activation, through('gate', input), through('up', input)))
}

export function mlp(settings: MlpSettings): Block {
  const { width, inner, suffix = '', moduleOf = (part) => `mlp.${part}_proj` } = settings
  return {
    kind: `MLP of ${inner}`,
    weights: {
      [`ffn_gate${suffix}.weight`]: adaptable([width, inner], 'gate', moduleOf('gate')),
      [`ffn_up${suffix}.weight`]: adaptable([width, inner], 'up', moduleOf('up')),
      [`ffn_down${suffix}.weight`]: adaptable([inner, width], 'down', moduleOf('down')),
    },
    activationFloats: 2 * inner,
    apply: (pass, input) => gated(pass, settings, input),
  }
}

/** The same MLP, where one matrix gives the gate and then up. GGUF calls that matrix `ffn_up`. */
export function fusedMlp({ width, inner, activation }: Pick<MlpSettings, 'width' | 'inner' | 'activation'>): Block {
  return {
    kind: `fused MLP of ${inner}`,
    weights: {
      'ffn_up.weight': adaptable([width, 2 * inner], 'gate_up', 'mlp.gate_up_proj'),
      'ffn_down.weight': adaptable([inner, width], 'down', 'mlp.down_proj'),
    },
    activationFloats: 2 * inner,
    apply({ ops, project }, input) {
      const [gate, up] = ops.split(project('ffn_up', input), [inner, inner])
      return project('ffn_down', ops.gate(activation, gate, up))
    },
  }
}
