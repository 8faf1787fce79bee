import type { Gguf } from '../../formats/gguf'
import type { Grid } from '../../formats/tile-tokens'
import type { FrozenOperations } from '../../tensor/frozen'
import type { Graph } from '../../tensor/graph'
import type { Tensor } from '../../tensor/tensor'
import type { Size } from '../../tokenization/pictures/layout'
import type { Plan } from '../convert/plan'

/** Rows of pixels from the top, with a byte each for red, green and blue. */
export interface Pixels extends Size {
  data: Uint8Array
}

/** What an encoder's forward pass is written with. `graph` has reshaping, gathering and arithmetic. */
export interface VisionPass {
  graph: Graph
  ops: FrozenOperations
  weight: (name: string) => Tensor
}

/** Tensors' names, and their shapes in ggml's order. */
export type Shapes = [name: string, shape: number[]][]

export interface VisionSpec {
  /** The embedding width of the decoder that it fits. */
  width: number
  /** The file must hold exactly these tensors, and may hold the `unused` ones. */
  shapes: Shapes
  unused?: string[]
  /** Returns one tile's features, token by token along each row of its grid, in the form that `features.ts` stores. */
  encode(pass: VisionPass, pixels: Pixels, grid: Grid): Tensor
}

/** Tensors are named as `visionNameOf` gives them. Matrices are written in F16 unless they are marked `isWide`. */
export type VisionPlan = Pick<Plan, 'metadata' | 'tensors'> & Partial<Pick<Plan, 'computed' | 'ignored'>>

/** All that is particular to one kind of picture encoder. Hosts import families, so none may load native code. */
export interface VisionFamily {
  /** The value of `clip.projector_type` in its mmproj files. */
  projector: string
  /** The name that users know its models by, for messages. */
  brand: string
  /** The architectures of the text models that it feeds. */
  decoders: readonly string[]
  /** Reads the header. It throws `UnsupportedFeature` for a setting that the forward pass does not implement. */
  readSpec(gguf: Gguf): VisionSpec
  /** The values of `model_type` in a config.json that `plan` converts. */
  modelTypes: readonly string[]
  /** Maps config.json and the image processor's settings to an mmproj file. It throws for what that cannot express. */
  plan(config: object, processor: object): VisionPlan
}
