/**
 * MiniCPM-V 4.6 merges each 2 × 2 square of patches twice: after an early layer of the encoder, and in the projector.
 * In its "4x" mode, it skips the first.
 */
import { z } from 'zod'
import type { Grid } from '../../../../formats/tile-tokens'
import type { Tensor } from '../../../../tensor/tensor'
import { MINICPM_DEFAULTS } from '../../../../tokenization/pictures/minicpm'
import { parse, unsupported } from '../../../convert/folder'
import { i32, type PlannedTensor, u32 } from '../../../convert/plan'
import { damaged, settingsOf, UnsupportedFeature } from '../../../layers/settings'
import type { Shapes, VisionFamily, VisionPass } from '../../family'
import { joinSquares, meanOfJoined, patchGrid } from '../../patches'
import { Count, planLinear, planNorm, PROCESSOR_FILE } from '../../planning'
import { biased, linearShapes, type Vit } from '../../vit'
import { planEncoder, positionRows, readEncoder } from './encoder'

/** The side of a square that is merged, and the patches in it. */
const [SIDE, AREA] = [2, 4]
const EARLY = 'v.vit_merger'
const PROJECTIONS = ['q', 'k', 'v', 'out']
/** llama.cpp keeps the layer that the early merger follows under this key, which is named for Qwen's windows. */
const EARLY_LAYER = 'clip.vision.wa_layer_indexes'

function earlyShapes(vit: Vit, inner: number): Shapes {
  return [
    ...vit.normShapes(`${EARLY}.ln1`),
    ...PROJECTIONS.flatMap((part) => linearShapes(`${EARLY}.attn_${part}`, vit.width, vit.width)),
    ...vit.normShapes(`${EARLY}.ds_ln`, AREA * vit.width),
    ...linearShapes(`${EARLY}.ds_ffn_up`, AREA * vit.width, inner),
    ...linearShapes(`${EARLY}.ds_ffn_down`, inner, vit.width),
  ]
}

/** The patches of each square attend to each other. An MLP then joins them, with their mean as its residual. */
function mergeEarly(pass: VisionPass, vit: Vit, hidden: Tensor, grid: Grid): Tensor {
  const squares = joinSquares(pass, hidden, grid, SIDE)
  const windows = new Int32Array(squares.shape[1] + 1).map((_, index) => AREA * index)
  const mixed = vit.mix(pass, EARLY, pass.graph.reshape(squares, [vit.width, -1]), { windows })
  const joined = pass.graph.reshape(mixed, squares.shape)
  const units = biased(pass, `${EARLY}.ds_ffn_up`, vit.norm(pass, `${EARLY}.ds_ln`, joined), {
    activation: 'gelu_tanh',
  })
  return biased(pass, `${EARLY}.ds_ffn_down`, units, { residual: meanOfJoined(pass, joined, vit.width) })
}

function planEarly(width: number, inner: number): PlannedTensor[] {
  const from = 'vision_tower.vit_merger'
  return [
    ...planNorm(`${from}.layer_norm1`, `${EARLY}.ln1`, width),
    ...PROJECTIONS.flatMap((part) =>
      planLinear(`${from}.self_attn.${part}_proj`, `${EARLY}.attn_${part}`, width, width),
    ),
    ...planNorm(`${from}.pre_norm`, `${EARLY}.ds_ln`, AREA * width),
    ...planLinear(`${from}.linear_1`, `${EARLY}.ds_ffn_up`, AREA * width, AREA * inner),
    ...planLinear(`${from}.linear_2`, `${EARLY}.ds_ffn_down`, AREA * inner, width),
  ]
}

const Kernel = z.array(z.int()).default([SIDE, SIDE])
const Mode = z.enum(['4x', '16x']).optional()
const Config = z.object({
  insert_layer_id: z.int().min(0).default(6),
  downsample_mode: Mode,
  merger_times: z.int().default(1),
  merge_kernel_size: Kernel,
  text_config: z.object({ hidden_size: Count }),
  vision_config: z.object({ intermediate_size: Count.default(3072), window_kernel_size: Kernel }),
})

export const minicpmMerger: VisionFamily = {
  projector: 'minicpmv4_6',
  brand: 'MiniCPM-V',
  decoders: ['qwen35'],
  modelTypes: ['minicpmv4_6'],

  readSpec(gguf) {
    const siglip = readEncoder(gguf)
    const { vit } = siglip
    const merge = settingsOf(gguf)('vision.projector.scale_factor', MINICPM_DEFAULTS.merge)
    if (merge !== SIDE && merge !== SIDE ** 2) throw new UnsupportedFeature(`tokens of ${merge} × ${merge} patches`)
    const early = merge === SIDE ? undefined : (gguf.numbers(EARLY_LAYER)?.[0] ?? 0)
    if (early !== undefined && !(early >= 0 && early < vit.layers))
      throw damaged(gguf, `it merges patches after layer ${early} of ${vit.layers}`)
    const outputsOf = (name: string) => gguf.tensors.get(`${name}.weight`)?.shape[1] ?? 0
    const [width, joined] = [outputsOf('mm.down'), AREA * vit.width]
    return {
      width,
      shapes: [
        ...siglip.shapes,
        ...(early === undefined ? [] : earlyShapes(vit, outputsOf(`${EARLY}.ds_ffn_up`))),
        ...vit.normShapes('mm.input_norm', joined),
        ...linearShapes('mm.up', joined, joined),
        ...linearShapes('mm.down', joined, width),
      ],
      encode(pass, pixels, { rows, columns }) {
        const grid = patchGrid(pixels, siglip.patching)
        const hidden = siglip.encode(pass, pixels, positionRows(grid), (output, layer) =>
          layer === early ? mergeEarly(pass, vit, output, grid) : output,
        )
        const squares = joinSquares(pass, hidden, { rows: SIDE * rows, columns: SIDE * columns }, SIDE)
        const units = biased(pass, 'mm.up', vit.norm(pass, 'mm.input_norm', squares), { activation: 'gelu_erf' })
        return biased(pass, 'mm.down', units)
      },
    }
  },

  plan(fields, processor) {
    const config = parse('config.json', Config, fields)
    const { window_kernel_size: window, intermediate_size: inner } = config.vision_config
    if (config.merger_times !== 1) throw unsupported(`its merger_times is ${config.merger_times}`)
    if ([...config.merge_kernel_size, ...window].some((side) => side !== SIDE))
      throw unsupported(`it merges patches in other squares than ${SIDE} × ${SIDE}`)
    const { downsample_mode: mode = config.downsample_mode } = parse(
      PROCESSOR_FILE,
      z.object({ downsample_mode: Mode }),
      processor,
    )
    const [mergesEarly, decoderWidth] = [mode !== '4x', config.text_config.hidden_size]
    const { metadata, tensors, width } = planEncoder('vision_tower', fields, processor, decoderWidth)
    const [from, joined] = ['merger.mlp.0', AREA * width]
    return {
      metadata: {
        ...metadata,
        'clip.vision.projector.scale_factor': u32(mergesEarly ? SIDE ** 2 : SIDE),
        [EARLY_LAYER]: i32([config.insert_layer_id]),
      },
      tensors: [
        ...tensors,
        ...(mergesEarly ? planEarly(width, inner) : []),
        ...planNorm(`${from}.pre_norm`, 'mm.input_norm', joined),
        ...planLinear(`${from}.linear_1`, 'mm.up', joined, joined),
        ...planLinear(`${from}.linear_2`, 'mm.down', joined, decoderWidth),
      ],
      ...(!mergesEarly && { ignored: /\.vit_merger\./ }),
    }
  },
}
