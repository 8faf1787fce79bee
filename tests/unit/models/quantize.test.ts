import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { Quant } from '../../../src-main/contract/model'
import type { Progress } from '../../../src-main/contract/progress'
import { toFloat32 } from '../../../src-main/formats/floats'
import { GgmlType, typeName } from '../../../src-main/formats/ggml-types'
import { readGguf, readTensor } from '../../../src-main/formats/gguf'
import { sha256OfFile } from '../../../src-main/formats/sha256'
import { convert } from '../../../src-main/models/convert/convert'
import { quantOf } from '../../../src-main/models/convert/file-types'
import { checkTrainable } from '../../../src-main/models/supported'
import { temporaryFolder } from '../../support/app'
import { failureOf, ModelFolder } from '../../support/model-files'
import { tinyModel } from '../../support/models'

const QUERY = 'blk.0.attn_q.weight'
// The tiny model's rows are too short for K-quants, so llama.cpp falls back to Q5_0.
const typeOfQuery = { q4_0: 'Q4_0', q4_k_m: 'Q5_0', q8_0: 'Q8_0', f16: 'F16', f32: 'F32' }

test.each(Quant.options)('the tiny model becomes a trainable %s file', async (quant) => {
  const gguf = await readGguf(await tinyModel(quant))
  checkTrainable(gguf)
  expect(quantOf(gguf)).toBe(quant)
  expect(typeName(gguf.tensors.get(QUERY)!.type)).toBe(typeOfQuery[quant])
  expect(gguf.tensors.get('rope_freqs.weight')!.type).toBe(GgmlType.F32)
})

test('each Q8_0 weight is within a step of the original', async () => {
  const original = new Float32Array((await readTensor(await readGguf(await tinyModel()), QUERY)).buffer)
  const blocks = await readTensor(await readGguf(await tinyModel('q8_0')), QUERY)
  // A Q8_0 block is its scale (the step), as an f16, and then 32 signed bytes.
  const errorsInSteps = original.map((weight, index) => {
    const block = blocks.subarray(34 * (index >> 5)).slice(0, 34)
    const [step] = toFloat32(GgmlType.F16, block.subarray(0, 2))
    return Math.abs(weight / step! - new Int8Array(block.buffer)[2 + (index % 32)]!)
  })
  expect(Math.max(...errorsInSteps)).toBeLessThan(0.6)
})

test('an F32 file quantizes to the same bytes as its folder does, with progress', async () => {
  using folder = temporaryFolder()
  const [source, direct] = [await tinyModel(), await tinyModel('q4_0')]
  const out = join(folder.path, 'out.gguf')
  const reports: Progress[] = []
  await convert({ source, quant: 'q4_0', out, threads: 1 }, { report: (progress) => reports.push(progress) })
  expect(await sha256OfFile(out)).toBe(await sha256OfFile(direct))
  expect(reports.at(-1)).toEqual({ label: 'Quantizing', done: 22, total: 22, unit: 'tensors' })
})

test('a quantized file is not rounded a second time', async () => {
  using folder = temporaryFolder()
  const source = await tinyModel('q8_0')
  const failure = await failureOf(convert({ source, quant: 'q4_0', out: join(folder.path, 'out.gguf'), threads: 1 }))
  expect(failure.message).toContain('already quantized (q8_0)')
})

test.each(Quant.options)('weights that hold NaN are refused at %s, and leave no file', async (quant) => {
  using folder = temporaryFolder()
  const model = new ModelFolder(join(folder.path, 'model'))
  await model.changeWeights((weights) => weights['model.layers.1.mlp.up_proj.weight']!.data.set([0xc0, 0x7f], 64))
  const failure = await failureOf(
    convert({ source: model.path, quant, out: join(folder.path, 'out.gguf'), threads: 1 }),
  )
  expect(failure.code).toBe('bad_model')
  expect(`${failure.message} ${failure.hint}`).toContain('NaN')
  expect(readdirSync(folder.path)).toEqual(['model'])
})
