/**
 * Synthetic models of well-known shapes, with random weights and no tokenizer, for benchmarks that need no download.
 */
import { Readable } from 'node:stream'
import type { Shape } from '../contract/bench'
import { blockSize, byteSize, GgmlType } from '../formats/ggml-types'
import { type TensorToWrite, writeGguf } from '../formats/gguf'
import { Random } from '../formats/random'
import { ggml } from '../tensor/ggml/functions'
import { writtenShape } from './convert/convert-weight'
import type { Plan } from './convert/plan'
import { findHuggingFaceType } from './families/registry'
import configs from './synthetic-shapes.json' with { type: 'json' }

/** The fields of a model's config.json that decide its shape. The benchmark's Python peer reads the same file. */
interface Config {
  model_type: string
  num_hidden_layers: number
  /** One period of the pattern of layers. */
  layer_types?: string[]
  num_kv_shared_layers?: number
}

/** Plans a model of `layers` layers. Its first ones are like the real model's, so a short one may share no keys. */
export function planShape(shape: Shape, layers = configs[shape].num_hidden_layers): Plan {
  const config: Config = configs[shape]
  const { model_type, num_hidden_layers, layer_types: period, num_kv_shared_layers: shared } = config
  return findHuggingFaceType(model_type)!.plan({
    ...config,
    num_hidden_layers: layers,
    layer_types: period && Array.from({ length: layers }, (_, index) => period[index % period.length]),
    num_kv_shared_layers: shared && Math.max(0, shared + layers - num_hidden_layers),
  })
}

/**
 * The type that llama.cpp's quantizer picks for Q4_K_M. It gives more bits to the output matrix, and to the value
 * projection and `ffn_down` in half of the layers.
 */
function typeOf(name: string, row: number, layers: number, isOutput: boolean): number {
  const layer = Number(name.split('.')[1])
  const edge = Math.floor(layers / 8)
  const isFavoured = layer < edge || layer >= Math.floor((7 * layers) / 8) || (layer - edge) % 3 === 2
  const isFine = isOutput || (/attn_(qk)?v|ffn_down/.test(name) && isFavoured)
  if (row % blockSize(GgmlType.Q4_K) === 0) return isFine ? GgmlType.Q6_K : GgmlType.Q4_K
  return isFine ? GgmlType.Q8_0 : GgmlType.Q5_0
}

function vector(name: string, values: Float32Array): TensorToWrite {
  return { name, shape: [values.length], type: GgmlType.F32, data: () => new Uint8Array(values.buffer) }
}

/** Every matrix repeats one random pattern. Its length is a prime number of blocks, so that the rows differ. */
const PATTERN_VALUES = 256 * 4099

export async function writeSyntheticModel(path: string, shape: Shape, layerCount?: number): Promise<void> {
  const layers = layerCount ?? configs[shape].num_hidden_layers
  const { metadata, tensors, computed, tied } = planShape(shape, layers)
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

  // The quantizer treats every embedding table of a tied model as its output matrix.
  const output = Object.keys(tied).length > 0 ? /token_embd\.weight$/ : /^output\.weight$/
  const written = tensors.map((tensor): TensorToWrite => {
    const [name, shape] = [tensor.to, writtenShape(tensor).toReversed()]
    // A vector that conversion maps, such as a norm with an offset, is stored as zeros in a new model.
    if (shape.length === 1) return vector(name, new Float32Array(shape[0]!).fill(tensor.map?.(0) ?? 1))
    const type = tensor.isWide ? GgmlType.F32 : typeOf(name, shape[0]!, layers, output.test(name))
    return { name, shape, type, data: () => Readable.from(repeated(type, byteSize(type, shape))) }
  })
  await writeGguf(path, metadata, [...written, ...Object.entries(computed).map((entry) => vector(...entry))])
}
