import { join } from 'node:path'
import { describe, expect, test, vi } from 'vitest'
import { readGguf, readTensor } from '../../../src-main/formats/gguf'
import { pictureFromFile } from '../../../src-main/formats/picture-file'
import { RowProblem } from '../../../src-main/formats/row-problem'
import { tileTokens } from '../../../src-main/formats/tile-tokens'
import { Lora } from '../../../src-main/models/adapters/lora'
import { convertFolder } from '../../../src-main/models/convert/from-safetensors'
import { qwen2vl } from '../../../src-main/models/families/qwen/qwen2vl'
import { qwen3vl } from '../../../src-main/models/families/qwen/qwen3vl'
import { LanguageModel } from '../../../src-main/models/language-model'
import { encodePictures } from '../../../src-main/models/vision/encode-pictures'
import { DEFAULT_LIMITS, Scheduler } from '../../../src-main/sampling/completion/scheduler'
import { Graph } from '../../../src-main/tensor/graph'
import { sequencePositions } from '../../../src-main/tensor/mrope'
import { Operations } from '../../../src-main/tensor/operations'
import { qwen } from '../../../src-main/tokenization/pictures/qwen'
import { tilesOf } from '../../../src-main/tokenization/pictures/tiles'
import { temporaryFolder } from '../../support/app'
import { portablePath, randomAdapter, relativeError, training, tunedPaths } from '../../support/engine'
import { type Json, ModelFolder } from '../../support/model-files'
import { play, type Script } from '../../support/scripted-replies'
import { tinyVision, visionFixture } from '../../support/vision'

