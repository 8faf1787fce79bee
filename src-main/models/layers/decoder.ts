/** The decoder that the families share: pre-norm layers of grouped-query attention with RoPE, and a gated MLP. */
import type { Gguf } from '../../formats/gguf'
import type { Tensor } from '../../tensor/tensor'
import type { ModelSpec, Pass } from '../model-spec'
import { feedForward } from './feed-forward'
import { readSizes } from './sizes'
import type { Traits } from './traits'

export function decoder(gguf: Gguf, traits: Traits): ModelSpec {
  const { layers, width, heads, kvHeads, headSize, epsilon, vocabulary, rotation } = readSizes(gguf)
  // Llama 3's RoPE scaling divides each frequency by its own factor, which the file stores as a tensor.
  const hasFactors = traits.pairs === 'adjacent' && gguf.tensors.has('rope_freqs.weight')
  const output = gguf.tensors.has('output.weight') ? 'output.weight' : 'token_embd.weight'
  const [queries, keys] = [heads * headSize, kvHeads * headSize]

  const block = feedForward(gguf, traits, width)
  const linears = {
    attn_q: [width, queries],
    attn_k: [width, keys],
    attn_v: [width, keys],
    attn_output: [queries, width],
    ...block.linears,
  }
  const norms = {
    ...{ attn_norm: [width], ffn_norm: [width] },
    ...(traits.qkNorms && { attn_q_norm: [headSize], attn_k_norm: [headSize] }),
    ...(traits.postNorms && { post_attention_norm: [width], post_ffw_norm: [width] }),
  }
  const inEachLayer = (parts: Record<string, number[]>, kind = 'weight') =>
    Array.from({ length: layers }).flatMap((_, index) =>
      Object.entries(parts).map(([part, shape]) => [`blk.${index}.${part}.${kind}`, shape] as const),
    )

  /** Helpers for layer `index`. `norm` returns its input unchanged when the family does not have that norm. */
  function partsOf({ ops, weight }: Pass, index: number) {
    const name = (part: string, kind = 'weight') => `blk.${index}.${part}.${kind}`
    const norm = (part: string, input: Tensor) =>
      part in norms ? ops.rmsNorm(input, weight(name(part)), epsilon) : input
    return { name, norm }
  }

  function attend(pass: Pass, index: number, hidden: Tensor): Tensor {
    const { ops, tree, weight, linear } = pass
    const { name, norm } = partsOf(pass, index)
    const sliding = traits.sliding && (index + 1) % traits.sliding.period !== 0 ? traits.sliding : undefined
    const factors = hasFactors ? weight('rope_freqs.weight') : null
    const rotary = { ...rotation, ...sliding?.rotation, pairs: traits.pairs, factors }

    const normed = norm('attn_norm', hidden)
    function split(part: string): Tensor {
      const plain = linear(name(part), normed)
      const rows = ops.reshape(traits.qkvBiases ? ops.bias(plain, weight(name(part, 'bias'))) : plain, [headSize, -1])
      return ops.reshape(norm(`${part}_norm`, rows), [headSize, -1, tree.tokens.length])
    }
    const attended = pass.attention(index, {
      query: ops.rope(split('attn_q'), tree, rotary),
      key: ops.rope(split('attn_k'), tree, rotary),
      value: split('attn_v'),
      tree,
      scale: (traits.queryScalar ?? headSize) ** -0.5,
      window: sliding?.window,
      cap: traits.attentionCap,
    })
    const mixed = linear(name('attn_output'), ops.reshape(attended, [queries, -1]))
    return ops.add(hidden, norm('post_attention_norm', mixed))
  }

  return {
    layers,
    width,
    vocabulary,
    output,
    logitCap: traits.logitCap,
    shapes: new Map([
      ['token_embd.weight', [width, vocabulary]],
      [output, [width, vocabulary]],
      ['output_norm.weight', [width]],
      ...(hasFactors ? [['rope_freqs.weight', [rotation.dimensions / 2]] as [string, number[]]] : []),
      ...inEachLayer({ ...linears, ...norms, ...block.routers }),
      ...inEachLayer(traits.qkvBiases ? { attn_q: [queries], attn_k: [keys], attn_v: [keys] } : {}, 'bias'),
    ]),
    constants: ['rope_freqs.weight'],
    adaptable: inEachLayer(linears).map(([name]) => name),
    interleaved: new Map(
      inEachLayer(traits.pairs === 'adjacent' ? { attn_q: [], attn_k: [] } : {}).map(([name]) => [name, headSize]),
    ),
    activationFloats:
      (traits.postNorms ? 4 : 2) * width + (traits.qkNorms ? 3 : 2) * (queries + keys) + block.activationFloats,
    embed({ ops, tree, weight }) {
      const rows = ops.rows(weight('token_embd.weight'), tree.tokens)
      return traits.scalesEmbedding ? ops.scale(rows, Math.sqrt(width)) : rows
    },
    attend,
    feedForward(pass, index, hidden, route) {
      const { name, norm } = partsOf(pass, index)
      return pass.ops.add(hidden, norm('post_ffw_norm', block.apply(pass, name, norm('ffn_norm', hidden), route)))
    },
    router: block.experts && {
      ...block.experts,
      scores(pass, index, hidden) {
        const { name, norm } = partsOf(pass, index)
        return pass.linear(name('ffn_gate_inp'), norm('ffn_norm', hidden))
      },
    },
    finalNorm: ({ ops, weight }, hidden) => ops.rmsNorm(hidden, weight('output_norm.weight'), epsilon),
  }
}
