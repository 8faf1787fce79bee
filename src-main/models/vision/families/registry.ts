/** The picture encoders that can be run and converted. Each also has a format in `tokenization/pictures`. */
import type { VisionFamily } from '../family'
import { gemma3 } from './gemma3'
import { idefics3 } from './idefics3'
import { minicpmMerger } from './minicpm/merger'
import { minicpmResampler } from './minicpm/resampler'
import { qwen25vl } from './qwen/qwen25vl'
import { qwen3vl } from './qwen/qwen3vl'

export const visionFamilies: readonly VisionFamily[] = [
  idefics3,
  qwen25vl,
  qwen3vl,
  minicpmResampler,
  minicpmMerger,
  gemma3,
]
