import type { Tensor } from './tensor'
import type { TokenTree } from './token-tree'

/** Must equal `MAX_TAPS` in `backends/cpu/kernels/convolution.c`. */
export const MAX_TAPS = 16

/**
 * A short causal convolution of each channel by itself. It runs along a token's ancestors in the tree, so packed
 * examples stay apart, and a sequence is preceded by zeros.
 */
export interface Convolution {
  /** [channels, tokens], or [3 × channels, tokens] in the gated form. */
  input: Tensor
  /** [taps, channels], in f32. The last tap multiplies the token itself, and the one before it the token's parent. */
  weight: Tensor
  tree: TokenTree
  /**
   * `silu` is SiLU(convolution(input)), as in Qwen3.5. `gated` cuts each row into B, C and x, and is
   * C · convolution(B · x), as in LFM2.
   */
  form: 'silu' | 'gated'
}

/** The expensive parts of a convolution, which `Primitives` includes. */
export interface ConvolutionPrimitives {
  /** Returns [channels, tokens]. */
  convolve(convolution: Convolution): Tensor
  convolveBackward(convolution: Convolution, gradient: Tensor): { input: Tensor; weight: Tensor }
}
