import { join } from 'node:path'
import { expect, test } from 'vitest'
import { writeMerged } from '../../../src-main/models/adapters/merge'
import { LanguageModel } from '../../../src-main/models/language-model'
import { Graph } from '../../../src-main/tensor/graph'
import { temporaryFolder } from '../../support/app'
import { portablePath, randomAdapter } from '../../support/engine'
import { tinyModel } from '../../support/models'

async function valuesOf(model: LanguageModel, name: string): Promise<Float32Array> {
  using graph = new Graph(model.device)
  const weight = model.weight(name)
  const everyRow = graph.input(Int32Array.from({ length: weight.shape[1] }, (_, row) => row))
  return (await graph.evaluate(graph.getRows(weight, everyRow))).slice()
}

test.each(['q8_0', 'q4_0'] as const)(
  'merging into %s keeps a change far smaller than a step of Q8_0',
  async (quant) => {
    using folder = temporaryFolder()
    using base = await LanguageModel.load(await tinyModel(quant), portablePath.options)
    const adapter = { ...randomAdapter(base), alpha: 0.04 }
    await writeMerged(join(folder.path, 'merged.gguf'), base, adapter)
    using merged = await LanguageModel.load(join(folder.path, 'merged.gguf'), portablePath.options)

    // Regressing the change in the weights on the adapter's change gives the share of it that was kept.
    let [product, square, count] = [0, 0, 0]
    for (const [name, { rank, a, b }] of adapter.layers) {
      const [before, after] = [await valuesOf(base, name), await valuesOf(merged, name)]
      const inputs = a.length / rank
      before.forEach((value, at) => {
        let change = 0
        for (let r = 0; r < rank; r++) change += b[Math.floor(at / inputs) * rank + r]! * a[r * inputs + (at % inputs)]!
        change *= adapter.alpha / rank
        product += change * (after[at]! - value)
        square += change ** 2
        count++
      })
    }
    // The tiny model's steps are about 0.002.
    expect(Math.sqrt(square / count)).toBeLessThan(2e-4)
    expect(product / square).toBeCloseTo(1, 1)
  },
)
