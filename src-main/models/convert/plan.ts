import type { GgufValue } from '../../formats/gguf'

export type Metadata = Record<string, GgufValue>

/** One tensor of the checkpoint, and what it becomes. */
export interface PlannedTensor {
  /** Its name in transformers. */
  from: string
  /** Its name in GGUF. Several with one name, as experts have, are stacked in order. */
  to: string
  /** In PyTorch's order: rows, then columns. */
  shape: number[]
  /** For q and k: the rows of one head, whose two halves GGUF interleaves. */
  rotaryRows?: number
  /** Added to each value of a vector. */
  offset?: number | undefined
}

/** What an architecture makes of a config.json. The checkpoint must hold exactly the tensors that it lists. */
export interface Plan {
  metadata: Metadata
  vocabularySize: number
  tensors: PlannedTensor[]
  /** Vectors that follow from the config, by their GGUF names. */
  computed: Record<string, Float32Array>
  /** Tensors that a checkpoint may hold as a copy of another, with that other's name. */
  tied: Record<string, string>
  /** Buffers that older versions of transformers saved and then ignored. */
  ignored: RegExp
}

export const u32 = (value: number): GgufValue => ({ type: 'u32', value })
export const f32 = (value: number): GgufValue => ({ type: 'f32', value })
export const bool = (value: boolean): GgufValue => ({ type: 'bool', value })
export const text = (value: string | readonly string[]): GgufValue => ({ type: 'string', value })
