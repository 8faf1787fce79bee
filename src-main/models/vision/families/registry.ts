/** The picture encoders that can be run and converted. Each also has a format in `tokenization/pictures`. */
import type { VisionFamily } from '../family'
import { idefics3 } from './idefics3'

export const visionFamilies: readonly VisionFamily[] = [idefics3]
