import { join } from 'node:path'
import { expect, test } from 'vitest'
import { readGguf, readTensor, writeGguf } from '../../../src-main/formats/gguf'
import { LanguageModel } from '../../../src-main/models/language-model'
import { checkAgreement, divergence, predict, referenceOfLlamaCpp } from '../../../src-main/training/agreement'
import { temporaryFolder } from '../../support/app'
import { portablePath, tunedPaths } from '../../support/engine'
import { faults, loadWithFault } from '../../support/faulty-graphs'
import { tinyModel } from '../../support/models'

const refusal = { code: 'unsupported_model' }

/** Copies the tiny Q8_0 model with one huge activation in each block of 32, which makes 8-bit rounding coarse. */
async function withOutliers(out: string): Promise<string> {
  const gguf = await readGguf(await tinyModel('q8_0'))
  async function data(name: string) {
    const bytes = await readTensor(gguf, name)
    if (name === 'output_norm.weight') {
      const weights = new Float32Array(bytes.buffer)
      for (let at = 0; at < weights.length; at += 32) weights[at]! *= 200
    }
    // The outliers have no weight in the logits, so they do nothing but coarsen the rounding of their neighbours.
    if (name === 'output.weight') for (let block = 0; block < bytes.length; block += 34) bytes[block + 2] = 0
    return bytes
  }
  const tensors = [...gguf.tensors.values()].map((tensor) => ({ ...tensor, data: () => data(tensor.name) }))
  await writeGguf(out, gguf.metadata(), tensors)
  return out
}

test('a model that llama.cpp computes in another way is refused', async () => {
  using model = await LanguageModel.load(await tinyModel(), portablePath.options)
  const reference = await referenceOfLlamaCpp(await tinyModel(), 1)
  expect(divergence(reference.predictions, await predict(model, reference.tokens))).toBeLessThan(1e-4)
  await expect(checkAgreement(model.withLayers(model.spec.layers.slice(0, 1)), reference, 1)).rejects.toMatchObject(
    refusal,
  )
})

test.skipIf(tunedPaths.length === 0)('coarse rounding in llama.cpp passes, and does not hide a fault', async () => {
  using folder = temporaryFolder()
  const path = await withOutliers(join(folder.path, 'outliers.gguf'))
  const reference = await referenceOfLlamaCpp(path, 1)
  const { options } = tunedPaths.at(-1)!

  using sound = await LanguageModel.load(path, options)
  expect(divergence(reference.predictions, await predict(sound, reference.tokens))).toBeGreaterThan(0.05)
  await checkAgreement(sound, reference, 1)

  using faulty = await loadWithFault(path, faults['the wrong RoPE base']!, options)
  await expect(checkAgreement(faulty, reference, 1)).rejects.toMatchObject(refusal)
})
