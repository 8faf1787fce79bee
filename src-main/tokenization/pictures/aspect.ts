import { BadPicture } from '../../formats/picture-file'
import type { Size } from './layout'

const MAX_ASPECT = 200

/** A family that keeps a picture's shape gives it at least one row of patches, so a thinner one would have ever more. */
export function checkAspect({ width, height }: Size): void {
  if (Math.max(width, height) <= MAX_ASPECT * Math.min(width, height)) return
  throw new BadPicture('', `of ${width} × ${height} is over ${MAX_ASPECT} times as long as it is wide`, 'Crop it.')
}
