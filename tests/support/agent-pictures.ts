import { join, resolve } from 'node:path'
import { lettersRecipe, writeLines } from './agents'
import { tinyVision, writePicture } from './vision'

export const CAMERA = resolve(import.meta.dirname, '../fixtures/agents/camera.js')

/** Overrides of the tiny recipe for GRPO on ten tasks that differ only in their picture, and whose turns bring more. */
export async function cameraRecipe(folder: string) {
  const draw = async (colour: string, width: number) =>
    (await writePicture(join(folder, 'photos', `${colour}-${width}.png`), { colour, width })).path
  const views = await Promise.all(['green', 'blue', 'white'].map((colour) => draw(colour, 40)))
  const images = await Promise.all(Array.from({ length: 10 }, (_, index) => draw('red', 30 + index)))
  const data = writeLines(
    folder,
    images.map((image) => ({ prompt: 'Say', image, views, hint: 'Use letters.' })),
  )
  return { ...lettersRecipe(folder), model: (await tinyVision()).model, environment: CAMERA, data, epochs: null }
}
