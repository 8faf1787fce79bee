import type { GgufValue } from '../../formats/gguf'

export type Metadata = Record<string, GgufValue>

/** One tensor of the checkpoint, and what it becomes. */
export interface PlannedTensor {
  /** Its name in transformers. */
  from: string
  /** Its name in GGUF. Tensors that share this name, as a layer's experts do, are stacked in order. */
  to: string
  /** In PyTorch's order: rows, then columns. */
  shape: number[]
  /** Set for q and k when their rows must be permuted for RoPE. It is the head size. */
  rotaryRows?: number
  /** Added to each value of a vector. */
  offset?: number | undefined
}

/** How to convert one checkpoint, as planned from its config.json. It must hold exactly the listed tensors. */
export interface Plan {
  metadata: Metadata
  vocabularySize: number
  tensors: PlannedTensor[]
  /** Vectors that are computed from the config and not read from the checkpoint, by their GGUF names. */
  computed: Record<string, Float32Array>
  /** Tied weights: maps the name of each tensor that may be saved as a copy to the name of its original. */
  tied: Record<string, string>
  /** Buffers that older versions of transformers saved and then ignored. */
  ignored: RegExp
}

export const u32 = (value: number): GgufValue => ({ type: 'u32', value })
export const f32 = (value: number): GgufValue => ({ type: 'f32', value })
export const bool = (value: boolean): GgufValue => ({ type: 'bool', value })
export const text = (value: string | readonly string[]): GgufValue => ({ type: 'string', value })
