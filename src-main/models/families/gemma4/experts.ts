/** Gemma 4's routed experts. Their input is the residual stream, which they and their router normalise separately. */
import type { Gguf } from '../../../formats/gguf'
import { GELU } from '../../../tensor/activations'
import type { Tensor } from '../../../tensor/tensor'
import type { Block, LayerPass, LayerWeights } from '../../layers/block'
import { mix, readExpertCounts } from '../../layers/experts'
import { gated } from '../../layers/mlp'
import { settingsOf } from '../../layers/settings'
import type { Adaptable, Route } from '../../model-spec'
import type { LayerSizes } from './sizes'

export function routedExperts(gguf: Gguf, { index, width, epsilon }: LayerSizes): Block {
  const { count, used } = readExpertCounts(gguf)
  const inner = settingsOf(gguf)('expert_feed_forward_length')
  const has = (name: string) => gguf.tensors.has(`blk.${index}.${name}`)
  const [isFused, isScaled] = [has('ffn_gate_up_exps.weight'), has('ffn_down_exps.scale')]
  const lora: Adaptable = { target: 'experts', modules: ['experts'], stacked: { parameter: 'gate_up_proj' } }
  const half = (start: number) => ({
    shape: [width, inner, count],
    lora: { ...lora, fused: { start, outputs: 2 * inner } },
  })
  const gateAndUp: LayerWeights = isFused
    ? { 'ffn_gate_up_exps.weight': { shape: [width, 2 * inner, count], lora } }
    : { 'ffn_gate_exps.weight': half(0), 'ffn_up_exps.weight': half(inner) }

  function scores({ ops, own, project }: LayerPass, hidden: Tensor): Tensor {
    return ops.scale(project('ffn_gate_inp', ops.rmsNorm(hidden, own('ffn_gate_inp.scale'), epsilon)), width ** -0.5)
  }

  function unscaled(pass: LayerPass, rows: Tensor, { groups }: Route): Tensor {
    if (!isFused) return gated(pass, { activation: GELU, suffix: '_exps' }, rows, groups)
    const [gate, up] = pass.ops.split(pass.project('ffn_gate_up_exps', rows, groups), [inner, inner])
    return pass.project('ffn_down_exps', pass.ops.gate(GELU, gate, up), groups)
  }

  function experts(pass: LayerPass, rows: Tensor, route: Route): Tensor {
    const { ops, own } = pass
    const output = unscaled(pass, rows, route)
    if (!isScaled) return output
    const chosen = route.scores.map((place) => place % count)
    return ops.weigh(output, ops.rows(ops.reshape(own('ffn_down_exps.scale'), [1, count]), chosen))
  }

  return {
    kind: 'experts',
    weights: {
      ...gateAndUp,
      // llama.cpp applies each expert's scale to this matrix and not to its adapter, while transformers applies it to
      // both. No adapter would mean the same in the two, so the matrix is not adaptable.
      'ffn_down_exps.weight': { shape: [inner, width, count] },
      ...(isScaled && { 'ffn_down_exps.scale': { shape: [count] } }),
      'ffn_gate_inp.weight': { shape: [width, count] },
      'ffn_gate_inp.scale': { shape: [width] },
      'pre_ffw_norm_2.weight': { shape: [width] },
    },
    activationFloats: used * (2 * inner + 3 * width),
    router: { count, used, scores },
    apply: (pass, hidden, route) =>
      mix(pass, {
        input: pass.ops.rmsNorm(hidden, pass.own('pre_ffw_norm_2.weight'), epsilon),
        ...{ scores: scores(pass, hidden), route: route!, renormalises: true },
        experts: (rows) => experts(pass, rows, route!),
      }),
  }
}
