/**
 * Synthetic models of well-known shapes, with random weights and no tokenizer, for benchmarks that need no download.
 */
import { Readable } from 'node:stream'
import type { Shape } from '../contract/bench'
import { blockSize, byteSize, GgmlType } from '../formats/ggml-types'
import { type TensorToWrite, writeGguf } from '../formats/gguf'
import { Random } from '../formats/random'
import { ggml } from '../tensor/ggml/functions'
import { planGemma2 } from './families/gemma/gemma2'
import { planLlama } from './families/llama'

const sizes = (
  vocab_size: number,
  hidden_size: number,
  intermediate_size: number,
  layers: number,
  heads: number,
  kvHeads: number,
) => ({
  ...{ vocab_size, hidden_size, intermediate_size },
  ...{ num_hidden_layers: layers, num_attention_heads: heads, num_key_value_heads: kvHeads },
})

const shapes = {
  'smollm2-135m': { plan: planLlama, config: { ...sizes(49_152, 576, 1536, 30, 9, 3), tie_word_embeddings: true } },
  'gemma-2-2b': { plan: planGemma2, config: sizes(256_000, 2304, 9216, 26, 8, 4) },
  'llama-3-8b': { plan: planLlama, config: sizes(128_256, 4096, 14_336, 32, 32, 8) },
} satisfies Record<Shape, object>

/**
 * The type that llama.cpp's quantizer picks for Q4_K_M. It gives more bits to the output matrix, and to `attn_v` and
 * `ffn_down` in half of the layers.
 */
function typeOf(name: string, row: number, layers: number, isOutput: boolean): number {
  const layer = Number(name.split('.')[1])
  const edge = Math.floor(layers / 8)
  const isFavoured = layer < edge || layer >= Math.floor((7 * layers) / 8) || (layer - edge) % 3 === 2
  const isFine = isOutput || (/attn_v|ffn_down/.test(name) && isFavoured)
  if (row % blockSize(GgmlType.Q4_K) === 0) return isFine ? GgmlType.Q6_K : GgmlType.Q4_K
  return isFine ? GgmlType.Q8_0 : GgmlType.Q5_0
}

/** Every matrix repeats one random pattern. Its length is a prime number of blocks, so that the rows differ. */
const PATTERN_VALUES = 256 * 4099

export async function writeSyntheticModel(path: string, shape: Shape, layerCount?: number): Promise<void> {
  const { plan, config } = shapes[shape]
  const layers = layerCount ?? config.num_hidden_layers
  const { metadata, tensors, tied } = plan({ ...config, num_hidden_layers: layers })
  const random = new Random(0, 'made-up weights')
  const values = new Float32Array(PATTERN_VALUES).map(() => (random.next() - 0.5) / 16)
  const patterns = new Map<number, Uint8Array>()

  function* repeated(type: number, bytes: number) {
    if (!patterns.has(type)) {
      patterns.set(type, new Uint8Array(byteSize(type, [PATTERN_VALUES])))
      ggml().quantize(type, values, patterns.get(type)!, 0, 1, PATTERN_VALUES, null)
    }
    const pattern = patterns.get(type)!
    for (let left = bytes; left > 0; left -= pattern.length) yield pattern.subarray(0, left)
  }

  const output = Object.keys(tied).length > 0 ? 'token_embd.weight' : 'output.weight'
  const written = tensors.map(({ to: name, shape: stored }): TensorToWrite => {
    const shape = stored.toReversed()
    if (shape.length === 1)
      return { name, shape, type: GgmlType.F32, data: () => new Uint8Array(new Float32Array(shape[0]!).fill(1).buffer) }
    const type = typeOf(name, shape[0]!, layers, name === output)
    return { name, shape, type, data: () => Readable.from(repeated(type, byteSize(type, shape))) }
  })
  await writeGguf(path, metadata, written)
}
