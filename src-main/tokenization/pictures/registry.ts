import { idefics3 } from './idefics3'
import type { PictureFormat } from './layout'

/** Each family's format, by the `clip.projector_type` of its mmproj files. */
export const pictureFormats: Record<string, PictureFormat> = { idefics3 }
