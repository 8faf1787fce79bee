/** The decoder of Qwen's vision models. It is that of the text models, with M-RoPE and, from Qwen3-VL on, deepstack. */
import { z } from 'zod'
import type { Gguf } from '../../../formats/gguf'
import { isTileToken } from '../../../formats/tile-tokens'
import type { Sections } from '../../../tensor/ggml/nodes'
import { type Layout, planDecoder } from '../../convert/decoder'
import { faulty, parse } from '../../convert/folder'
import { type Plan, u32 } from '../../convert/plan'
import { attention } from '../../layers/attention'
import { decoder } from '../../layers/decoder'
import { damaged } from '../../layers/settings'
import { readSizes } from '../../layers/sizes'
import type { Traits } from '../../layers/traits'
import type { Layer, ModelSpec } from '../../model-spec'
import { readSections, withSections } from './sections'
import { qwen3Layout } from './shared'

/** Deepstack: features from the middle of the picture encoder are added to the outputs of the first layers. */
function withDeepstack(layer: Layer, part: number): Layer {
  return {
    ...layer,
    feedForward(pass, input, route) {
      const stream = layer.feedForward(pass, input, route)
      const features = pass.pictures(part)
      if (features) return { ...stream, hidden: pass.ops.add(stream.hidden, features) }
      if (pass.tree.tokens.some(isTileToken))
        throw new RangeError(`The encoder gave no features for layer ${part - 1}.`)
      return stream
    },
  }
}

export function seeingDecoder(gguf: Gguf, traits: Traits, order: Sections['order']): ModelSpec {
  const sections = readSections(gguf, readSizes(gguf).rotation, order)
  const spec = decoder(gguf, {
    ...traits,
    attention: (usual) => attention({ ...usual, rotary: { ...usual.rotary, sections } }),
  })
  const deepstackLayers = gguf.number(`${gguf.string('general.architecture')}.n_deepstack_layers`) ?? 0
  if (deepstackLayers > spec.layers.length)
    throw damaged(gguf, `it adds pictures' features to ${deepstackLayers} of its ${spec.layers.length} layers`)
  const layers = spec.layers.map((layer, index) => (index < deepstackLayers ? withDeepstack(layer, index + 1) : layer))
  return { ...spec, layers, deepstackLayers, hasMrope: true, hasVision: true }
}

const Deepstack = z.object({
  vision_config: z.object({ deepstack_visual_indexes: z.array(z.int()).default([8, 16, 24]) }).prefault({}),
})

/** Plans Qwen3-VL's decoder, with or without experts. `whole` is all of config.json, and `fields` its text part. */
export function planQwen3vl(
  fields: object,
  whole: object,
  layout: Partial<Layout> & Pick<Layout, 'architecture'>,
): Plan {
  const count = parse('config.json', Deepstack, whole).vision_config.deepstack_visual_indexes.length
  const metadata = { ...layout.metadata, n_deepstack_layers: u32(count) }
  const filled = { max_position_embeddings: 128_000, rope_theta: 500_000, ...fields, sliding_window: null }
  const plan = planDecoder(filled, { ...qwen3Layout, ...layout, metadata })
  const layers = Number(plan.metadata[`${layout.architecture}.block_count`]!.value)
  if (count > layers) throw faulty(`config.json adds pictures' features to ${count} of its ${layers} layers`)
  return withSections(plan, fields, { order: 'interleaved', counts: [24, 20, 20] })
}
