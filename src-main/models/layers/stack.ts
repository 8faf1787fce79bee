/** Makes a model of a list of layers, with an embedding before them, and a norm and the output matrix after. */
import type { Gguf } from '../../formats/gguf'
import { isTileToken } from '../../formats/tile-tokens'
import type { Tensor } from '../../tensor/tensor'
import type { Layer, ModelSpec, Pass } from '../model-spec'

interface Ends {
  width: number
  vocabulary: number
  epsilon: number
  /** The embeddings' factor. */
  embeddingScale?: number | undefined
  logitCap?: number | undefined
  /** The GGUF name of the last norm. The default is `output_norm`. */
  outputNorm?: string
  /** The shapes of the tensors that are computed and not learnt, such as RoPE's factors. */
  constants?: Record<string, number[]>
}

/** The embeddings of the text, times `scale`, and those of the pictures as the encoder gave them. */
function embed({ ops, tree: { tokens }, weight, pictures }: Pass, scale: number | undefined): Tensor {
  const places = tokens.map((_, place) => place).filter((place) => !isTileToken(tokens[place]!))
  const seen = pictures(0)
  if (seen && places.length === 0) return seen
  const ids = places.map((place) => tokens[place]!)
  const rows = ops.rows(weight('token_embd.weight'), ids)
  const text = scale ? ops.scale(rows, scale) : rows
  return seen ? ops.add(ops.pool(text, places, tokens.length), seen) : text
}

export function stack(gguf: Gguf, layers: Layer[], ends: Ends): ModelSpec {
  const { width, vocabulary, epsilon, embeddingScale, logitCap, outputNorm = 'output_norm', constants = {} } = ends
  const output = gguf.tensors.has('output.weight') ? 'output.weight' : 'token_embd.weight'
  return {
    ...{ layers, width, vocabulary, output, logitCap },
    shapes: new Map([
      ['token_embd.weight', [width, vocabulary]],
      [output, [width, vocabulary]],
      [`${outputNorm}.weight`, [width]],
      ...Object.entries(constants),
      ...layers.flatMap(({ shapes }) => [...shapes]),
    ]),
    constants: Object.keys(constants),
    adaptable: new Map(layers.flatMap(({ adaptable }) => [...adaptable])),
    embed: (pass) => ({ hidden: embed(pass, embeddingScale) }),
    finalNorm: ({ ops, weight }, hidden) => ops.rmsNorm(hidden, weight(`${outputNorm}.weight`), epsilon),
  }
}
