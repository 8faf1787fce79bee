import { existsSync } from 'node:fs'
import { expect } from 'vitest'
import { skippedSuites } from '../../scripts/slow-suites.js'
import { methods } from '../../src-main/contract/methods'
import { parseRecipe } from '../../src-main/contract/recipe-rules'
import { Epochs } from '../../src-main/datasets/batches'
import { Random } from '../../src-main/formats/random'
import { freshAdapter } from '../../src-main/models/adapters/adapter'
import { targetsAmong } from '../../src-main/models/adapters/targets'
import type { LanguageModel } from '../../src-main/models/language-model'
import type { Tuning } from '../../src-main/models/tuning'
import { builtPath, loadKernels, runnableBuilds } from '../../src-main/tensor/backends/cpu/library'
import type { DeviceOptions } from '../../src-main/tensor/device'
import { findDevices } from '../../src-main/tensor/device-selection'
import { cpuFeatures } from '../../src-main/tensor/ggml/cpu'
import type { Example } from '../../src-main/tokenization/token-file'
import { LanguageLearner } from '../../src-main/training/language-learner'
import { steps } from '../../src-main/training/loop'
import { objectiveFor } from '../../src-main/training/objectives/registry'
import { Policy } from '../../src-main/training/policy'
import type { Row, Rows } from '../../src-main/training/rows'

export interface Path {
  name: string
  options: DeviceOptions
  /** The relative error of one matrix product: bf16 keeps 8 bits, and Vulkan's shaders may round inputs to f16. */
  precision: number
}

export const portablePath: Path = {
  name: 'portable',
  options: { device: 'cpu', kernels: 'portable', threads: 1 },
  precision: 1e-5,
}

/** Each build of the kernels that exists and that this CPU can run. */
export const tunedPaths: Path[] = runnableBuilds(cpuFeatures(findDevices('cpu')[0]!.pointer))
  .filter((name) => existsSync(builtPath(name)) && loadKernels(name, builtPath(name)))
  .map((name) => ({
    name,
    options: { device: 'cpu', kernels: loadKernels(name, builtPath(name))!, threads: 1 },
    precision: name.includes('bf16') ? 8e-3 : 1e-5,
  }))

/** Recipe fields that avoid the bf16 kernels, for tests whose tolerance is tighter than bf16's rounding error. */
export const withoutBf16 = { kernels: tunedPaths.some(({ name }) => name.includes('bf16')) ? 'avx512' : 'auto' }

/**
 * Returns the GPU that WHETSTONE_TEST_GPU names, or else Vulkan. docs/engine.md lists the faults of Mesa's software
 * driver that the settings here avoid.
 */
export function gpuPaths(): Path[] {
  const named = process.env.WHETSTONE_TEST_GPU as DeviceOptions['device'] | undefined
  if (named) return [{ name: named, options: { device: named, kernels: 'auto', threads: 1 }, precision: 2e-3 }]
  if (skippedSuites().includes('vulkan')) return []
  // ggml uses a software driver only when it is selected explicitly.
  process.env.GGML_VK_VISIBLE_DEVICES ??= '0'
  process.env.GGML_VK_DISABLE_COOPMAT ??= '1'
  // On tiny models the driver spends longer optimizing a shader than running it.
  process.env.GALLIVM_PERF ??= 'nopt'
  const found = findDevices('vulkan').find(({ kind }) => kind === 'vulkan')
  const options = { device: 'vulkan', kernels: 'auto', threads: 1 } as const
  if (found && !found.name.startsWith('llvmpipe (LLVM 1')) return [{ name: 'vulkan', options, precision: 2e-3 }]
  const reason = found ? `${found.name} is too old` : 'there is no Vulkan driver'
  if (process.env.WHETSTONE_REQUIRE_ALL) throw new Error(`The Vulkan tests cannot run: ${reason}.`)
  console.warn(`Skipped the Vulkan tests: ${reason}.`)
  return []
}

/** Uniform in ±`size`. */
export function randomValues(random: Random, count: number, size = 1): Float32Array {
  return Float32Array.from({ length: count }, () => size * (2 * random.next() - 1))
}

/** The L2 norm of the difference, divided by the L2 norm of `expected`. */
export function relativeError(actual: ArrayLike<number>, expected: ArrayLike<number>): number {
  expect(actual.length).toBe(expected.length)
  let [difference, size] = [0, 0]
  for (let index = 0; index < expected.length; index++) {
    difference += (actual[index]! - expected[index]!) ** 2
    size += expected[index]! ** 2
  }
  return difference === 0 ? 0 : Math.sqrt(difference / size)
}

/** Examples of ragged lengths that begin with the same few tokens, as they do after a system prompt. */
export function randomExamples(count: number, vocabulary: number, seed = 0): Example[] {
  const random = new Random(seed, 'examples')
  const below = (limit: number) => Math.floor(random.next() * limit)
  return Array.from({ length: count }, () => {
    const [prompt, answer] = [5 + below(12), 1 + below(20)]
    const tokens = Int32Array.from({ length: prompt + answer }, (_, place) => (place < 4 ? place : below(vocabulary)))
    return { tokens, trained: new Uint8Array(prompt + answer).fill(1, prompt) }
  })
}

/** An adapter whose B is not zero, so that the gradients of A are not zero either. */
export function randomAdapter(model: LanguageModel, seed = 0) {
  const adapter = freshAdapter(model.spec, {
    rank: 4,
    alpha: 8,
    seed,
    targets: targetsAmong(model.spec),
  })
  const random = new Random(seed, 'b')
  for (const { b } of adapter.layers.values()) b.set(randomValues(random, b.length, 0.1))
  return adapter
}

/** Groups the examples into rows of `width`: 1 for single examples, or 2 for preference pairs. */
export function rowsFrom(examples: Example[], width = 1): Rows & { all: Row[] } {
  const all = Array.from({ length: examples.length / width }, (_, index) => ({
    index,
    examples: examples.slice(index * width, (index + 1) * width),
  }))
  const length = (index: number) => all[index]!.examples.reduce((total, { tokens }) => total + tokens.length, 0)
  return { all, count: all.length, read: (index) => all[index]!, length }
}

/**
 * Sets up training of `tuning` on unshuffled rows, with the base model as the reference. Disposing of the result also
 * releases `tuning`.
 */
export function training(model: LanguageModel, tuning: Tuning, examples: Example[], fields: object = {}) {
  const recipe = parseRecipe({ model: 'model', data: 'data', shuffle: 'none', ...fields })
  const rows = rowsFrom(examples, methods[recipe.method].data === 'pairs' ? 2 : 1)
  const policy = new Policy(model, tuning, recipe)
  const objective = objectiveFor(recipe, new Policy(model, undefined, recipe), rows)
  const learner = new LanguageLearner(policy, objective, recipe)
  const epochs = new Epochs(rows.count, recipe)
  const source = { steps: epochs.steps, batch: (step: number) => epochs.batch(step).map(rows.read) }
  return {
    ...{ rows, policy, objective, learner, source, tuning },
    steps: (rate = recipe.learning_rate) => steps({ source, learner, rate: () => rate, maxNorm: recipe.max_grad_norm }),
    [Symbol.dispose]: () => [learner, tuning].forEach((owned) => owned[Symbol.dispose]()),
  }
}
