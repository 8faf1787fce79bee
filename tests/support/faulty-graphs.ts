import { vi } from 'vitest'
import { llama } from '../../src-main/models/families/llama'
import { LanguageModel } from '../../src-main/models/language-model'
import { decoder } from '../../src-main/models/layers/decoder'
import type { Traits } from '../../src-main/models/layers/traits'
import type { DeviceOptions } from '../../src-main/tensor/device'

const everyLayer = { window: 1024, period: 1000 }

/** Mistakes that a family's graph could have. */
export const faults: Record<string, Partial<Traits>> = {
  'the wrong pairs for RoPE': { pairs: 'halves' },
  'the wrong RoPE base': { sliding: { ...everyLayer, rotation: { base: 100 } } },
  'the wrong activation': { gate: 'geglu' },
}

/** Loads a Llama file, and computes it with one of the `faults`. */
export async function loadWithFault(path: string, fault: Partial<Traits>, options: DeviceOptions) {
  using _faulty = vi
    .spyOn(llama, 'readSpec')
    .mockImplementation((gguf) => decoder(gguf, { pairs: 'adjacent', gate: 'swiglu', ...fault }))
  return await LanguageModel.load(path, options)
}
