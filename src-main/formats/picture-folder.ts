/** The home's folder of pictures. A host names it to each worker in a variable, since any pass may meet a picture. */
import { join } from 'node:path'

export const PICTURES_VARIABLE = 'WHETSTONE_PICTURES'

/** `files` holds the pictures that came as bytes, and `features` what the encoders made of each tile. */
export function pictureFolder(part: 'files' | 'features'): string {
  const folder = process.env[PICTURES_VARIABLE]
  if (!folder) throw new Error(`${PICTURES_VARIABLE} is not set in this process.`)
  return join(folder, part)
}
