/** The mixture of experts of Qwen's models. */
import type { Gguf } from '../../../formats/gguf'
import { SILU } from '../../../tensor/activations'
import type { Block, Weight } from '../../layers/block'
import { mix, readExpertCounts } from '../../layers/experts'
import { gated, mlp } from '../../layers/mlp'
import { settingsOf } from '../../layers/settings'

interface Options {
  /** Whether one more expert sees every token. */
  shared: boolean
  /** transformers' `norm_topk_prob`. */
  renormalises: boolean
  /** Whether LoRA can adapt the routed experts. */
  isAdaptable?: boolean
}

export function qwenExperts(gguf: Gguf, { shared, renormalises, isAdaptable = true }: Options): Block {
  const setting = settingsOf(gguf)
  const width = setting('embedding_length')
  const { count, used } = readExpertCounts(gguf)
  // Older files omit the experts' sizes, so these fall back to llama.cpp's defaults.
  const dense = gguf.number(`${gguf.string('general.architecture')}.feed_forward_length`)
  const inner = setting('expert_feed_forward_length', dense && Math.floor(dense / used))
  const common = shared
    ? mlp({
        ...{ width, inner: setting('expert_shared_feed_forward_length', dense), activation: SILU },
        ...{ suffix: '_shexp', moduleOf: (part) => `mlp.shared_expert.${part}_proj` },
      })
    : undefined
  const stack = (part: string, shape: number[]): Weight => ({
    shape: [...shape, count],
    ...(isAdaptable && {
      lora: { target: 'experts', modules: Array.from({ length: count }, (_, n) => `mlp.experts.${n}.${part}_proj`) },
    }),
  })

  return {
    kind: 'experts',
    weights: {
      'ffn_gate_exps.weight': stack('gate', [width, inner]),
      'ffn_up_exps.weight': stack('up', [width, inner]),
      'ffn_down_exps.weight': stack('down', [inner, width]),
      'ffn_gate_inp.weight': { shape: [width, count] },
      ...(common && { ...common.weights, 'ffn_gate_inp_shexp.weight': { shape: [width, 1] } }),
    },
    activationFloats: 2 * used * (inner + width) + (common?.activationFloats ?? 0),
    router: { count, used, scores: (pass, input) => pass.project('ffn_gate_inp', input) },
    apply(pass, input, route) {
      const { ops, project } = pass
      const mixed = mix(pass, {
        ...{ input, scores: project('ffn_gate_inp', input), route: route!, renormalises },
        experts: (rows) => gated(pass, { activation: SILU, suffix: '_exps' }, rows, route!.groups),
      })
      if (!common) return mixed
      return ops.add(mixed, ops.weigh(common.apply(pass, input), ops.sigmoid(project('ffn_gate_inp_shexp', input))))
    },
  }
}
