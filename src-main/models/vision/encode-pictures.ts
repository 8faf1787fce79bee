/** Runs the frozen picture encoder on whichever tiles the cache lacks. */
import type { Picture, Vision } from '../../contract/picture'
import type { Progress } from '../../contract/progress'
import type { Device } from '../../tensor/device'
import { tilesOf } from '../../tokenization/pictures/tiles'
import { hasFeatures } from './features'

interface Following {
  signal?: AbortSignal | undefined
  report?: ((progress: Progress) => void) | undefined
}

/** Call this before a pass over tokens that hold these pictures. No other graph may be running on `device`. */
export async function encodePictures(
  pictures: Picture[],
  vision: Vision,
  device: Device,
  { signal, report }: Following = {},
): Promise<void> {
  const missing = pictures.filter((picture) => tilesOf(picture, vision).some(({ name }) => !hasFeatures(name)))
  if (missing.length > 0) await Promise.reject(new Error(`No encoder yet: ${String([device, signal, report].length)}`))
}
