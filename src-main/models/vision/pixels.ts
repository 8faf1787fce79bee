/** From a picture's file to the pixels of its tiles. It loads sharp, so only workers may call it. */
import type { Picture } from '../../contract/picture'
import { openPicture } from '../../formats/picture-file'
import type { View } from '../../tokenization/pictures/layout'
import type { Pixels } from './family'
import { crop, resize } from './resize'

/** Takes each ink as the absence of one colour, as Pillow and llama.cpp do. Any alpha channel comes fifth. */
function withoutInks(inks: Uint8Array, channels: number): Uint8Array {
  const data = new Uint8Array((3 * inks.length) / channels)
  for (let from = 0, to = 0; from < inks.length; from += channels) {
    const [light, opacity] = [1 - inks[from + 3]! / 255, channels > 4 ? inks[from + 4]! / 255 : 1]
    for (let ink = 0; ink < 3; ink++) {
      data[to++] = Math.round((255 - inks[from + ink]!) * light * opacity + 255 * (1 - opacity))
    }
  }
  return data
}

/** Decodes a picture upright, over white. Its colour profile is ignored, as transformers and llama.cpp ignore it. */
export async function decodePicture(picture: Picture): Promise<Pixels> {
  const decoder = await openPicture(picture, { ignoreIcc: true })
  const { space, depth } = await decoder.metadata()
  const hasInks = space === 'cmyk' && depth === 'uchar'
  if (hasInks) decoder.pipelineColourspace('cmyk').toColourspace('cmyk')
  else decoder.flatten({ background: 'white' }).toColourspace('srgb')
  const { data, info } = await decoder.raw().toBuffer({ resolveWithObject: true })
  return { width: info.width, height: info.height, data: hasInks ? withoutInks(data, info.channels) : data }
}

/** Returns each view's pixels. A resizing that several views share is done once. */
export function renderViews(original: Pixels, views: View[]): Pixels[] {
  const resized = new Map<string, Pixels>()
  return views.map(({ sizes, filter, crop: part }) => {
    const whole = sizes.reduce((pixels: Pixels, size, step) => {
      const key = JSON.stringify([filter, sizes.slice(0, step + 1)])
      if (!resized.has(key)) resized.set(key, resize(pixels, size, filter))
      return resized.get(key)!
    }, original)
    return part ? crop(whole, part) : whole
  })
}
