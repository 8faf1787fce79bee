/** The picture encoders that can be run and converted. Each also has a format in `tokenization/pictures`. */
import type { VisionFamily } from '../family'
import { idefics3 } from './idefics3'
import { qwen25vl } from './qwen/qwen25vl'
import { qwen3vl } from './qwen/qwen3vl'

export const visionFamilies: readonly VisionFamily[] = [idefics3, qwen25vl, qwen3vl]
