/** The list of the pictures in a folder's token files. Tokens only name a picture's tiles, and this says where it is. */
import { existsSync } from 'node:fs'
import { readFile, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { z } from 'zod'
import { Picture } from '../../contract/picture'

const listBeside = (tokenFile: string) => join(dirname(tokenFile), 'pictures.json')

export async function writePictureList(tokenFile: string, pictures: Picture[]): Promise<void> {
  if (pictures.length > 0) await writeFile(listBeside(tokenFile), JSON.stringify(pictures))
}

export async function readPictureList(tokenFile: string): Promise<Picture[]> {
  const path = listBeside(tokenFile)
  return existsSync(path) ? z.array(Picture).parse(JSON.parse(await readFile(path, 'utf8'))) : []
}
