import { GgmlType } from '../../formats/ggml-types'
import type { Gguf } from '../../formats/gguf'
import { MAX_TAPS } from '../../tensor/convolution'
import { settingsOf, UnsupportedFeature } from './settings'

/** Reads the length of a model's short convolutions from `key`, and checks each layer's tensor `weight`. */
export function readTaps(gguf: Gguf, key: string, weight: string): number {
  const taps = settingsOf(gguf)(key)
  if (taps < 2 || taps > MAX_TAPS) throw new UnsupportedFeature(`a convolution of length ${taps}`)
  const packed = [...gguf.tensors].find(([name, { type }]) => name.endsWith(weight) && type !== GgmlType.F32)
  if (packed) throw new UnsupportedFeature(`a ${packed[0]} that is not f32`)
  return taps
}
