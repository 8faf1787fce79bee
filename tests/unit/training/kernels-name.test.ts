import { expect, test } from 'vitest'
import { LanguageModel } from '../../../src-main/models/language-model'
import { kernelsOf } from '../../../src-main/training/jobs/run-trainer'
import { tinyModel } from '../../support/models'

test('only an adapter on quantized weights reports 8-bit products', async () => {
  const options = { device: 'cpu', kernels: 'auto', threads: 1 } as const
  using quantized = await LanguageModel.load(await tinyModel('q8_0'), options)
  using plain = await LanguageModel.load(await tinyModel(), options)
  const { device } = quantized
  expect(kernelsOf({ device, model: quantized }, { tuning: 'lora' })).toBe(device.kernelsName)
  const others = [
    kernelsOf({ device, model: quantized }, { tuning: 'full' }),
    kernelsOf({ device, model: plain }, { tuning: 'lora' }),
    kernelsOf({ device }, { tuning: 'lora' }),
  ]
  expect(others).toEqual(Array(3).fill(device.kernelsName.replace('-int8', '')))
})
