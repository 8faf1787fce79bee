/** Makes a model of a list of layers, with an embedding before them, and a norm and the output matrix after. */
import type { Gguf } from '../../formats/gguf'
import type { Layer, ModelSpec } from '../model-spec'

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
    embed({ ops, tree, weight }) {
      const rows = ops.rows(weight('token_embd.weight'), tree.tokens)
      return { hidden: embeddingScale ? ops.scale(rows, embeddingScale) : rows }
    },
    finalNorm: ({ ops, weight }, hidden) => ops.rmsNorm(hidden, weight(`${outputNorm}.weight`), epsilon),
  }
}
