/** tests/learning/quantizations.test.ts does the same for every type that llama-quantize writes. */
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { byteSize, GgmlType } from '../../../src-main/formats/ggml-types'
import { readGguf, readTensor, writeGguf } from '../../../src-main/formats/gguf'
import { quantize } from '../../../src-main/models/convert/quantize'
import { checkTrainable } from '../../../src-main/models/supported'
import { temporaryFolder } from '../../support/app'
import { failureOf } from '../../support/model-files'
import { tinyModel } from '../../support/models'
import { expectTrainsAndExports, typesIn, wideModel } from '../../support/quantized'

const MIXED = [
  'IQ4_XS',
  'Q2_K',
  'IQ4_NL',
  'Q3_K',
  'MXFP4',
  'TQ2_0',
  'Q5_1',
  'BF16',
  'Q4_1',
  'NVFP4',
  'Q2_0',
  'Q1_0',
] as const

test("a file whose matrices have twelve types trains and exports with llama.cpp's loss", async () => {
  using folder = temporaryFolder()
  const [source, path] = [await wideModel(folder.path), join(folder.path, 'mixed.gguf')]
  const matrices = [...(await readGguf(source)).tensors.values()].filter(({ name }) => /(attn|ffn)_(?!norm)/.test(name))
  const types = matrices.map(({ name }, index) => ({ name, type: GgmlType[MIXED[index % MIXED.length]!] }))
  await quantize(source, path, { quant: 'q4_k_m', threads: 1, types })
  expect([...(await typesIn(path))]).toEqual(expect.arrayContaining([...MIXED]))
  await expectTrainsAndExports(path)
})

test.each(['Q8_1', 'I8', 'F64'] as const)('a matrix of type %s is refused by that name', async (name) => {
  using folder = temporaryFolder()
  const [gguf, path] = [await readGguf(await tinyModel()), join(folder.path, 'odd.gguf')]
  const tensors = [...gguf.tensors.values()].map((tensor) =>
    tensor.name === 'blk.1.attn_q.weight'
      ? { ...tensor, type: GgmlType[name], data: () => new Uint8Array(byteSize(GgmlType[name], tensor.shape)) }
      : { ...tensor, data: () => readTensor(gguf, tensor.name) },
  )
  await writeGguf(path, gguf.metadata(), tensors)
  expect(await failureOf(readGguf(path).then(checkTrainable))).toMatchObject({
    code: 'unsupported_model',
    message: `odd.gguf has weights of type ${name}, which Whetstone cannot train.`,
  })
})
