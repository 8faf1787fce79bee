import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { readGguf, readTensor } from '../../../src-main/formats/gguf'
import { tileTokens } from '../../../src-main/formats/tile-tokens'
import { convertFolder } from '../../../src-main/models/convert/from-safetensors'
import { qwen2vl } from '../../../src-main/models/families/qwen/qwen2vl'
import { qwen3vl } from '../../../src-main/models/families/qwen/qwen3vl'
import { sequencePositions } from '../../../src-main/tensor/mrope'
import { temporaryFolder } from '../../support/app'
import { type Json, ModelFolder } from '../../support/model-files'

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
