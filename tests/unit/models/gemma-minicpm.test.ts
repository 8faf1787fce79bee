/** How Gemma 3 and MiniCPM-V lay pictures out at their real sizes, what they refuse, and MiniCPM-V's decoders. */
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, describe, expect, test } from 'vitest'
import { Classifier } from '../../../src-main/classification/classifier'
import { labelTree } from '../../../src-main/classification/label-tree'
import { readGguf } from '../../../src-main/formats/gguf'
import { pictureFromFile } from '../../../src-main/formats/picture-file'
import { RowProblem } from '../../../src-main/formats/row-problem'
import { readSafetensors } from '../../../src-main/formats/safetensors'
import { freshAdapter } from '../../../src-main/models/adapters/adapter'
import { PEFT_FILES, readPeft, writePeft } from '../../../src-main/models/adapters/peft'
import { targetsAmong } from '../../../src-main/models/adapters/targets'
import { convert } from '../../../src-main/models/convert/convert'
import { planConversion } from '../../../src-main/models/convert/plan-conversion'
import { LanguageModel } from '../../../src-main/models/language-model'
import { readModelSpec } from '../../../src-main/models/supported'
import { encodePictures } from '../../../src-main/models/vision/encode-pictures'
import { readVisionSpec } from '../../../src-main/models/vision/mmproj'
import { visionFamilyOf } from '../../../src-main/models/vision/plan-mmproj'
import { pictureFormats } from '../../../src-main/tokenization/pictures/registry'
import { tilesOf } from '../../../src-main/tokenization/pictures/tiles'
import { temporaryFolder } from '../../support/app'
import { portablePath, tunedPaths } from '../../support/engine'
import { randomLabels, scoreEveryLabel } from '../../support/labels'
import { alterGguf, ModelFolder } from '../../support/model-files'
import { tinyVision, visionFixture } from '../../support/vision'

const scratch = temporaryFolder()
afterAll(() => scratch[Symbol.dispose]())

function layOut(type: string, width: number, height: number, imageSize?: number, more = {}) {
  const settings = { 'clip.vision.image_size': type === 'gemma3' ? 896 : 448, 'clip.vision.patch_size': 14, ...more }
  const format = pictureFormats[type]!
  return format.layOut({ width, height }, settings, imageSize ?? format.defaultSize(settings))
}
const sketch = (...given: Parameters<typeof layOut>) =>
  layOut(...given)
    .map((part) => (typeof part === 'string' ? part : `${part.rows}×${part.columns}`))
    .join('')

describe('at the published sizes', () => {
  test('Gemma 3 pads a picture to one square of 256 tokens', () => {
    expect(sketch('gemma3', 4000, 3000)).toBe('<start_of_image>16×16<end_of_image>')
    const view = { sizes: [{ width: 896, height: 672 }], crop: { left: 0, top: -112, width: 896, height: 896 } }
    expect(layOut('gemma3', 4000, 3000)[1]).toMatchObject({ view })
  })

  test('MiniCPM-V slices a picture that is larger than one slice', () => {
    const row = (tile: string, count: number) => `<slice>${tile}</slice>`.repeat(count)
    expect(sketch('resampler', 448, 100)).toBe('<image>1×64</image>')
    expect(sketch('resampler', 449, 100)).toBe(`<image>1×64</image>${row('1×64', 2)}`)
    expect(sketch('minicpmv4_6', 448, 100)).toBe('<image>8×8</image>')
    expect(sketch('minicpmv4_6', 4000, 3000)).toBe(`<image>7×9</image>${Array(3).fill(row('7×9', 3)).join('\n')}`)
  })

  test("MiniCPM-V 4.6 keeps a small picture's shape in its 4x mode", () => {
    expect(sketch('minicpmv4_6', 800, 200, 448, { 'clip.vision.projector.scale_factor': 2 })).toBe(
      '<image>8×32</image>',
    )
  })

  test.each([
    ['gemma3', 448, 'at 896 pixels, so image_size cannot be 448'],
    ['resampler', 512, 'a multiple of 14 from 56 to 980'],
    ['minicpmv4_6', 168, 'a multiple of 56 from 224 to 952'],
    ['minicpmv4_6', 1008, 'a multiple of 56 from 224 to 952'],
  ])('%s refuses an image_size of %i', (type, size, message) => {
    expect(() => layOut(type, 100, 100, size)).toThrow(message)
  })

  test('MiniCPM-V takes a strip at its smallest size, and reports the row of a thinner one', () => {
    expect(sketch('minicpmv4_6', 225, 2, 224)).toMatch(/^<image>1×4<\/image><slice>/)
    expect(() => layOut('resampler', 2, 500)).toThrow(RowProblem)
  })
})

