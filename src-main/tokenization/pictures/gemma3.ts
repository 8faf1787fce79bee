/**
 * Gemma 3: one square tile of a fixed size. This follows llama.cpp. transformers stretches the picture to the square,
 * and puts a blank line on each side of the markers.
 */
import { WhetstoneError } from '../../contract/errors'
import type { Vision } from '../../contract/picture'
import type { PictureFormat } from './layout'
import { letterbox } from './letterbox'

/** How many patches are averaged along each side of a token, in a file that does not say. */
export const GEMMA_POOLING = 4

const squareSize = (settings: Vision['settings']) => settings['clip.vision.image_size']!

export const gemma3: PictureFormat = {
  defaultSize: squareSize,
  header: () => ({}),
  processor: () => ({
    options: {},
    placeholder: '<start_of_image>',
    difference:
      'transformers stretches a picture to a square and sets it between blank lines. Training padded it, and wrote none.',
  }),

  layOut(picture, settings, imageSize) {
    const size = squareSize(settings)
    if (imageSize !== size) {
      const message = `Gemma 3 sees every picture at ${size} pixels, so image_size cannot be ${imageSize}.`
      throw new WhetstoneError('bad_recipe', message, 'Leave image_size out.')
    }
    const patches = Math.floor(size / settings['clip.vision.patch_size']!)
    const side = patches / (settings['clip.vision.projector.scale_factor'] ?? GEMMA_POOLING)
    const view = { ...letterbox(picture, { width: size, height: size }), filter: 'bilinear' as const }
    return ['<start_of_image>', { rows: side, columns: side, view }, '<end_of_image>']
  },
}
