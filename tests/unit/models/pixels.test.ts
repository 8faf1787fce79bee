/** `fixtures/scripts/make_pictures.py` recorded what Pillow and torchvision make of each picture. */
import { readdirSync } from 'node:fs'
import sharp from 'sharp'
import { expect, test } from 'vitest'
import { pictureFromFile } from '../../../src-main/formats/picture-file'
import { decodePicture } from '../../../src-main/models/vision/pixels'
import { crop, resize } from '../../../src-main/models/vision/resize'
import type { View } from '../../../src-main/tokenization/pictures/layout'
import { visionFixture } from '../../support/vision'

const recorded = readdirSync(visionFixture('decoded')).map((file) => file.replace(/\.png$/, ''))
const decoded = async (name: string) => decodePicture(await pictureFromFile(visionFixture(name)))

async function expectedOf(name: string) {
  const { data, info } = await sharp(visionFixture(`decoded/${name}.png`))
    .raw()
    .toBuffer({ resolveWithObject: true })
  return { data, width: info.width, height: info.height }
}

test.each(recorded.filter((name) => name.includes('.')))('%s is decoded as Pillow shows it', async (name) => {
  const [{ data, ...size }, { data: expected, ...expectedSize }] = [await decoded(name), await expectedOf(name)]
  expect([size, data.length]).toEqual([expectedSize, expected.length])
  // Blending with white may round either way.
  expect(Math.max(...[...data].map((level, at) => Math.abs(level - expected[at]!)))).toBeLessThanOrEqual(1)
})

test.each(recorded.filter((name) => !name.includes('.')))("%s has exactly torchvision's bytes", async (name) => {
  const expected = await expectedOf(name)
  const { data } = resize(await decoded('tall.png'), expected, name.split('-')[0] as View['filter'])
  expect([...data]).toEqual([...expected.data])
})

test('a crop is black where it leaves the picture', () => {
  const pixels = { width: 2, height: 1, data: Uint8Array.of(1, 2, 3, 4, 5, 6) }
  const { data } = crop(pixels, { left: -1, top: -1, width: 2, height: 3 })
  expect([...data]).toEqual([0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 0, 0, 0, 0, 0, 0])
})
