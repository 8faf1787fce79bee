/** Which files can be trained. Nothing here loads native code, so a host may ask. */
import { basename } from 'node:path'
import { WhetstoneError } from '../contract/errors'
import { GgmlType, typeName } from '../formats/ggml-types'
import type { Gguf } from '../formats/gguf'
import { gemma2 } from './families/gemma2'
import { gemma3 } from './families/gemma3'
import { llama } from './families/llama'
import { qwen2 } from './families/qwen2'
import { qwen2moe } from './families/qwen2moe'
import { qwen3 } from './families/qwen3'
import { qwen3moe } from './families/qwen3moe'
import { damaged, unsupported } from './families/settings'
import type { Architecture, ModelSpec } from './model-spec'

/** By the file's `general.architecture`. */
const architectures = new Map<string, Architecture>(
  Object.entries({ llama, qwen2, qwen2moe, qwen3, qwen3moe, gemma2, gemma3 }),
)

/** Types that ggml knows but cannot unpack to floats. It uses them for indices and for activations. */
const notForWeights = /^(I\d+|F64|Q8_[1K])$/

/** Some writers leave out a last length of 1. */
const lengths = (shape: number[]) => shape.join().replace(/(,1)+$/, '')

export const trainableArchitectures = [...architectures.keys()]

/** Reads a model's sizes, and checks that its tensors are exactly those that its architecture computes with. */
export function readModelSpec(gguf: Gguf): ModelSpec {
  if (gguf.string('general.type') === 'adapter') {
    throw new WhetstoneError(
      'bad_model',
      `${basename(gguf.path)} is an adapter, not a model.`,
      'Choose the model that it was trained on.',
    )
  }
  const name = gguf.string('general.architecture')
  if (name === undefined) throw damaged(gguf, 'it names no architecture')
  const spec = architectures.get(name)?.(gguf)
  if (!spec) throw unsupported(gguf, `the architecture "${name}"`)

  for (const [tensor, shape] of spec.shapes) {
    const found = gguf.tensors.get(tensor)
    if (!found) throw damaged(gguf, `it has no tensor ${tensor}`)
    if (lengths(found.shape) !== lengths(shape)) {
      throw damaged(gguf, `${tensor} is ${found.shape.join('×')}, where its settings call for ${shape.join('×')}`)
    }
    if (notForWeights.test(typeName(found.type))) throw unsupported(gguf, `weights of type ${typeName(found.type)}`)
    if (shape.length === 1 && found.type !== GgmlType.F32) throw unsupported(gguf, `a ${tensor} that is not f32`)
  }
  // Training around a tensor, such as a bias, would tune a different model from the one that people run.
  const extra = [...gguf.tensors.keys()].find((tensor) => !spec.shapes.has(tensor))
  if (extra) throw unsupported(gguf, `a tensor ${extra}`)
  return spec
}

export function checkTrainable(gguf: Gguf): void {
  readModelSpec(gguf)
}
