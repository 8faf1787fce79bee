/** What LFM2 and its mixture of experts share: most layers have a gated short convolution, and a few attend. */
import { z } from 'zod'
import type { Gguf } from '../../../formats/gguf'
import { SILU } from '../../../tensor/activations'
import { MAX_TAPS } from '../../../tensor/convolution'
import { planDecoder } from '../../convert/decoder'
import { faulty, parse, unsupported } from '../../convert/folder'
import type { LayerPlanner } from '../../convert/layer-planner'
import { type Metadata, type Plan, type PlannedTensor, u32 } from '../../convert/plan'
import { attention } from '../../layers/attention'
import { adaptable, type Block } from '../../layers/block'
import { withHistory } from '../../layers/history'
import { mlp } from '../../layers/mlp'
import { residualLayer } from '../../layers/residual'
import { settingsOf, UnsupportedFeature } from '../../layers/settings'
import { readSizes } from '../../layers/sizes'
import { stack } from '../../layers/stack'
import { readTaps } from '../../layers/taps'
import type { ModelSpec } from '../../model-spec'

/** The names of an MLP's matrices in transformers. */
export const MLP_NAMES = { module: 'feed_forward', names: { gate: 'w1', up: 'w3', down: 'w2' } }

/** out(C · convolution(B · x)), where B, C and x are the three parts of one projection. */
function gatedConvolution(width: number, taps: number): Block {
  return {
    kind: 'convolution',
    weights: {
      'shortconv.in_proj.weight': adaptable([width, 3 * width], 'conv', 'conv.in_proj'),
      'shortconv.conv.weight': { shape: [taps, width] },
      'shortconv.out_proj.weight': adaptable([width, width], 'conv', 'conv.out_proj'),
    },
    activationFloats: 3 * width,
    stateFloats: (taps - 1) * 3 * width,
    apply(pass, input) {
      const weight = pass.own('shortconv.conv.weight')
      const mixed = withHistory(pass, pass.project('shortconv.in_proj', input), taps - 1, (rows, tree) =>
        pass.ops.convolve({ input: rows, weight, tree, form: 'gated' }),
      )
      return pass.project('shortconv.out_proj', mixed)
    },
  }
}

/** `expertsOf` gives the second half of each layer that has no dense MLP. */
export function readLfm2(gguf: Gguf, expertsOf?: (index: number) => Block | undefined): ModelSpec {
  const architecture = gguf.string('general.architecture')
  // The embedding models and the audio decoder have this architecture too.
  if (gguf.boolean(`${architecture}.attention.causal`) === false)
    throw new UnsupportedFeature('bidirectional attention')
  if (gguf.number(`${architecture}.attention.sliding_window`)) throw new UnsupportedFeature('a sliding window in LFM2')

  const { width, heads, kvHeadsByLayer, headSize, epsilon, vocabulary, rotation } = readSizes(gguf)
  const convolution = gatedConvolution(width, readTaps(gguf, 'shortconv.l_cache', 'shortconv.conv.weight'))
  const dense = mlp({
    ...{ width, inner: settingsOf(gguf)('feed_forward_length'), activation: SILU },
    moduleOf: (part) => `${MLP_NAMES.module}.${MLP_NAMES.names[part]}`,
  })
  const attending = (kvHeads: number) =>
    attention({
      ...{ width, heads, kvHeads, headSize, normEpsilon: epsilon, outputModule: 'out_proj' },
      rotary: { ...rotation, pairs: 'halves' },
    })
  const layers = kvHeadsByLayer.map((kvHeads, index) =>
    residualLayer(index, {
      ...{ width, epsilon },
      mixer: { block: kvHeads > 0 ? attending(kvHeads) : convolution, norm: 'attn_norm' },
      feedForward: { block: expertsOf?.(index) ?? dense, norm: 'ffn_norm' },
    }),
  )
  // Despite its name, this norm follows the last layer.
  return stack(gguf, layers, { width, vocabulary, epsilon, outputNorm: 'token_embd_norm' })
}

/** The defaults are those of transformers. The first checkpoints have `full_attn_idxs` and `tie_embedding`. */
const Config = z.object({
  num_hidden_layers: z.int().min(1).max(512),
  num_key_value_heads: z.int().min(1).default(8),
  max_position_embeddings: z.number().default(128_000),
  rope_theta: z.number().default(1e6),
  norm_eps: z.number().positive().default(1e-5),
  tie_embedding: z.boolean().nullish(),
  tie_word_embeddings: z.boolean().default(true),
  conv_bias: z.boolean().nullish(),
  conv_L_cache: z.int().min(2).max(MAX_TAPS).default(3),
  layer_types: z.array(z.string()).nullish(),
  full_attn_idxs: z.array(z.int()).nullish(),
})

/** Whether each layer attends. */
function attendingLayers(config: z.infer<typeof Config>): boolean[] {
  const { num_hidden_layers: length, layer_types: types, full_attn_idxs: indices } = config
  if (!types) return Array.from({ length }, (_, index) => indices?.includes(index) ?? true)
  if (types.length !== length) throw faulty(`config.json lists the types of ${types.length} of its ${length} layers`)
  const unknown = types.find((type) => type !== 'conv' && type !== 'full_attention')
  if (unknown) throw unsupported(`it has a layer of type "${unknown}"`)
  return types.map((type) => type !== 'conv')
}

interface Variant {
  architecture: string
  feedForward(planner: LayerPlanner): PlannedTensor[]
  metadata?: Metadata
}

export function planLayers(fields: object, variant: Variant): Plan {
  const config = parse('config.json', Config, fields)
  if (config.conv_bias) throw unsupported('its convolutions have biases')
  const [attends, taps] = [attendingLayers(config), config.conv_L_cache]

  function mixer(planner: LayerPlanner): PlannedTensor[] {
    const { width, heads, headSize } = planner.sizes
    if (heads * headSize !== width) throw unsupported('its heads together are not as wide as the model')
    if (attends[planner.index]) {
      const norms = ['q', 'k'].map((part) => planner.norm(`self_attn.${part}_layernorm`, `attn_${part}_norm`, headSize))
      return [...planner.attention({ outputModule: 'out_proj' }), ...norms]
    }
    return [
      planner.weight('conv.in_proj', 'shortconv.in_proj', [3 * width, width]),
      planner.weight('conv.conv', 'shortconv.conv', [width, 1, taps], { reshaped: [width, taps], isWide: true }),
      planner.weight('conv.out_proj', 'shortconv.out_proj', [width, width]),
    ]
  }

  const tie_word_embeddings = config.tie_embedding ?? config.tie_word_embeddings
  return planDecoder(
    { ...fields, ...config, tie_word_embeddings, rms_norm_eps: config.norm_eps },
    {
      architecture: variant.architecture,
      activations: ['silu'],
      finalNorm: ['model.embedding_norm', 'token_embd_norm'],
      layer: (planner) => [
        planner.norm('operator_norm', 'attn_norm'),
        ...mixer(planner),
        planner.norm('ffn_norm', 'ffn_norm'),
        ...variant.feedForward(planner),
      ],
      metadata: {
        // llama.cpp knows a convolution by its having no KV heads.
        'attention.head_count_kv': u32(attends.map((isAttention) => (isAttention ? config.num_key_value_heads : 0))),
        'shortconv.l_cache': u32(taps),
        ...variant.metadata,
      },
    },
  )
}
