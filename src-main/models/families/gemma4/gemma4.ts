/** Gemma 4, for text: E2B and E4B, the large dense models, and the mixture of experts. */
import type { Gguf } from '../../../formats/gguf'
import { GELU } from '../../../tensor/activations'
import type { Tensor } from '../../../tensor/tensor'
import { type LayerPass, nameWeights, withinLayer } from '../../layers/block'
import { mlp } from '../../layers/mlp'
import { readSizes } from '../../layers/sizes'
import { stack } from '../../layers/stack'
import type { Layer, ModelSpec, Route } from '../../model-spec'
import type { Family } from '../family'
import { ROPE_FACTORS, sharingAttention } from './attention'
import { routedExperts } from './experts'
import { PER_LAYER_TABLE, type PerLayerInputs, perLayerInputs } from './per-layer-inputs'
import { planGemma4, planGemma4Unified } from './plan'
import { type LayerSizes, readLayerSizes } from './sizes'

/** The factor of a layer's output. transformers holds it as a buffer, and does not train it. */
const OUTPUT_SCALE = 'layer_output_scale.weight'
/** llama.cpp caps the logits of a file that states no cap. A cap of 0 turns that off. */
const DEFAULT_LOGIT_CAP = 30

function layerOf(gguf: Gguf, sizes: LayerSizes, perLayer?: PerLayerInputs): Layer & { unused: string[] } {
  const { index, width, inner, epsilon } = sizes
  const has = (name: string) => gguf.tensors.has(`blk.${index}.${name}`)
  const attention = sharingAttention(gguf, sizes)
  const dense = mlp({ width, inner, activation: GELU })
  const experts = has('ffn_gate_inp.weight') ? routedExperts(gguf, sizes) : undefined
  const norms = [
    ...['attn_norm', 'post_attention_norm', 'ffn_norm', 'post_ffw_norm'],
    ...(experts ? ['post_ffw_norm_1', 'post_ffw_norm_2'] : []),
    ...(perLayer ? ['post_norm'] : []),
  ]
  const normalise = ({ ops, own }: LayerPass, norm: string, input: Tensor) =>
    ops.rmsNorm(input, own(`${norm}.weight`), epsilon)
  const addNormalised = (pass: LayerPass, hidden: Tensor, norm: string, output: Tensor) =>
    pass.ops.add(hidden, normalise(pass, norm, output))

  /** The experts work beside the dense MLP, and each output is normalised before they are summed. */
  function mlpOutput(pass: LayerPass, hidden: Tensor, route?: Route): Tensor {
    const output = dense.apply(pass, normalise(pass, 'ffn_norm', hidden))
    if (!experts) return output
    const normed = normalise(pass, 'post_ffw_norm_1', output)
    return addNormalised(pass, normed, 'post_ffw_norm_2', experts.apply(pass, hidden, route))
  }

  function scaled({ ops, own }: LayerPass, hidden: Tensor): Tensor {
    if (!has(OUTPUT_SCALE)) return hidden
    return ops.weigh(hidden, ops.rows(own(OUTPUT_SCALE), new Int32Array(hidden.shape[1])))
  }

  const router = experts?.router
  const blocks = [attention, dense, experts, perLayer]
  return {
    kind: [attention.kind, dense.kind, ...(experts ? [experts.kind] : [])].join(', '),
    ...nameWeights(index, {
      ...{ ...attention.weights, ...dense.weights, ...experts?.weights, ...perLayer?.layerWeights },
      ...Object.fromEntries(norms.map((norm) => [`${norm}.weight`, { shape: [width] }])),
      ...(has(OUTPUT_SCALE) && { [OUTPUT_SCALE]: { shape: [1] } }),
    }),
    unused: attention.unused,
    activationFloats: blocks.reduce((total, block) => total + (block?.activationFloats ?? 0), norms.length * width),
    cacheFloats: attention.cacheFloats,
    mix(whole, stream) {
      const pass = withinLayer(whole, index)
      const { output, carried } = attention.apply(pass, normalise(pass, 'attn_norm', stream.hidden), stream)
      return { ...stream, ...carried, hidden: addNormalised(pass, stream.hidden, 'post_attention_norm', output) }
    },
    feedForward(whole, stream, route) {
      const pass = withinLayer(whole, index)
      let hidden = addNormalised(pass, stream.hidden, 'post_ffw_norm', mlpOutput(pass, stream.hidden, route))
      if (perLayer) hidden = addNormalised(pass, hidden, 'post_norm', perLayer.apply(pass, hidden, stream))
      return { ...stream, hidden: scaled(pass, hidden) }
    },
    router: router && { ...router, scores: (pass, hidden) => router.scores(withinLayer(pass, index), hidden) },
  }
}

function readSpec(gguf: Gguf): ModelSpec {
  const [sizes, layerSizes] = [readSizes(gguf), readLayerSizes(gguf)]
  const { width, vocabulary, epsilon, headSize } = sizes
  const inputSize = gguf.number('gemma4.embedding_length_per_layer_input')
  const perLayer = inputSize ? perLayerInputs(inputSize, sizes) : undefined
  const layers = layerSizes.map((each) => layerOf(gguf, each, perLayer))
  const spec = stack(gguf, layers, {
    ...{ width, vocabulary, epsilon, embeddingScale: Math.sqrt(width) },
    logitCap: gguf.number('gemma4.final_logit_softcapping') ?? DEFAULT_LOGIT_CAP,
    constants: { [ROPE_FACTORS]: [headSize / 2] },
  })
  // Only a layer that has keys of its own has `cacheFloats`. Their gradients take as much again.
  const sharedFloats = layers.reduce(
    (sum, { cacheFloats }, at) => sum + (layerSizes[at]!.isShared ? cacheFloats : 0),
    0,
  )
  return {
    ...spec,
    shapes: new Map([...spec.shapes, ...(perLayer?.shapes ?? [])]),
    constants: [...spec.constants, ...[...spec.shapes.keys()].filter((name) => name.endsWith(OUTPUT_SCALE))],
    lookupTables: perLayer && [PER_LAYER_TABLE],
    unused: layers.flatMap(({ unused }) => unused),
    streamFloats: 2 * sharedFloats + (perLayer?.streamFloats ?? 0),
    // Every published size is multimodal.
    hasVision: true,
    embed(pass) {
      const stream = spec.embed(pass)
      return { ...stream, ...perLayer?.embed(pass, stream.hidden) }
    },
  }
}

export const gemma4: Family = {
  architecture: 'gemma4',
  brands: ['Gemma'],
  readSpec,
  huggingFace: [
    {
      modelType: 'gemma4_text',
      className: 'Gemma4ForCausalLM',
      wrappers: [{ modelType: 'gemma4', className: 'Gemma4ForConditionalGeneration' }],
      plan: planGemma4,
    },
    {
      modelType: 'gemma4_unified_text',
      className: 'Gemma4UnifiedForCausalLM',
      wrappers: [{ modelType: 'gemma4_unified', className: 'Gemma4UnifiedForConditionalGeneration' }],
      plan: planGemma4Unified,
    },
  ],
}
