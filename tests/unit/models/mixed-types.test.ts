/** tests/learning/quantizations.test.ts does the same for every type that llama-quantize writes. */
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { GgmlType } from '../../../src-main/formats/ggml-types'
import { readGguf } from '../../../src-main/formats/gguf'
import { quantize } from '../../../src-main/models/convert/quantize'
import { temporaryFolder } from '../../support/app'
import { expectTrainsAndExports, typesIn, wideModel } from '../../support/quantized'

const MIXED = ['IQ4_XS', 'Q2_K', 'IQ4_NL', 'Q3_K', 'MXFP4', 'TQ2_0', 'Q5_1', 'BF16', 'Q4_1', 'TQ1_0'] as const

test("a file whose matrices have ten types trains and exports with llama.cpp's loss", async () => {
  using folder = temporaryFolder()
  const [source, path] = [await wideModel(folder.path), join(folder.path, 'mixed.gguf')]
  const matrices = [...(await readGguf(source)).tensors.values()].filter(({ name }) => /(attn|ffn)_(?!norm)/.test(name))
  const types = matrices.map(({ name }, index) => ({ name, type: GgmlType[MIXED[index % MIXED.length]!] }))
  await quantize(source, path, { quant: 'q4_k_m', threads: 1, types })
  expect([...(await typesIn(path))]).toEqual(expect.arrayContaining([...MIXED]))
  await expectTrainsAndExports(path)
})
