/** The home's folder of pictures. A host names it to each worker in a variable, since any pass may meet a picture. */
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import type { Picture } from '../contract/picture'

export const PICTURES_VARIABLE = 'WHETSTONE_PICTURES'

/** `files` holds the pictures that came as bytes, and `features` what the encoders made of each tile. */
export function pictureFolder(part: 'files' | 'features'): string {
  const folder = process.env[PICTURES_VARIABLE]
  if (!folder) throw new Error(`${PICTURES_VARIABLE} is not set in this process.`)
  return join(folder, part)
}

/**
 * Where a picture's file is now. A copy in the home is found by its name, since the home may have been moved. A host has
 * no such variable, and names the home's `files` folder.
 */
export function pathOfPicture({ path, sha256 }: Picture, files?: string): string {
  const name = path.split(/[/\\]/).at(-1)!
  return name.startsWith(`${sha256}.`) && !existsSync(path) ? join(files ?? pictureFolder('files'), name) : path
}
