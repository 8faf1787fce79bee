import { expect, test } from 'vitest'
import { readGguf } from '../../../src-main/formats/gguf'
import { quantOf } from '../../../src-main/models/convert/file-types'
import { checkTrainable } from '../../../src-main/models/supported'
import { tinyModel } from '../../support/models'

test.each(['f32', 'f16', 'q8_0', 'q4_0', 'q4_k_m'] as const)('the tiny model becomes a trainable %s file', async (quant) => {
  const gguf = await readGguf(await tinyModel(quant))
  checkTrainable(gguf)
  expect(quantOf(gguf)).toBe(quant)
})
