/**
 * The per-layer embeddings of E2B and E4B. Each token has a short vector for each layer, which is mixed from a table
 * and from a projection of the token's ordinary embedding. The layer ends with a small gated block that reads it.
 */
import { GELU } from '../../../tensor/activations'
import type { Tensor } from '../../../tensor/tensor'
import { adaptable, type LayerPass } from '../../layers/block'
import type { Pass, Stream } from '../../model-spec'

export const PER_LAYER_TABLE = 'per_layer_token_embd.weight'
const PROJECTION = 'per_layer_model_proj.weight'
const NORM = 'per_layer_proj_norm.weight'

const nameInStream = (layer: number) => `input of ${layer}`

export type PerLayerInputs = ReturnType<typeof perLayerInputs>

/** `size` is the length of one layer's vector. */
export function perLayerInputs(size: number, sizes: Record<'layers' | 'width' | 'vocabulary' | 'epsilon', number>) {
  const { layers, width, vocabulary, epsilon } = sizes
  return {
    /** The tensors outside the layers. llama.cpp applies no adapter to the projection, so LoRA must leave it alone. */
    shapes: new Map([
      [PER_LAYER_TABLE, [size * layers, vocabulary]],
      [PROJECTION, [width, size * layers]],
      [NORM, [size]],
    ]),
    streamFloats: size * layers,
    layerWeights: {
      'inp_gate.weight': adaptable([width, size], 'per_layer', 'per_layer_input_gate'),
      'proj.weight': adaptable([size, width], 'per_layer', 'per_layer_projection'),
    },
    activationFloats: size,

    /** Returns every layer's vectors, as entries of the stream. */
    embed({ ops, weight, linear, lookUp }: Pass, embedded: Tensor): Record<string, Tensor> {
      const projected = ops.reshape(ops.scale(linear(PROJECTION, embedded), width ** -0.5), [size, -1])
      const normed = ops.reshape(ops.rmsNorm(projected, weight(NORM), epsilon), [size * layers, -1])
      const mixed = ops.scale(ops.add(normed, ops.scale(lookUp(PER_LAYER_TABLE), Math.sqrt(size))), Math.SQRT1_2)
      const parts = ops.split(mixed, new Array<number>(layers).fill(size))
      return Object.fromEntries(parts.map((part, layer) => [nameInStream(layer), part]))
    },

    apply({ ops, index, project }: LayerPass, hidden: Tensor, stream: Stream): Tensor {
      return project('proj', ops.gate(GELU, project('inp_gate', hidden), stream[nameInStream(index)]!))
    },
  }
}
