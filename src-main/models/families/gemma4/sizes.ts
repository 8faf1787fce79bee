/** The hyperparameters of Gemma 4's layers, which differ from one to the next. The defaults are llama.cpp's. */
import type { Gguf } from '../../../formats/gguf'
import { countOfEachLayer, damaged, settingsOf, UnsupportedFeature } from '../../layers/settings'
import { readSizes } from '../../layers/sizes'

export const DEFAULT_LOCAL_BASE = 10_000

/**
 * The layer whose keys and values each layer attends to, given which layers have a sliding window. The last `shared`
 * layers have none of their own. llama.cpp gives them those of the last two layers that do, and assumes that the first
 * of the two has a sliding window and the second has none. Returns undefined if that is not so.
 */
export function keySources(slides: readonly boolean[], shared: number): number[] | undefined {
  const owners = slides.length - shared
  const sources = slides.map((isSliding, index) => (index < owners ? index : owners - (isSliding ? 2 : 1)))
  const fits = owners >= Math.min(2, slides.length) && sources.every((from, index) => slides[from] === slides[index])
  return fits ? sources : undefined
}

export type LayerSizes = ReturnType<typeof readLayerSizes>[number]

export function readLayerSizes(gguf: Gguf) {
  const setting = settingsOf(gguf)
  const { width, heads, kvHeadsByLayer, epsilon, ...full } = readSizes(gguf)
  const inners = countOfEachLayer(gguf, 'feed_forward_length')
  const pattern = gguf.value('gemma4.attention.sliding_window_pattern')?.value
  const slides = Array.isArray(pattern) ? pattern.map(Boolean) : []
  if (slides.length !== full.layers)
    throw damaged(gguf, 'it does not say for each layer whether it has a sliding window')
  const sources = keySources(slides, gguf.number('gemma4.attention.shared_kv_layers') ?? 0)
  if (!sources) throw new UnsupportedFeature('layers that share the keys of another kind of layer')
  if (sources.some((source, index) => kvHeadsByLayer[source] !== kvHeadsByLayer[index]))
    throw damaged(gguf, 'layers that share their keys have different numbers of KV heads')

  return sources.map((source, index) => {
    const isSliding = slides[index]!
    const headSize = isSliding ? setting('attention.key_length_swa') : full.headSize
    const rotation = isSliding
      ? {
          ...full.rotation,
          dimensions: setting('rope.dimension_count_swa', full.rotation.dimensions),
          base: setting('rope.freq_base_swa', DEFAULT_LOCAL_BASE),
          scale: 1,
        }
      : full.rotation
    if (rotation.dimensions !== headSize) throw new UnsupportedFeature('RoPE on only a part of each head')
    return {
      ...{ index, width, heads, kvHeads: kvHeadsByLayer[index]!, headSize, epsilon, rotation, source },
      window: isSliding ? setting('attention.sliding_window') : undefined,
      inner: inners[index]!,
      /** Whether its keys and values, be they its own or not, serve more than one layer. */
      isShared: sources.some((other, at) => other === source && at !== index),
    }
  })
}
