import type { Gguf } from '../../formats/gguf'
import { readRotation } from './rotation'
import { countOfEachLayer, damaged, settingsOf } from './settings'

/** Reads the hyperparameters that every architecture stores under the same keys, with llama.cpp's defaults. */
export function readSizes(gguf: Gguf) {
  const setting = settingsOf(gguf)
  const layers = setting('block_count')
  const width = setting('embedding_length')
  const heads = setting('attention.head_count')
  const kvHeadsByLayer = countOfEachLayer(gguf, 'attention.head_count_kv', heads)
  const headSize = setting('attention.key_length', width / heads)
  const epsilon = setting('attention.layer_norm_rms_epsilon')
  const vocabulary = gguf.tensors.get('token_embd.weight')?.shape[1] ?? 0
  const uneven = kvHeadsByLayer.find((count) => count > 0 && heads % count !== 0)
  if (uneven) throw damaged(gguf, `its ${heads} heads do not divide among ${uneven} KV heads`)
  // A family whose layers all have the same count reads this one. A layer with fewer then fails the check of shapes.
  const kvHeads = Math.max(1, ...kvHeadsByLayer)

  const rotation = readRotation(gguf, headSize)
  return { layers, width, heads, kvHeads, kvHeadsByLayer, headSize, epsilon, vocabulary, rotation }
}
