import { cpSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeEach, expect, test, vi } from 'vitest'
import type { Picture, Vision } from '../../../src-main/contract/picture'
import { GgmlType } from '../../../src-main/formats/ggml-types'
import { readGguf } from '../../../src-main/formats/gguf'
import { pictureFromFile } from '../../../src-main/formats/picture-file'
import { freshAdapter } from '../../../src-main/models/adapters/adapter'
import { Lora } from '../../../src-main/models/adapters/lora'
import { targetsAmong } from '../../../src-main/models/adapters/targets'
import { text, u32 } from '../../../src-main/models/convert/plan'
import { LanguageModel } from '../../../src-main/models/language-model'
import { convertMmproj } from '../../../src-main/models/vision/convert-mmproj'
import { encodePictures, isEncoded } from '../../../src-main/models/vision/encode-pictures'
import { readFeatures } from '../../../src-main/models/vision/features'
import { describeMmproj } from '../../../src-main/models/vision/mmproj'
import { planMmproj } from '../../../src-main/models/vision/plan-mmproj'
import { Graph } from '../../../src-main/tensor/graph'
import { tilesOf } from '../../../src-main/tokenization/pictures/tiles'
import { temporaryFolder } from '../../support/app'
import { portablePath, relativeError, training, tunedPaths } from '../../support/engine'
import { alterGguf, failureOf, type Json, ModelFolder } from '../../support/model-files'
import { forgetFeatures, TINY_SMOLVLM, tinyVision, visionFixture, writePicture } from '../../support/vision'

const scratch = temporaryFolder()
const at = (name: string) => join(scratch.path, name)
const { model: decoder, mmproj, vision } = await tinyVision()
const model = await LanguageModel.load(decoder, (tunedPaths.at(-1) ?? portablePath).options)
const { device } = model
const [wide, tall] = [
  await pictureFromFile(visionFixture('wide.png')),
  await pictureFromFile(visionFixture('tall.png')),
]
beforeEach(forgetFeatures)
afterAll(() => [model, scratch].forEach((owned) => owned[Symbol.dispose]()))

async function featuresWith(path: string) {
  const seen = (await describeMmproj(path)).mmproj
  await encodePictures([wide], seen, device)
  return readFeatures(tilesOf(wide, seen)[0]!.name)
}

test('progress counts the distinct pictures that the cache lacks', async () => {
  async function reported(pictures: Picture[], seen: Vision = vision) {
    const counts: string[] = []
    await encodePictures(pictures, seen, device, { report: ({ done, total }) => counts.push(`${done}/${total}`) })
    return counts
  }
  expect(await reported([wide, wide])).toEqual(['0/1', '1/1'])
  expect(await reported([wide, tall])).toEqual(['0/1', '1/1'])
  expect(await reported([wide, tall])).toEqual([])
  expect(await reported([wide, tall], { ...vision, image_size: 96 })).toEqual(['0/2', '1/2', '2/2'])
})

test('cancelling keeps the pictures that are done', async () => {
  const stop = new AbortController()
  const report = ({ done }: { done: number }) => done === 1 && stop.abort()
  await expect(encodePictures([wide, tall], vision, device, { signal: stop.signal, report })).rejects.toThrow(/abort/)
  expect([isEncoded(wide, vision), isEncoded(tall, vision)]).toEqual([true, false])
})

test('a picture that has changed since it was read is refused by name', async () => {
  const picture = await writePicture(at('changing.png'))
  await writePicture(picture.path, { colour: 'blue' })
  const { message } = await failureOf(encodePictures([wide, picture], vision, device))
  expect(message).toMatch(/changing\.png has changed/)
  expect([isEncoded(wide, vision), isEncoded(picture, vision)]).toEqual([true, false])
})

test("SmolVLM's size is rounded up to whole tiles, of which it has markers for six across", () => {
  const sized = (image_size: number) => tilesOf(wide, { ...vision, image_size })
  expect(sized(97)).toEqual(sized(144))
  expect(sized(288)).toHaveLength(6 * 3 + 1)
  expect(() => sized(289)).toThrow('up to 288 pixels')
})

test('at one tile, SmolVLM sees a picture twice, and it is encoded once', async () => {
  const [tile, ...rest] = tilesOf(wide, vision)
  expect(rest).toEqual([tile])
  using passes = vi.spyOn(Graph.prototype, 'evaluate')
  await encodePictures([wide], vision, device)
  expect(passes).toHaveBeenCalledOnce()
})

test('an F16 file gives nearly the same features, and an older one with swapped names the same', async () => {
  const expected = await featuresWith(mmproj)
  await convertMmproj(TINY_SMOLVLM, at('f16.gguf'))
  expect((await readGguf(at('f16.gguf'))).tensors.get('v.blk.0.ffn_up.weight')!.type).toBe(GgmlType.F16)
  expect(relativeError(await featuresWith(at('f16.gguf')), expected)).toBeLessThan(tunedPaths.at(-1) ? 1e-3 : 3e-3)
  const renamed: [RegExp, string][] = [
    [/_up/, '_was'],
    [/_down/, '_up'],
    [/_was/, '_down'],
  ]
  expect(await featuresWith(await alterGguf(mmproj, at('swapped.gguf'), {}, { renamed }))).toEqual(expected)
})

test.each([
  ['a picture encoder of type "pixtral"', { 'clip.projector_type': text('pixtral') }, {}],
  ['a tensor v.pre_ln.weight', {}, { added: { 'v.pre_ln.weight': 24 } }],
  ['where its settings call for 96×128', { 'clip.vision.projection_dim': u32(128) }, {}],
  ['clip.vision.image_mean is not three numbers', { 'clip.vision.image_mean': undefined }, {}],
  ["is not a model's picture encoder", { 'general.architecture': text('llama') }, {}],
])('a file is refused: %s', async (reason, changes, tensors) => {
  const path = await alterGguf(mmproj, at('altered.gguf'), changes, tensors)
  expect((await failureOf(describeMmproj(path))).message).toContain(reason)
})

test.each([
  ['filter 3', { resample: 3 }],
  ['turns do_normalize off', { do_normalize: false }],
  ['its tiles are 32 pixels wide', { max_image_size: { longest_edge: 32 } }],
])('a processor is refused: %s', async (reason, fields) => {
  rmSync(at('folder'), { recursive: true, force: true })
  const folder = new ModelFolder(at('folder'))
  cpSync(TINY_SMOLVLM, folder.path, { recursive: true })
  const settings = folder.read('processor_config.json').image_processor as Json
  folder.remove('processor_config.json').write('preprocessor_config.json', JSON.stringify({ ...settings, ...fields }))
  expect((await failureOf(planMmproj(folder.path))).message).toContain(reason)
})

test('an adapter learns to tell red from blue by the picture alone', async () => {
  const pictures = [await writePicture(at('red.png')), await writePicture(at('blue.png'), { colour: 'blue' })]
  await encodePictures(pictures, vision, device)
  const examples = pictures.map((picture, label) => {
    const tokens = Int32Array.of(1, ...tilesOf(picture, vision)[0]!.tokens, 5, 100 + label)
    return { tokens, trained: new Uint8Array(tokens.length).fill(1, -1) }
  })
  const adapter = freshAdapter(model.spec, { rank: 4, alpha: 8, seed: 0, targets: targetsAmong(model.spec) })
  using run = training(model, new Lora(model, adapter), examples, { batch_size: 2, epochs: 30 })
  let last = Infinity
  for await (const { loss } of run.steps(0.01)) last = loss!
  // Without the pictures, the least loss would be ln 2.
  expect(last).toBeLessThan(Math.LN2 / 2)
})
