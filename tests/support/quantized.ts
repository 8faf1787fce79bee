/** A model that is wide enough for every quantization, and the checks that a quantized copy of it must pass. */
import { join } from 'node:path'
import { expect } from 'vitest'
import { elementCount, typeName } from '../../src-main/formats/ggml-types'
import { readGguf } from '../../src-main/formats/gguf'
import { Random } from '../../src-main/formats/random'
import { freshAdapter } from '../../src-main/models/adapters/adapter'
import { Lora } from '../../src-main/models/adapters/lora'
import { writeMerged } from '../../src-main/models/adapters/merge'
import { targetsAmong } from '../../src-main/models/adapters/targets'
import { convert } from '../../src-main/models/convert/convert'
import { planConversion } from '../../src-main/models/convert/plan-conversion'
import { LanguageModel } from '../../src-main/models/language-model'
import { checkAgreement, referenceOfLlamaCpp } from '../../src-main/training/agreement'
import { portablePath, randomValues, training, tunedPaths } from './engine'
import { llamaCppLogits, meanLoss } from './llama-cpp'
import { encodeSafetensors, ModelFolder, type Weights } from './model-files'
import { tinyFolder } from './models'

/** The largest block of any type. llama.cpp gives a narrower matrix another type than the one asked for. */
const WIDTH = 256
const STEPS = 5

/** Writes an f32 model with random weights into `parent`, and returns its path. */
export async function wideModel(parent: string, architecture = 'llama'): Promise<string> {
  const folder = new ModelFolder(join(parent, architecture))
  if (architecture !== 'llama') tinyFolder(architecture, folder.path)
  folder.set('config.json', { hidden_size: WIDTH, intermediate_size: WIDTH, num_attention_heads: 4, head_dim: 64 })
  // Each token takes all four experts. Otherwise rounding could change its route, and so its loss by far more.
  if (architecture !== 'llama') folder.set('config.json', { num_experts_per_tok: 4 })
  const weights: Weights = {}
  for (const { from, shape } of (await planConversion(folder.path)).tensors) {
    const values = randomValues(new Random(0, from), elementCount(shape), 0.12)
    if (from.includes('norm')) values.fill(1)
    weights[from] = { dtype: 'F32', shape, data: new Uint8Array(values.buffer) }
  }
  folder.write('model.safetensors', encodeSafetensors(weights))
  await convert({ source: folder.path, quant: 'f32', out: `${folder.path}.gguf`, threads: 1 })
  return `${folder.path}.gguf`
}

export async function typesIn(path: string): Promise<Set<string>> {
  return new Set([...(await readGguf(path)).tensors.values()].map(({ type }) => typeName(type)))
}

/** Checks that a file passes the start-up check and learns, and that llama.cpp has its loss before and after. */
export async function expectTrainsAndExports(path: string): Promise<void> {
  const reference = await referenceOfLlamaCpp(path, 1)
  using model = await LanguageModel.load(path, (tunedPaths.at(-1) ?? portablePath).options)
  await checkAgreement(model, reference, 1)

  const tokens = reference.tokens.slice(0, 32)
  const lora = new Lora(
    model,
    freshAdapter(model.spec, { rank: 4, alpha: 8, seed: 0, targets: targetsAmong(model.spec) }),
  )
  const example = { tokens, trained: new Uint8Array(tokens.length).fill(1, 1) }
  using run = training(model, lora, [example], { batch_size: 1, epochs: STEPS })
  const [adapter, merged, losses] = [`${path}.lora`, `${path}.merged`, [] as number[]]
  // A step's loss is that of the adapter as the step before left it.
  for await (const { step, loss } of run.steps(1e-3)) {
    losses.push(loss!)
    if (step !== STEPS - 1) continue
    await lora.write(adapter)
    await writeMerged(merged, model, lora.read())
  }
  const [first, last] = [losses[0]!, losses.at(-1)!]
  expect(last).toBeLessThan(first - 0.5)

  // llama.cpp rounds activations to 8 bits.
  const gap = async (ours: number, file: string, withAdapter?: string) =>
    Math.abs(meanLoss(await llamaCppLogits(file, tokens, withAdapter), tokens) - ours)
  const gaps = {
    base: await gap(first, path),
    adapter: await gap(last, path, adapter),
    merged: await gap(last, merged),
  }
  for (const [name, size] of Object.entries(gaps)) expect(size, name).toBeLessThan(0.02)
}
