/** What Qwen's encoders share: a ViT with 2-D RoPE over a picture of any size, whose patches are merged 2 × 2. */
import type { Gguf } from '../../../../formats/gguf'
import type { Tensor } from '../../../../tensor/tensor'
import { settingsOf, UnsupportedFeature } from '../../../layers/settings'
import type { Pixels, Shapes, VisionPass } from '../../family'
import { patchesOf, patchGrid, readPatching } from '../../patches'
import { biased, linearShapes, readVit, type VitTraits } from '../../vit'

/** The patches along each edge of the square that becomes one token. */
export const MERGE = 2
export const ROPE_BASE = 10_000
/** The encoder was made for pairs of a video's frames, and has a convolution for each. A picture is both frames. */
export const FRAME_WEIGHTS = ['v.patch_embd.weight', 'v.patch_embd.weight.1'] as const

/** The two linear layers of a merger, which turns a square of patches into a token. */
export type Merger = readonly [first: string, second: string]
export const FINAL_MERGER: Merger = ['mm.0', 'mm.2']

export function readQwenEncoder(gguf: Gguf, traits: VitTraits) {
  const [vit, patching, setting] = [readVit(gguf, traits), readPatching(gguf), settingsOf(gguf)]
  const [headSize, joined, decoderWidth] = [
    vit.width / vit.heads,
    vit.width * MERGE ** 2,
    setting('vision.projection_dim'),
  ]
  const merge = setting('vision.spatial_merge_size', MERGE)
  if (merge !== MERGE) throw new UnsupportedFeature(`patches that are merged ${merge} × ${merge}`)
  if (headSize % 4 !== 0) throw new UnsupportedFeature(`2-D RoPE on heads of ${headSize}`)

  const mergerShapes = ([first, second]: Merger): Shapes => [
    ...linearShapes(first, joined, joined),
    ...linearShapes(second, joined, decoderWidth),
  ]
  const shapes: Shapes = [
    ...FRAME_WEIGHTS.map((name): Shapes[number] => [name, [patching.size, patching.size, 3, vit.width]]),
    ...vit.shapes,
    ...vit.normShapes('v.post_ln'),
    ...mergerShapes(FINAL_MERGER),
  ]

  /** Returns [width, patches], for the patches that `order` lists. `added` has that shape too. */
  function embed(pass: VisionPass, pixels: Pixels, order: Int32Array, added?: Tensor): Tensor {
    const { graph, ops, weight } = pass
    const patches = patchesOf(pass, pixels, patching, order)
    const frame = (name: string, residual: Tensor | undefined) =>
      ops.linear(patches, graph.reshape(weight(name), [-1, vit.width]), { residual })
    return frame(FRAME_WEIGHTS[1], frame(FRAME_WEIGHTS[0], added))
  }

  /** Half of each head's pairs turn by the patch's row, and half by its column. */
  function rotation({ graph }: VisionPass, pixels: Pixels, order: Int32Array) {
    const { columns } = patchGrid(pixels, patching)
    const parts = new Int32Array(4 * order.length)
    parts.set(order.map((patch) => Math.floor(patch / columns)))
    parts.set(
      order.map((patch) => patch % columns),
      order.length,
    )
    const positions = graph.input(parts)
    const sections = { order: 'axial', counts: Array<number>(4).fill(headSize / 4) } as const
    const rotary = { dimensions: headSize / 2, pairs: 'halves', base: ROPE_BASE, scale: 1, factors: null } as const
    return (heads: Tensor) => graph.rope(heads, positions, { ...rotary, sections })
  }

  /** Each square's patches must be together in `patches`. Returns [decoder's width, tokens]. */
  function merged(pass: VisionPass, [first, second]: Merger, patches: Tensor): Tensor {
    const squares = pass.graph.reshape(patches, [joined, -1])
    return biased(pass, second, biased(pass, first, squares, { activation: 'gelu_erf' }))
  }

  const project = (pass: VisionPass, hidden: Tensor) => merged(pass, FINAL_MERGER, vit.norm(pass, 'v.post_ln', hidden))

  return { vit, patching, joined, decoderWidth, shapes, mergerShapes, embed, rotation, merged, project }
}
