/** The mixture of experts of gpt-oss. The router and each expert's matrices have biases. */
import type { Gguf } from '../../../formats/gguf'
import type { GateActivation } from '../../../tensor/activations'
import type { Tensor } from '../../../tensor/tensor'
import type { Block, LayerPass, LayerWeights } from '../../layers/block'
import { mix, readExpertCounts } from '../../layers/experts'
import { gated } from '../../layers/mlp'
import { settingsOf } from '../../layers/settings'
import type { Adaptable } from '../../model-spec'

/** GGUF has no keys for these: llama.cpp fixes them. */
export const [SWIGLU_ALPHA, SWIGLU_LIMIT] = [1.702, 7]
const CLAMPED_SWIGLU: GateActivation = [SWIGLU_ALPHA, 0, SWIGLU_LIMIT, 1]

const scores = ({ ops, own, project }: LayerPass, input: Tensor) =>
  ops.bias(project('ffn_gate_inp', input), own('ffn_gate_inp.bias'))

export function biasedExperts(gguf: Gguf): Block {
  const setting = settingsOf(gguf)
  const width = setting('embedding_length')
  const { count, used } = readExpertCounts(gguf)
  const inner = setting('expert_feed_forward_length')

  function stack(
    part: string,
    inputs: number,
    outputs: number,
    parameter: string,
    fused?: Adaptable['fused'],
  ): LayerWeights {
    const lora: Adaptable = {
      target: 'experts',
      modules: ['mlp.experts'],
      stacked: { parameter },
      ...(fused && { fused }),
    }
    return {
      [`ffn_${part}_exps.weight`]: { shape: [inputs, outputs, count], lora },
      [`ffn_${part}_exps.bias`]: { shape: [outputs, count] },
    }
  }

  return {
    kind: 'experts',
    weights: {
      // In transformers, the gate has the even outputs of one matrix, and up has the odd ones.
      ...stack('gate', width, inner, 'gate_up_proj', { start: 0, step: 2, outputs: 2 * inner }),
      ...stack('up', width, inner, 'gate_up_proj', { start: 1, step: 2, outputs: 2 * inner }),
      ...stack('down', inner, width, 'down_proj'),
      'ffn_gate_inp.weight': { shape: [width, count] },
      'ffn_gate_inp.bias': { shape: [count] },
    },
    activationFloats: 2 * used * (inner + width),
    router: { count, used, scores },
    apply(pass, input, route) {
      const { ops, own } = pass
      const chosen = route!.scores.map((place) => place % count)
      const project: LayerPass['project'] = (part, rows, groups) =>
        ops.add(pass.project(part, rows, groups), ops.rows(own(`${part}.bias`), chosen))
      return mix(pass, {
        ...{ input, scores: scores(pass, input), route: route!, renormalises: true },
        experts: (rows) =>
          gated({ ...pass, project }, { activation: CLAMPED_SWIGLU, suffix: '_exps' }, rows, route!.groups),
      })
    },
  }
}
