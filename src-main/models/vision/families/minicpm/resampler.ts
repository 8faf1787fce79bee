/** MiniCPM-V 2.6, 4 and 4.5: a fixed set of learnt queries attends to a tile's patches, and each becomes one token. */
import { z } from 'zod'
import type { Grid } from '../../../../formats/tile-tokens'
import type { Tensor } from '../../../../tensor/tensor'
import { MINICPM_DEFAULTS } from '../../../../tokenization/pictures/minicpm'
import { faulty, parse, unsupported } from '../../../convert/folder'
import { i32, type PlannedTensor, u32 } from '../../../convert/plan'
import { damaged, UnsupportedFeature } from '../../../layers/settings'
import type { VisionFamily } from '../../family'
import { patchGrid } from '../../patches'
import { Count, planLinear, planNorm } from '../../planning'
import { biased, linearShapes } from '../../vit'
import { planEncoder, positionRows, readEncoder } from './encoder'

const HEAD_SIZE = 128
const FREQUENCY_BASE = 10_000
const NORMS = ['q', 'kv', 'post'].map((part) => `resampler.ln_${part}`)
/** llama.cpp requires a tensor of this name, but computes its values anew. */
const STORED_POSITIONS = 'resampler.pos_embed_k'

/** llama.cpp's number for each `version` in config.json. */
const VERSIONS = new Map([
  [2.6, 3],
  [4, 5],
  [4.5, 6],
])
/** MiniCPM-o 2.6 and 4.5 see pictures in the same way. */
const READABLE_VERSIONS = [...VERSIONS.values(), 4, 100_045]

/** For each patch, the sines and then the cosines of its column at falling frequencies, and then those of its row. */
function sinusoids({ rows, columns }: Grid, width: number): Float32Array {
  const quarter = width / 4
  const waves = Array.from({ length: Math.max(rows, columns) }, (_, place) => {
    const angles = Array.from({ length: quarter }, (_, index) => place / FREQUENCY_BASE ** (index / quarter))
    return Float32Array.from([...angles.map(Math.sin), ...angles.map(Math.cos)])
  })
  const values = new Float32Array(rows * columns * width)
  for (let patch = 0; patch < rows * columns; patch++) {
    values.set(waves[patch % columns]!, patch * width)
    values.set(waves[Math.floor(patch / columns)]!, patch * width + width / 2)
  }
  return values
}

/** PyTorch holds the query's, key's and value's projections as one. */
function planProjections(width: number): PlannedTensor[] {
  return ['q', 'k', 'v'].flatMap((part, index) => {
    const rowOrder = new Int32Array(width).map((_, row) => index * width + row)
    return [
      {
        from: 'resampler.attn.in_proj_weight',
        to: `resampler.attn.${part}.weight`,
        shape: [3 * width, width],
        rowOrder,
      },
      { from: 'resampler.attn.in_proj_bias', to: `resampler.attn.${part}.bias`, shape: [3 * width], rowOrder },
    ]
  })
}

const Config = z.object({ version: z.coerce.number(), hidden_size: Count, query_num: Count.default(64) })

export const minicpmResampler: VisionFamily = {
  projector: 'resampler',
  brand: 'MiniCPM-V',
  decoders: ['qwen2', 'llama', 'qwen3'],
  modelTypes: ['minicpmv'],

  readSpec(gguf) {
    if (!READABLE_VERSIONS.includes(gguf.number('clip.minicpmv_version') ?? 0))
      throw new UnsupportedFeature('the resampler of a MiniCPM-V other than 2.6, 4 or 4.5')
    const siglip = readEncoder(gguf)
    const width = gguf.tensors.get('resampler.query')?.shape[0] ?? 0
    if (width % HEAD_SIZE !== 0) throw damaged(gguf, `its resampler's width is not a multiple of ${HEAD_SIZE}`)
    const queries = gguf.number('clip.minicpmv_query_num') || MINICPM_DEFAULTS.queries
    return {
      width,
      shapes: [
        ...siglip.shapes,
        ['resampler.query', [width, queries]],
        ['resampler.kv.weight', [siglip.width, width]],
        ...['q', 'k', 'v', 'out'].flatMap((part) => linearShapes(`resampler.attn.${part}`, width, width)),
        ...NORMS.flatMap((name) => siglip.vit.normShapes(name, width)),
        ['resampler.proj.weight', [width, width]],
      ],
      unused: [STORED_POSITIONS, 'resampler.pos_embed'],
      encode(pass, pixels) {
        const { graph, ops, weight } = pass
        const norm = (part: string, input: Tensor) => siglip.vit.norm(pass, `resampler.ln_${part}`, input)
        const heads = (part: string, input: Tensor) =>
          graph.reshape(biased(pass, `resampler.attn.${part}`, input), [HEAD_SIZE, width / HEAD_SIZE, -1])
        const grid = patchGrid(pixels, siglip.patching)
        const patches = siglip.encode(pass, pixels, positionRows(grid))
        const values = norm('kv', ops.linear(patches, weight('resampler.kv.weight')))
        const learnt = graph.getRows(
          weight('resampler.query'),
          graph.input(new Int32Array(queries).map((_, row) => row)),
        )
        const attended = ops.attention({
          query: heads('q', norm('q', learnt)),
          key: heads('k', graph.add(values, graph.input(sinusoids(grid, width), values.shape))),
          value: heads('v', values),
        })
        return ops.linear(norm('post', biased(pass, 'resampler.attn.out', attended)), weight('resampler.proj.weight'))
      },
    }
  },

  plan(fields, processor) {
    const { version, hidden_size: width, query_num: queries } = parse('config.json', Config, fields)
    if (!VERSIONS.has(version)) throw unsupported(`it is MiniCPM-V ${version}`, 'Pick version 2.6, 4, 4.5 or 4.6.')
    if (width % HEAD_SIZE !== 0) throw faulty(`its resampler's width is not a multiple of ${HEAD_SIZE}`)
    const encoder = planEncoder('vpm', fields, processor, width)
    return {
      metadata: {
        ...encoder.metadata,
        'clip.minicpmv_version': i32(VERSIONS.get(version)!),
        'clip.minicpmv_query_num': u32(queries),
      },
      tensors: [
        ...encoder.tensors,
        { from: 'resampler.query', to: 'resampler.query', shape: [queries, width], isWide: true },
        { from: 'resampler.kv_proj.weight', to: 'resampler.kv.weight', shape: [width, encoder.width] },
        ...planProjections(width),
        ...planLinear('resampler.attn.out_proj', 'resampler.attn.out', width, width),
        ...NORMS.flatMap((name) => planNorm(name, name, width)),
        { from: 'resampler.proj', to: 'resampler.proj.weight', shape: [width, width], isTransposed: true },
      ],
      computed: { [STORED_POSITIONS]: new Float32Array(1) },
    }
  },
}