test.each([
  ['gemma3', {}, { do_pan_and_scan: true }, 'pan and scan'],
  ['gemma3', { mm_tokens_per_image: 25 }, {}, 'pooled into 25 tokens'],
  ['minicpmv4', { version: 2.5 }, {}, 'MiniCPM-V 2.5'],
  ['minicpmv4', { drop_vision_last_layer: true }, {}, 'drops the last layer'],
  ['minicpmv4_6', { merger_times: 2 }, {}, 'merger_times is 2'],
  ['minicpmv4_6', { vision_config: {} }, {}, '14 positions across'],
])("the conversion of %s's encoder refuses %j %j", (name, changes, processor, message) => {
  const config = JSON.parse(readFileSync(join(visionFixture(name), 'config.json'), 'utf8'))
  expect(() => visionFamilyOf(config.model_type)!.plan({ ...config, ...changes }, processor)).toThrow(message)
})

test('the mmproj of MiniCPM-V 2.5, whose markers differ, is refused', async () => {
  const { mmproj } = await tinyVision('minicpmv4')
  const changes = { 'clip.minicpmv_version': { type: 'i32', value: 2 } } as const
  const gguf = await readGguf(await alterGguf(mmproj, join(scratch.path, 'old.gguf'), changes))
  expect(() => readVisionSpec(gguf)).toThrow('other than 2.6, 4 or 4.5')
})

test.each(['gemma3', 'minicpmv4', 'minicpmv4_6'])(
  '%s scores a picture through the cache as in training',
  async (name) => {
    const [{ model: path, vision }, picture] = [
      await tinyVision(name),
      await pictureFromFile(visionFixture('tall.png')),
    ]
    const { options } = tunedPaths.find(({ precision }) => precision < 1e-4) ?? portablePath
    using model = await LanguageModel.load(path, options)
    await encodePictures([picture], vision, model.device)
    const [prompt, labels] = [
      [5, ...tilesOf(picture, vision).flatMap(({ tokens }) => [...tokens, 6]), 7],
      randomLabels(5, 3),
    ]
    using classifier = new Classifier(model, undefined, { passTokens: 20, cells: 4, states: 4 })
    const { label, log_probabilities } = await classifier.classify(prompt, labelTree(labels))
    expect(log_probabilities[0]).toBeCloseTo((await scoreEveryLabel(model, prompt, labels))[label]!, 4)
  },
)

describe('the decoder of MiniCPM-V', () => {
  async function wrapped(architecture: string, version: number) {
    const folder = new ModelFolder(join(scratch.path, `${version}`), architecture)
    const auto_map = { AutoModelForCausalLM: 'modeling_minicpmv.MiniCPMV' }
    folder.set('config.json', { model_type: 'minicpmv', architectures: ['MiniCPMV'], version, auto_map })
    return folder.changeWeights((weights) => {
      for (const name of Object.keys(weights)) {
        weights[`llm.${name}`] = weights[name]!
        delete weights[name]
      }
      for (const name of ['vpm.post_layernorm.bias', 'resampler.query'])
        weights[name] = { dtype: 'F32', shape: [8], data: new Uint8Array(32) }
    })
  }

  test.each([
    [2.6, 'qwen2'],
    [4.5, 'qwen3'],
  ])('%d is a %s, whose PEFT modules are under llm', async (version, architecture) => {
    const { path } = await wrapped(architecture, version)
    const out = join(path, 'text.gguf')
    await convert({ source: path, quant: 'f32', out, threads: 1 })
    const gguf = await readGguf(out)
    expect(gguf.string('general.architecture')).toBe(architecture)

    const spec = readModelSpec(gguf)
    const adapter = freshAdapter(spec, { rank: 2, alpha: 4, seed: 0, targets: targetsAmong(spec) })
    await writePeft(path, spec, adapter, 'tiny')
    const names = (await readSafetensors(join(path, PEFT_FILES[1]))).map(({ name }) => name)
    expect(names).toContain('base_model.model.llm.model.layers.0.self_attn.q_proj.lora_A.weight')
    expect(await readPeft(path, spec)).toEqual(adapter)
  })

  test('of another version is refused by that version', async () => {
    await expect(planConversion((await wrapped('llama', 2.5)).path)).rejects.toThrow('"minicpmv" 2.5')
  })
})