test('a tile is a grid of positions, and text resumes after its longer side', () => {
  const tile = (rows: number, columns: number) => tileTokens('ab'.repeat(32), { rows, columns })
  const parts = sequencePositions([7, ...tile(2, 3), 8, ...tile(4, 1), 9])
  expect(parts.map((part) => [...part])).toEqual([
    [0, 1, 1, 1, 1, 1, 1, 4, 5, 5, 5, 5, 9],
    [0, 1, 1, 1, 2, 2, 2, 4, 5, 6, 7, 8, 9],
    [0, 1, 2, 3, 1, 2, 3, 4, 5, 5, 5, 5, 9],
    [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
  ])
})

describe('the layout', () => {
  const settings = { 'clip.vision.patch_size': 16 }
  function gridOf(width: number, height: number, size = qwen.defaultSize(settings)) {
    const { columns, rows } = qwen.layOut({ width, height }, settings, size).find((part) => typeof part !== 'string')!
    return [columns, rows] as const
  }

  test('limits the area, by the count that llama.cpp is given', () => {
    expect([gridOf(4000, 3000), gridOf(320, 640), gridOf(1, 1)]).toEqual([
      [16, 12],
      [9, 19],
      [3, 3],
    ])
    expect(qwen.flags!(settings, 448)).toEqual(['--image-max-tokens', '196'])
  })

  test('gives every picture the four tokens that name its tile', () => {
    for (const height of [1, 31, 97, 640]) {
      for (let width = height; width <= 200 * height; width = Math.ceil(1.1 * width)) {
        const [columns, rows] = gridOf(width, height, 32)
        expect(columns * rows).toBeGreaterThanOrEqual(4)
      }
    }
  })

  test('refuses a very thin picture, and a size past the limit', () => {
    expect(() => gridOf(201, 1)).toThrow(RowProblem)
    expect(() => gridOf(10, 10, 2100)).toThrow('up to 2048 pixels')
  })
})

describe.each(['qwen25vl', 'qwen3vl', 'qwen35'])('%s with pictures', (name) => {
  const { options } = tunedPaths.find(({ precision }) => precision <= 1e-5) ?? portablePath

  test('cached inference and recomputed layers give what a plain pass does', async () => {
    const { model: path, vision: mmproj } = await tinyVision(name)
    using model = await LanguageModel.load(path, options)
    const vision = { ...mmproj, image_size: 64 }
    const pictures = await Promise.all(['wide.png', 'tall.png'].map((file) => pictureFromFile(visionFixture(file))))
    await encodePictures(pictures, vision, model.device)
    const [wide, tall] = pictures.map((picture) => tilesOf(picture, vision)[0]!.tokens) as [number[], number[]]
    // The second tile starts in a later pass than the first, and one prompt forks after the first.
    const scripts: Script[] = [
      [
        [5, ...wide, 6, 7, 8, ...tall, 9],
        [10, 11],
      ],
      [[5, ...wide, 6, 9], [12]],
      [[5, 6, 7], [8]],
    ]
    const tuning = new Lora(model, randomAdapter(model))
    const sequences = scripts.map((script) => Int32Array.from(script.flat()))
    const examples = sequences.map((tokens) => ({ tokens, trained: new Uint8Array(tokens.length).fill(1, -2) }))
    using run = training(model, tuning, examples, { batch_size: examples.length })

    using scheduler = new Scheduler(model, { ...DEFAULT_LIMITS, cells: 128, states: 16, promptTokens: 4 })
    for (const [index, cached] of (await play(scheduler, tuning, scripts)).entries()) {
      const tokens = sequences[index]!
      const tree = { tokens, positions: tokens.map((_, place) => place), ends: tokens.map(() => tokens.length) }
      using graph = new Graph(model.device)
      const logits = await graph.evaluate(await model.logits(new Operations(graph), tree, tuning))
      expect(relativeError(cached, logits.subarray(-cached.length))).toBeLessThan(1e-4)
    }

    await run.learner.accumulate(run.source.batch(1))
    using _ = vi.spyOn(model, 'keptLayers').mockReturnValue(0)
    using again = training(model, new Lora(model, randomAdapter(model)), examples, { batch_size: examples.length })
    await again.learner.accumulate(again.source.batch(1))
    expect(relativeError(again.learner.gradient.read(), run.learner.gradient.read())).toBeLessThan(1e-5)
  })
})

describe('conversion', () => {
  /** The metadata and tensors of a tiny model's conversion, before and after a change to its folder. */
  async function beforeAndAfter(name: string, change: (model: ModelFolder) => unknown) {
    using folder = temporaryFolder()
    const model = new ModelFolder(join(folder.path, 'model'), name)
    async function converted(file: string) {
      await convertFolder(model.path, join(folder.path, file), { precision: 'stored' })
      const gguf = await readGguf(join(folder.path, file))
      const tensors: Json = {}
      for (const { name, shape } of gguf.tensors.values())
        tensors[name] = [shape, Buffer.from(await readTensor(gguf, name)).toString('base64')]
      return { metadata: gguf.metadata(), tensors }
    }
    const before = await converted('before.gguf')
    await change(model)
    return [before, await converted('after.gguf')] as const
  }

  test("reads Qwen2.5-VL's flat config, as it was published", async () => {
    const [before, after] = await beforeAndAfter('qwen2vl', (model) => {
      const { text_config, ...outer } = model.read('config.json')
      const rope = {
        rope_parameters: undefined,
        rope_theta: 100,
        rope_scaling: { type: 'mrope', mrope_section: [2, 3, 3] },
      }
      model.write('config.json', JSON.stringify({ ...(text_config as Json), ...outer, ...rope }))
    })
    expect(after).toEqual(before)
  })

  test("reads Qwen3-VL's transposed experts, as they were published", async () => {
    const [before, after] = await beforeAndAfter('qwen3vlmoe', (model) =>
      model.changeWeights((weights) => {
        for (const [name, { dtype, shape, data }] of Object.entries(weights)) {
          if (!name.includes('.experts.')) continue
          const [count, rows, columns] = shape as [number, number, number]
          const values = new Uint16Array(Uint8Array.from(data).buffer)
          const transposed = values.map((_, index) => {
            const within = index % (rows * columns)
            return values[index - within + (within % rows) * columns + Math.floor(within / rows)]!
          })
          weights[name] = { dtype, shape: [count, columns, rows], data: new Uint8Array(transposed.buffer) }
        }
      }),
    )
    expect(after).toEqual(before)
  })

  const sizes = { vocab_size: 8, hidden_size: 256, intermediate_size: 8, num_hidden_layers: 3, num_attention_heads: 2 }
  const planned = (family: typeof qwen2vl, rope_theta: number, mrope_section: number[]) => () =>
    family.huggingFace[0].plan({ ...sizes, num_key_value_heads: 2, rope_theta, rope_scaling: { mrope_section } })

  test('takes sections that leave only very slow pairs unturned, and refuses others', () => {
    expect(planned(qwen3vl, 5e6, [24, 20, 20])().metadata).toMatchObject({
      'qwen3vl.rope.dimension_sections': { value: [24, 20, 20, 0] },
      'qwen3vl.n_deepstack_layers': { value: 3 },
    })
    expect(planned(qwen3vl, 100, [24, 20, 20])).toThrow('its mrope_section is 24, 20, 20')
    expect(planned(qwen2vl, 1e6, [16, 16, 16])).toThrow('its mrope_section is 16, 16, 16')
  })
})
