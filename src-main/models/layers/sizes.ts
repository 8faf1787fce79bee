import type { Gguf } from '../../formats/gguf'
import { readRotation } from './rotation'
import { damaged, settingsOf } from './settings'

/** Reads the hyperparameters that every architecture stores under the same keys, with llama.cpp's defaults. */
export function readSizes(gguf: Gguf) {
  const setting = settingsOf(gguf)
  const layers = setting('block_count')
  const width = setting('embedding_length')
  const heads = setting('attention.head_count')
  const kvHeads = setting('attention.head_count_kv', heads)
  const headSize = setting('attention.key_length', width / heads)
  const epsilon = setting('attention.layer_norm_rms_epsilon')
  const vocabulary = gguf.tensors.get('token_embd.weight')?.shape[1] ?? 0
  if (layers > gguf.tensors.size) throw damaged(gguf, `it has too few tensors for ${layers} layers`)
  if (heads % kvHeads !== 0) throw damaged(gguf, `its ${heads} heads do not divide among ${kvHeads} KV heads`)

  const rotation = readRotation(gguf, headSize)
  return { layers, width, heads, kvHeads, headSize, epsilon, vocabulary, rotation }
}
