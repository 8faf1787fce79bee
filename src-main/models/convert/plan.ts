import type { GgufValue } from '../../formats/gguf'

export type Metadata = Record<string, GgufValue>

/** One tensor of the checkpoint, and what it becomes. */
export interface PlannedTensor {
  /** Its name in transformers. */
  from: string
  /** Its name in GGUF. Tensors that share this name, as a layer's experts do, are stacked in order. */
  to: string
  /** As it is stored, in PyTorch's order: rows, then columns. */
  shape: number[]
  /**
   * The stored index of each row that is written, along the first axis. A vector's rows are its values. Rows may be left
   * out, so several tensors can be cut from one.
   */
  rowOrder?: Int32Array | undefined
  /** The stored index of each value of a row that is written. If some are left out, `reshaped` must be given. */
  columnOrder?: Int32Array | undefined
  /** Whether a matrix is stored with a row for each input, where GGUF has one for each output. */
  isTransposed?: boolean | undefined
  /** Its shape in GGUF, in PyTorch's order, if that is not the stored one. */
  reshaped?: number[] | undefined
  /** Changes each value. The tensor is then written in F32. */
  map?: ((value: number) => number) | undefined
  /** Whether a matrix must be written in F32, as those that ggml uses in element-wise operations must. */
  isWide?: boolean | undefined
  /** Set where the tensor holds every expert's matrix, in another form than GGUF's. `reshaped` must then be given. */
  stack?: StoredStack | undefined
}

/** A stack of experts that is stored as [experts, inputs, outputs], or in MXFP4 as [experts, outputs, blocks, 16]. */
export interface StoredStack {
  /** The stored index of each output that is written. */
  outputs: Int32Array
  /** For MXFP4, the name of the tensor that has each block's exponent. */
  scales?: string | undefined
}

/** How to convert one checkpoint, as planned from its config.json. It must hold exactly the listed tensors. */
export interface Plan {
  metadata: Metadata
  vocabularySize: number
  /** How llama.cpp merges this family's SentencePiece pieces. The default is by their scores. */
  pieces?: 'ranked'
  tensors: PlannedTensor[]
  /** Vectors that are computed from the config and not read from the checkpoint, by their GGUF names. */
  computed: Record<string, Float32Array>
  /** Tied weights: maps the name of each tensor that may be saved as a copy to the name of its original. */
  tied: Record<string, string>
  /** Buffers that older versions of transformers saved and then ignored. */
  ignored: RegExp
}

export const u32 = (value: number | readonly number[]): GgufValue => ({ type: 'u32', value })
export const i32 = (value: number | readonly number[]): GgufValue => ({ type: 'i32', value })
export const f32 = (value: number | readonly number[]): GgufValue => ({ type: 'f32', value })
export const bool = (value: boolean | readonly boolean[]): GgufValue => ({ type: 'bool', value })
export const text = (value: string | readonly string[]): GgufValue => ({ type: 'string', value })
