import type { PictureFormat } from './layout'

/** Each family's format, by the `clip.projector_type` of its mmproj files. */
export const pictureFormats: Record<string, PictureFormat> = {}
