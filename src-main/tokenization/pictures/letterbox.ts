/** Fits a picture inside a frame without stretching it, as llama.cpp does. The rest of the frame is black. */
import type { Size, View } from './layout'

/** Returns the size to scale the picture to, and the frame as a crop of that. llama.cpp rounds in f32, as this does. */
export function letterbox(picture: Size, frame: Size): Required<Omit<View, 'filter'>> {
  const scale = Math.fround(Math.min(frame.width / picture.width, frame.height / picture.height))
  const fitted = (edge: keyof Size) => Math.min(Math.ceil(Math.fround(picture[edge] * scale)), frame[edge])
  const size = { width: fitted('width'), height: fitted('height') }
  const start = (edge: keyof Size) => Math.ceil((size[edge] - frame[edge]) / 2) || 0
  return { sizes: [size], crop: { ...frame, left: start('width'), top: start('height') } }
}
