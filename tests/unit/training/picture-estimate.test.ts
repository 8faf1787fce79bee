import { join } from 'node:path'
import { expect, test } from 'vitest'
import type { Vision } from '../../../src-main/contract/picture'
import { parseRecipe } from '../../../src-main/contract/recipe-rules'
import { writePictureList } from '../../../src-main/tokenization/pictures/list-file'
import { tilesOf } from '../../../src-main/tokenization/pictures/tiles'
import { writeTokenFile } from '../../../src-main/tokenization/token-file'
import { Device } from '../../../src-main/tensor/device'
import { estimate } from '../../../src-main/training/jobs/estimate'
import { measureEncoder } from '../../../src-main/training/jobs/estimate-pictures'
import { temporaryFolder } from '../../support/app'
import { tinyVision, writePicture } from '../../support/vision'

const options = { device: 'cpu', kernels: 'auto', threads: 1 } as const

test("an estimate's memory counts the encoder's weights, until the pictures have been encoded", async () => {
  using folder = temporaryFolder()
  const { model, vision: tiny } = await tinyVision()
  const vision: Vision = { ...tiny, bytes: 2 ** 30 }
  const [train, picture] = [join(folder.path, 'train.tokens'), await writePicture(join(folder.path, 'a.png'))]
  const tokens = Int32Array.from([5, ...tilesOf(picture, vision)[0]!.tokens, 6, 7])
  await writeTokenFile(train, [{ tokens, trained: new Uint8Array(tokens.length).fill(1, -1) }])
  await writePictureList(train, [picture])
  const recipe = parseRecipe({ model: 'model', data: 'data', epochs: 1 })
  const job = { engine: { model, ...options }, recipe, train, eval: null, start: null, vision }
  const megabytes = async () => (await estimate(job, new AbortController().signal)).estimated_mb
  expect((await megabytes()) - (await megabytes())).toBeGreaterThan(1000)
})

test("the encoder's working memory is that of the largest tile", async () => {
  const { vision } = await tinyVision('qwen3vl')
  using device = new Device(options)
  const square = (edge: number) => ({ sha256: '0'.repeat(64), path: '', width: edge, height: edge })
  const bytesFor = async (...edges: number[]) =>
    (await measureEncoder(edges.map(square), { ...vision, image_size: 256 }, device)).working
  expect(await bytesFor(32, 256, 64)).toBe(await bytesFor(256))
  expect(await bytesFor(256)).toBeGreaterThan(4 * (await bytesFor(64)))
})
