import type { Gguf } from '../../formats/gguf'
import type { Traits } from '../layers/traits'
import { readSizes } from './sizes'

const LAYERS_OF_27B = { gemma2: 46, gemma3: 62 }
export type Gemma = keyof typeof LAYERS_OF_27B

/** GGUF does not store this. The largest models differ, and llama.cpp knows them by their number of layers. */
export function scoreSizeOf(name: Gemma, sizes: Record<'layers' | 'width' | 'heads' | 'headSize', number>): number {
  return sizes.layers === LAYERS_OF_27B[name] ? Math.floor(sizes.width / sizes.heads) : sizes.headSize
}

export function gemmaTraits(gguf: Gguf, name: Gemma): Traits {
  const scoreSize = scoreSizeOf(name, readSizes(gguf))
  return { pairs: 'halves', gate: 'geglu', outputNorms: true, scalesEmbedding: true, scoreSize }
}
