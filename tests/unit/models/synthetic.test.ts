import { expect, test } from 'vitest'
import { Shape } from '../../../src-main/contract/bench'
import { elementCount } from '../../../src-main/formats/ggml-types'
import { planShape } from '../../../src-main/models/synthetic'

/** The parameters of each real model's text part, as transformers counts them. */
const PARAMETERS: Record<Shape, number> = {
  'smollm2-135m': 134_515_008,
  'lfm2-350m': 354_483_968,
  'qwen3.5-0.8b': 752_393_024,
  'gemma-2-2b': 2_614_341_888,
  // Each of its 35 layers also has a scale, which transformers keeps as a buffer.
  'gemma-4-e2b': 4_628_569_344 + 35,
  'llama-3-8b': 8_030_261_248,
}

test.each(Shape.options)('the shape %s has the size of the real model, and can be made shorter or longer', (shape) => {
  const sizeWith = (layers?: number) =>
    planShape(shape, layers).tensors.reduce((total, tensor) => total + elementCount(tensor.shape), 0)
  expect(sizeWith()).toBe(PARAMETERS[shape])
  for (let layers = 1; layers < 40; layers++) expect(sizeWith(layers + 1)).toBeGreaterThan(sizeWith(layers))
})
