/** Decides whether a GGUF file can be trained. Nothing here loads native code, so hosts can import it. */
import { basename } from 'node:path'
import { WhetstoneError } from '../contract/errors'
import { GgmlType, typeName } from '../formats/ggml-types'
import type { Gguf } from '../formats/gguf'
import { HAS_VISION, TEXT_MODULE } from './convert/multimodal'
import { familyBrands, findFamily } from './families/registry'
import { damaged, UnsupportedFeature } from './layers/settings'
import type { ModelSpec } from './model-spec'

/** Types that ggml cannot dequantize. It uses them for indices and activations, and never for weights. */
const notForWeights = /^(I\d+|F64|Q8_[1K])$/

/** A shape as text to compare. Trailing dimensions of 1 are dropped, because some GGUF writers omit them. */
const lengths = (shape: number[]) => shape.join().replace(/(,1)+$/, '')

/** Reads a model's sizes, and checks that its tensors are exactly those that its architecture computes with. */
export function readModelSpec(gguf: Gguf): ModelSpec {
  try {
    return readCheckedSpec(gguf)
  } catch (error) {
    if (!(error instanceof UnsupportedFeature)) throw error
    throw new WhetstoneError(
      'unsupported_model',
      `${basename(gguf.path)} has ${error.message}, which Whetstone cannot train.`,
      `Choose a model of the ${familyBrands.slice(0, -1).join(', ')} or ${familyBrands.at(-1)} families.`,
    )
  }
}

function readCheckedSpec(gguf: Gguf): ModelSpec {
  if (gguf.string('general.type') === 'adapter') {
    throw new WhetstoneError(
      'bad_model',
      `${basename(gguf.path)} is an adapter, not a model.`,
      'Choose the model that it was trained on.',
    )
  }
  const name = gguf.string('general.architecture')
  if (name === undefined) throw damaged(gguf, 'it names no architecture')
  if (name === 'clip') {
    const message = `${basename(gguf.path)} is a model's encoder of pictures or sound, not a model.`
    throw new WhetstoneError('bad_model', message, 'Choose the file beside it whose name lacks "mmproj".')
  }
  const spec = findFamily(name)?.readSpec(gguf)
  if (!spec) throw new UnsupportedFeature(`the architecture "${name}"`)

  checkTensors(gguf, spec.shapes, spec.unused)
  return { ...spec, hasVision: gguf.boolean(HAS_VISION) ?? spec.hasVision, textModule: gguf.string(TEXT_MODULE) }
}

/** Checks that a file holds exactly these tensors, in types that can be computed with. It may also hold the `unused`. */
export function checkTensors(gguf: Gguf, shapes: ReadonlyMap<string, number[]>, unused: readonly string[] = []): void {
  for (const [tensor, shape] of shapes) {
    const found = gguf.tensors.get(tensor)
    if (!found) throw damaged(gguf, `it has no tensor ${tensor}`)
    if (lengths(found.shape) !== lengths(shape)) {
      throw damaged(gguf, `${tensor} is ${found.shape.join('×')}, where its settings call for ${shape.join('×')}`)
    }
    if (notForWeights.test(typeName(found.type)))
      throw new UnsupportedFeature(`weights of type ${typeName(found.type)}`)
    if (shape.length === 1 && found.type !== GgmlType.F32) throw new UnsupportedFeature(`a ${tensor} that is not f32`)
  }
  // Ignoring an unknown tensor, such as a bias, would train a different model from the one that llama.cpp runs.
  const extra = [...gguf.tensors.keys()].find((tensor) => !shapes.has(tensor) && !unused.includes(tensor))
  if (extra) throw new UnsupportedFeature(`a tensor ${extra}`)
}

export function checkTrainable(gguf: Gguf): void {
  readModelSpec(gguf)
}
