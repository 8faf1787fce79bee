/** Tiny vision models, and pictures for them. Importing this gives the test's own process a folder for pictures. */
import { mkdirSync, readdirSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import sharp from 'sharp'
import { afterAll } from 'vitest'
import type { Picture, Vision } from '../../src-main/contract/picture'
import { pictureFromFile } from '../../src-main/formats/picture-file'
import { PICTURES_VARIABLE } from '../../src-main/formats/picture-folder'
import { convert } from '../../src-main/models/convert/convert'
import { convertMmproj } from '../../src-main/models/vision/convert-mmproj'
import { describeMmproj } from '../../src-main/models/vision/mmproj'
import { temporaryFolder } from './app'

export const visionFixture = (name: string) => resolve(import.meta.dirname, '../fixtures/vision', name)

export const TINY_VISION_MODELS = readdirSync(visionFixture('.'))
  .filter((name) => name.endsWith('.safetensors'))
  .map((name) => name.replace('.safetensors', ''))

/** A random SmolVLM as a Hugging Face folder. At its default size of 48 pixels, it sees one tile of 9 tokens twice. */
export const TINY_SMOLVLM = visionFixture('smolvlm')

const scratch = temporaryFolder()
afterAll(() => scratch[Symbol.dispose]())

let caches = 0
/** Gives this process an empty cache of features. */
export function forgetFeatures(): void {
  process.env[PICTURES_VARIABLE] = join(scratch.path, `pictures-${caches++}`)
}
forgetFeatures()

export interface TinyVision {
  /** The Hugging Face folder. */
  folder: string
  /** The paths of the two GGUF files, which are in f32 and alone in one folder. */
  model: string
  mmproj: string
  vision: Vision
}

async function convertPair(name: string): Promise<TinyVision> {
  const folder = visionFixture(name)
  const [model, mmproj] = [join(scratch.path, name, `${name}.gguf`), join(scratch.path, name, `mmproj-${name}.gguf`)]
  await convert({ source: folder, quant: 'f32', out: model, threads: 1 })
  await convertMmproj(folder, mmproj, { precision: 'f32' })
  return { folder, model, mmproj, vision: (await describeMmproj(mmproj)).mmproj }
}

const converted = new Map<string, Promise<TinyVision>>()

/** The files are shared by the tests of a file, so copy them before changing them. */
export function tinyVision(name = 'smolvlm'): Promise<TinyVision> {
  if (!converted.has(name)) converted.set(name, convertPair(name))
  return converted.get(name)!
}

interface Drawing {
  /** Any CSS colour. */
  colour?: string
  width?: number
  height?: number
}

/** Writes a picture of one colour, in the format of the path's extension. Vary its size to vary its hash. */
export async function writePicture(path: string, drawing: Drawing = {}): Promise<Picture> {
  const { colour: background = 'red', width = 40, height = 30 } = drawing
  mkdirSync(dirname(path), { recursive: true })
  await sharp({ create: { width, height, channels: 3, background } }).toFile(path)
  return pictureFromFile(path)
}
