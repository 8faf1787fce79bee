/** Trains on what `llama-quantize` writes. Its smallest types take seconds each, so this is not among the quick tests. */
import { execFileSync } from 'node:child_process'
import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { folderIn } from '../real/support'
import { temporaryFolder } from '../support/app'
import { expectTrainsAndExports, typesIn, wideModel } from '../support/quantized'

const folder = temporaryFolder()
afterAll(() => folder[Symbol.dispose]())
const sources = { llama: await wideModel(folder.path), 'gpt-oss': await wideModel(folder.path, 'gpt-oss') }
const text = join(folder.path, 'text.txt')
writeFileSync(text, Array.from({ length: 100 }, (_, n) => `Line ${n * 7919} of the sample.`).join('\n'))

/** Each file type, and the tensor type that it is named after or is mostly made of. */
const named = 'Q1_0 Q4_1 Q5_0 Q5_1 Q2_K Q6_K TQ1_0 TQ2_0 IQ1_S IQ1_M IQ2_XXS IQ2_XS IQ3_XXS IQ3_S IQ4_NL IQ4_XS'
const cases: [keyof typeof sources, fileType: string, tensorType: string][] = [
  ...named.split(' ').map((name): ['llama', string, string] => ['llama', name, name]),
  ['llama', 'IQ2_M', 'IQ2_S'],
  ['llama', 'Q3_K_M', 'Q3_K'],
  ['llama', 'Q5_K_M', 'Q5_K'],
  ['gpt-oss', 'MXFP4_MOE', 'MXFP4'],
  ['gpt-oss', 'IQ3_M', 'IQ3_S'],
]

test.for(cases)("%s in %s trains and exports with llama.cpp's loss", async ([model, fileType, tensorType], context) => {
  const run = (program: string, ...words: string[]) =>
    execFileSync(join(folderIn('WHETSTONE_LLAMA_BIN', context), program), words, { stdio: 'pipe' })
  const source = sources[model]
  const [importance, path] = [`${source}.imatrix.gguf`, join(folder.path, `${model}-${fileType}.gguf`)]
  if (!existsSync(importance)) run('llama-imatrix', '-m', source, '-f', text, '-o', importance, '-c', '128', '-t', '1')
  run('llama-quantize', '--imatrix', importance, source, path, fileType, '1')
  expect(await typesIn(path)).toContain(tensorType)
  await expectTrainsAndExports(path)
})
