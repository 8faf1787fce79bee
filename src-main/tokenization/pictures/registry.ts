import { gemma3 } from './gemma3'
import { idefics3 } from './idefics3'
import type { PictureFormat } from './layout'
import { minicpmMerger, minicpmResampler } from './minicpm'
import { qwen } from './qwen'

/** Each family's format, by the `clip.projector_type` of its mmproj files. */
export const pictureFormats: Record<string, PictureFormat> = {
  idefics3,
  'qwen2.5vl_merger': qwen,
  qwen3vl_merger: qwen,
  resampler: minicpmResampler,
  minicpmv4_6: minicpmMerger,
  gemma3,
}
