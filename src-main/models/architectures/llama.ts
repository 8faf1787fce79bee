/** Llama 1 to 3, Mistral and SmolLM: pre-norm layers with rotary grouped-query attention and a SwiGLU block. */
import type { Gguf } from '../../formats/gguf'
import type { Blueprint } from './architecture'
import { damaged, settingsOf, unsupported } from './settings'

export function llama(gguf: Gguf): Blueprint {
  const setting = settingsOf(gguf)
  const layers = setting('block_count')
  const width = setting('embedding_length')
  const inner = setting('feed_forward_length')
  const heads = setting('attention.head_count')
  const kvHeads = setting('attention.head_count_kv', heads)
  const headSize = setting('attention.key_length', width / heads)
  const epsilon = setting('attention.layer_norm_rms_epsilon')
  const vocabulary = gguf.tensors.get('token_embd.weight')?.shape[1] ?? 0
  if (layers > gguf.tensors.size) throw damaged(gguf, `it has too few tensors for ${layers} layers`)
  if (heads % kvHeads !== 0) throw damaged(gguf, `its ${heads} heads do not divide among ${kvHeads} KV heads`)
  if (gguf.number('llama.expert_count')) throw unsupported(gguf, 'a mixture of experts')

  const scaling = gguf.string('llama.rope.scaling.type') ?? 'linear'
  if (scaling !== 'linear' && scaling !== 'none') throw unsupported(gguf, `"${scaling}" RoPE scaling`)
  const stretch = gguf.number('llama.rope.scaling.factor') ?? gguf.number('llama.rope.scale_linear')
  const rotation = {
    dimensions: setting('rope.dimension_count', headSize),
    base: setting('rope.freq_base', 10000),
    scale: scaling === 'linear' && stretch ? 1 / stretch : 1,
  }
  if (rotation.dimensions > headSize || rotation.dimensions % 2 !== 0) {
    throw damaged(gguf, `it rotates ${rotation.dimensions} dimensions of a head of ${headSize}`)
  }
  // Llama 3 slows each frequency by a factor of its own.
  const hasFactors = gguf.tensors.has('rope_freqs.weight')
  const output = gguf.tensors.has('output.weight') ? 'output.weight' : 'token_embd.weight'

  const linears = {
    attn_q: [width, heads * headSize],
    attn_k: [width, kvHeads * headSize],
    attn_v: [width, kvHeads * headSize],
    attn_output: [heads * headSize, width],
    ffn_gate: [width, inner],
    ffn_up: [width, inner],
    ffn_down: [inner, width],
  }
  const inEachLayer = (parts: Record<string, number[]>) =>
    Array.from({ length: layers }).flatMap((_, index) =>
      Object.entries(parts).map(([part, shape]) => [`blk.${index}.${part}.weight`, shape] as const),
    )

  return {
    layers,
    vocabulary,
    output,
    shapes: new Map([
      ['token_embd.weight', [width, vocabulary]],
      [output, [width, vocabulary]],
      ['output_norm.weight', [width]],
      ...(hasFactors ? [['rope_freqs.weight', [rotation.dimensions / 2]] as [string, number[]]] : []),
      ...inEachLayer({ ...linears, attn_norm: [width], ffn_norm: [width] }),
    ]),
    constants: ['rope_freqs.weight'],
    adaptable: inEachLayer(linears).map(([name]) => name),
    keptFloats: 2 * width + 2 * (heads + kvHeads) * headSize + 2 * inner,

    embed: ({ ops, tree, weight }) => ops.rows(weight('token_embd.weight'), tree.tokens),

    layer({ ops, tree, weight, linear }, index, hidden) {
      const name = (part: string) => `blk.${index}.${part}.weight`
      const rotary = { ...rotation, factors: hasFactors ? weight('rope_freqs.weight') : null }

      const normed = ops.rmsNorm(hidden, weight(name('attn_norm')), epsilon)
      const split = (part: string) => ops.reshape(linear(name(part), normed), [headSize, -1, tree.tokens.length])
      const query = ops.rope(split('attn_q'), tree, rotary)
      const key = ops.rope(split('attn_k'), tree, rotary)
      const attended = ops.attention({ query, key, value: split('attn_v'), tree, scale: headSize ** -0.5 })
      hidden = ops.add(hidden, linear(name('attn_output'), ops.reshape(attended, [heads * headSize, -1])))

      const input = ops.rmsNorm(hidden, weight(name('ffn_norm')), epsilon)
      const gated = ops.swiglu(linear(name('ffn_gate'), input), linear(name('ffn_up'), input))
      return ops.add(hidden, linear(name('ffn_down'), gated))
    },

    finish: ({ ops, weight }, hidden) => ops.rmsNorm(hidden, weight('output_norm.weight'), epsilon),
  }
}
