/** Granite 3 and the models of Granite 4 that have only attention: Llama, with four constant factors. */
import { z } from 'zod'
import type { Gguf } from '../../formats/gguf'
import { SILU } from '../../tensor/activations'
import { type Layout, planDecoder, usualNorms } from '../convert/decoder'
import { parse, unsupported } from '../convert/folder'
import type { LayerPlanner } from '../convert/layer-planner'
import { bool, f32, type Plan, type PlannedTensor, u32 } from '../convert/plan'
import { attention } from '../layers/attention'
import type { Block } from '../layers/block'
import { decoder } from '../layers/decoder'
import { mlp } from '../layers/mlp'
import { settingsOf, UnsupportedFeature } from '../layers/settings'
import type { ModelSpec } from '../model-spec'
import type { Family } from './family'

const architecture = 'granite'

/** Only the files that were converted from `granitemoehybrid` have this key, which llama.cpp's converter also writes. */
const SHARED_MLP = 'expert_shared_feed_forward_length'

/** In `granitemoehybrid`, the MLP is the shared expert of a mixture that has no others, and gate and up are one matrix. */
function sharedMlp(width: number, inner: number): Block {
  const moduleOf = (part: string) => `shared_mlp.${part === 'down' ? 'output' : 'input'}_linear`
  const block = mlp({ width, inner, activation: SILU, moduleOf })
  block.weights['ffn_gate.weight']!.lora!.fused = { start: 0, outputs: 2 * inner }
  block.weights['ffn_up.weight']!.lora!.fused = { start: inner, outputs: 2 * inner }
  return block
}

function readSpec(gguf: Gguf): ModelSpec {
  if (gguf.number('granite.expert_count')) throw new UnsupportedFeature("Granite's mixture of experts")
  const setting = settingsOf(gguf)
  // llama.cpp takes a factor of 0 as none.
  const factor = (key: string) => (gguf.number(`granite.${key}`) ? setting(key) : undefined)
  const [embedding, residual, logits] = [factor('embedding_scale'), factor('residual_scale'), setting('logit_scale')]
  const scaled = (block: Block): Block =>
    residual ? { ...block, apply: (pass, input) => pass.ops.scale(block.apply(pass, input), residual) } : block

  const [width, inner] = [setting('embedding_length'), setting('feed_forward_length')]
  const isShared = gguf.number(`granite.${SHARED_MLP}`) !== undefined
  // llama.cpp uses this key as Granite's switch for RoPE.
  const skipsRope = gguf.boolean('granite.rope.scaling.finetuned') === false
  const spec = decoder(gguf, {
    pairs: 'adjacent',
    gate: 'swiglu',
    attention: (usual) => scaled(attention({ ...usual, scale: factor('attention.scale'), skipsRope })),
    feedForward: scaled(isShared ? sharedMlp(width, inner) : mlp({ width, inner, activation: SILU })),
  })
  return {
    ...spec,
    embed: (pass) => ({ hidden: pass.ops.scale(spec.embed(pass).hidden, embedding ?? 1) }),
    // Dividing the output matrix's input divides the logits, and costs far less.
    finalNorm: (pass, hidden) => pass.ops.scale(spec.finalNorm(pass, hidden), 1 / logits),
  }
}

const Factor = z.number().positive().default(1)
const Factors = z.object({
  attention_multiplier: Factor,
  embedding_multiplier: Factor,
  residual_multiplier: Factor,
  logits_scaling: Factor,
})

function planGranite(fields: object, layout: Partial<Layout> = {}): Plan {
  const factors = parse('config.json', Factors, fields)
  return planDecoder(fields, {
    ...{ architecture, activations: ['silu'], interleaves: true, norms: usualNorms, ...layout },
    metadata: {
      'attention.scale': f32(factors.attention_multiplier),
      embedding_scale: f32(factors.embedding_multiplier),
      residual_scale: f32(factors.residual_multiplier),
      logit_scale: f32(factors.logits_scaling),
      ...layout.metadata,
    },
  })
}

/** The defaults are transformers'. Without `layer_types`, every layer is Mamba. */
const HybridConfig = z.object({
  layer_types: z.array(z.string()).nullish(),
  num_local_experts: z.int().min(0).nullable().default(8),
  shared_intermediate_size: z.int().min(1).default(1024),
  position_embedding_type: z.string().nullish(),
})

function hybridLayer({ sizes: { width, inner }, norm, weight, attention }: LayerPlanner): PlannedTensor[] {
  const half = (to: string, start: number) =>
    weight('shared_mlp.input_linear', to, [2 * inner, width], {
      rowOrder: new Int32Array(inner).map((_, row) => start + row),
    })
  return [
    norm('input_layernorm', 'attn_norm'),
    ...attention(),
    norm('post_attention_layernorm', 'ffn_norm'),
    half('ffn_gate', 0),
    half('ffn_up', inner),
    weight('shared_mlp.output_linear', 'ffn_down', [width, inner]),
  ]
}

function planHybrid(fields: object): Plan {
  const config = parse('config.json', HybridConfig, fields)
  const hint = 'Pick a Granite 4 whose name has no "-h-", such as ibm-granite/granite-4.0-350m or granite-4.0-micro.'
  if (!config.layer_types?.every((type) => type === 'attention' || type === 'full_attention')) {
    throw unsupported('it has Mamba layers', hint)
  }
  if (config.num_local_experts) throw unsupported("it has Granite's mixture of experts", hint)
  const inner = config.shared_intermediate_size
  const metadata = {
    [SHARED_MLP]: u32(inner),
    'rope.scaling.finetuned': bool(config.position_embedding_type === 'rope'),
  }
  return planGranite({ ...fields, intermediate_size: inner }, { layer: hybridLayer, metadata })
}

export const granite: Family = {
  architecture,
  brands: ['Granite'],
  readSpec,
  huggingFace: [
    { modelType: 'granite', className: 'GraniteForCausalLM', plan: (fields) => planGranite(fields) },
    { modelType: 'granitemoehybrid', className: 'GraniteMoeHybridForCausalLM', plan: planHybrid },
  ],
}
