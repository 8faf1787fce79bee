/** LFM2 with experts in all but its first layers. */
import { z } from 'zod'
import type { Gguf } from '../../../formats/gguf'
import { SILU } from '../../../tensor/activations'
import { expertsMetadata } from '../../convert/decoder'
import { parse, unsupported } from '../../convert/folder'
import { type Plan, u32 } from '../../convert/plan'
import type { Block } from '../../layers/block'
import { mix, readExpertCounts } from '../../layers/experts'
import { gated } from '../../layers/mlp'
import { settingsOf, UnsupportedFeature } from '../../layers/settings'
import type { ModelSpec } from '../../model-spec'
import type { Family } from '../family'
import { MLP_NAMES, planLayers, readLfm2 } from './shared'

const architecture = 'lfm2moe'
/** The value of `expert_gating_func` for a sigmoid. */
const SIGMOID = 2
/** Balances the experts' load. It affects the choice of experts and not their weights, so it has no gradient. */
const BIAS = 'exp_probs_b.bias'

/** LoRA leaves these experts alone, because PEFT cannot load factors for each of them. */
function experts(gguf: Gguf): Block {
  const setting = settingsOf(gguf)
  const [width, inner] = [setting('embedding_length'), setting('expert_feed_forward_length')]
  const { count, used } = readExpertCounts(gguf)
  if (setting('expert_gating_func') !== SIGMOID) throw new UnsupportedFeature('an LFM2 router that is not a sigmoid')

  return {
    kind: 'experts',
    weights: {
      'ffn_gate_exps.weight': { shape: [width, inner, count] },
      'ffn_up_exps.weight': { shape: [width, inner, count] },
      'ffn_down_exps.weight': { shape: [inner, width, count] },
      'ffn_gate_inp.weight': { shape: [width, count] },
      [BIAS]: { shape: [count] },
    },
    activationFloats: 2 * used * (inner + width),
    router: {
      ...{ count, used },
      scores: ({ ops, own, project }, input) => ops.bias(ops.sigmoid(project('ffn_gate_inp', input)), own(BIAS)),
    },
    apply: (pass, input, route) =>
      mix(pass, {
        ...{ input, route: route!, renormalises: true },
        // Each chosen expert's weight is its sigmoid over their sum, which is the softmax of the sigmoids' logarithms.
        scores: pass.ops.logSigmoid(pass.project('ffn_gate_inp', input)),
        experts: (rows) => gated(pass, { activation: SILU, suffix: '_exps' }, rows, route!.groups),
      }),
  }
}

function readSpec(gguf: Gguf): ModelSpec {
  const [block, dense] = [experts(gguf), gguf.number(`${architecture}.leading_dense_block_count`) ?? 0]
  const spec = readLfm2(gguf, (index) => (index < dense ? undefined : block))
  return { ...spec, constants: [...spec.shapes.keys()].filter((name) => name.endsWith(BIAS)) }
}

const Config = z.object({
  num_dense_layers: z.int().min(0).default(2),
  num_experts: z.int().min(2).max(1024).default(32),
  num_experts_per_tok: z.int().min(1).default(4),
  moe_intermediate_size: z.int32().min(1).default(1792),
  use_expert_bias: z.boolean().default(true),
  norm_topk_prob: z.boolean().default(true),
  routed_scaling_factor: z.number().default(1),
})

function plan(fields: object): Plan {
  const config = parse('config.json', Config, fields)
  const { num_dense_layers: dense, num_experts: count, num_experts_per_tok: used, moe_intermediate_size } = config
  // llama.cpp builds these three settings in.
  if (!config.use_expert_bias) throw unsupported('its use_expert_bias is off')
  if (!config.norm_topk_prob) throw unsupported('its norm_topk_prob is off')
  if (config.routed_scaling_factor !== 1) throw unsupported('its routed_scaling_factor is not 1')
  return planLayers(fields, {
    architecture,
    feedForward: (planner) =>
      planner.index < dense
        ? planner.mlp(MLP_NAMES)
        : [
            ...planner.experts(count, { ...MLP_NAMES, inner: moe_intermediate_size }),
            planner.tensor('feed_forward.expert_bias', BIAS, [count]),
          ],
    metadata: {
      leading_dense_block_count: u32(dense),
      ...expertsMetadata(count, used, moe_intermediate_size),
      expert_gating_func: u32(SIGMOID),
    },
  })
}

export const lfm2moe: Family = {
  architecture,
  brands: ['LFM2'],
  readSpec,
  huggingFace: [{ modelType: 'lfm2_moe', className: 'Lfm2MoeForCausalLM', builtIn: true, plan }],
}
