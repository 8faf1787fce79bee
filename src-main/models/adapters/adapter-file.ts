/** Adapters as GGUF files, in the form that llama.cpp's `--lora` takes. It refuses one that has a head. */
import { basename } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { toFloat32 } from '../../formats/floats'
import { GgmlType, typeName } from '../../formats/ggml-types'
import { type Gguf, type GgufValue, readGguf, readTensor, writeGguf } from '../../formats/gguf'
import type { ModelSpec } from '../model-spec'
import { type Adapter, type Factors, HEAD } from './adapter'
import { factorShapes, factorTensors } from './targets'

/** The base model that an adapter has to fit. */
export interface Base {
  architecture: string
  spec: ModelSpec
}

const FLOAT_TYPES: number[] = [GgmlType.F32, GgmlType.F16, GgmlType.BF16]
const FACTOR_NAME = /^(.*)\.lora_[ab]$/

function floatTensor(name: string, shape: number[], { buffer, byteOffset, byteLength }: Float32Array) {
  return { name, type: GgmlType.F32, shape, data: () => new Uint8Array(buffer, byteOffset, byteLength) }
}

export function writeAdapter(
  path: string,
  { architecture, spec }: Base,
  { alpha, layers, head }: Adapter,
): Promise<void> {
  const metadata: Record<string, GgufValue> = {
    'general.architecture': { type: 'string', value: architecture },
    'general.type': { type: 'string', value: 'adapter' },
    'adapter.type': { type: 'string', value: 'lora' },
    'adapter.lora.alpha': { type: 'f32', value: alpha },
  }
  const tensors = [...layers].flatMap(([layer, { rank, a, b }]) =>
    factorTensors(spec, layer, rank).map(([name, shape], index) => floatTensor(name, shape, [a, b][index]!)),
  )
  if (head) tensors.push(floatTensor(HEAD, [spec.width], head))
  return writeGguf(path, metadata, tensors)
}

function refusal(path: string, fault: string): WhetstoneError {
  const hint = 'Choose a GGUF LoRA adapter that was trained on this model.'
  return new WhetstoneError('bad_adapter', `${basename(path)} cannot be used with this model: ${fault}.`, hint)
}

/** Reads an adapter. A tensor that does not fit the model is an error, and is never skipped. */
export async function readAdapter(path: string, { architecture, spec }: Base): Promise<Adapter> {
  const gguf = await readGguf(path)
  if (gguf.string('adapter.type') !== 'lora') throw refusal(path, 'it is not a LoRA adapter')
  if (gguf.value('adapter.alora.invocation_tokens')) throw refusal(path, 'it only starts at certain tokens')
  const madeFor = gguf.string('general.architecture')
  if (madeFor !== architecture) throw refusal(path, `it is for the architecture "${madeFor}", not "${architecture}"`)

  const layers = new Map<string, Factors>()
  for (const tensor of gguf.tensors.keys()) {
    if (tensor === HEAD) continue
    const name = FACTOR_NAME.exec(tensor)?.[1]
    if (!name || !spec.adaptable.has(name)) throw refusal(path, `there is no place for its tensor ${tensor}`)
    if (!layers.has(name)) layers.set(name, await readFactors(gguf, name, spec))
  }
  const ranks = new Set([...layers.values()].map(({ rank }) => rank))
  if (ranks.size === 0) throw refusal(path, 'it has no tensors')

  // Where alpha is absent or zero, llama.cpp leaves B·A unscaled.
  const alpha = gguf.number('adapter.lora.alpha') || (ranks.size === 1 ? [...ranks][0]! : NaN)
  if (!Number.isFinite(alpha)) throw refusal(path, 'it has no usable alpha')
  return { alpha, layers, ...(gguf.tensors.has(HEAD) && { head: await readFloats(gguf, HEAD, [spec.width]) }) }
}

async function readFloats(gguf: Gguf, tensor: string, shape: number[]): Promise<Float32Array> {
  const found = gguf.tensors.get(tensor)
  if (!found) throw refusal(gguf.path, `it has no tensor ${tensor}`)
  if (found.shape.join() !== shape.join()) {
    throw refusal(gguf.path, `${tensor} is ${found.shape.join('×')}, where the model needs ${shape.join('×')}`)
  }
  if (!FLOAT_TYPES.includes(found.type)) throw refusal(gguf.path, `${tensor} is stored as ${typeName(found.type)}`)
  const values = toFloat32(found.type, await readTensor(gguf, tensor))
  if (!values.every(Number.isFinite)) throw refusal(gguf.path, `${tensor} holds values that are not numbers`)
  return values
}

async function readFactors(gguf: Gguf, name: string, spec: ModelSpec): Promise<Factors> {
  const rank = gguf.tensors.get(`${name}.lora_a`)?.shape[1] ?? 1
  const { a, b } = factorShapes(spec, name, rank)
  return { rank, a: await readFloats(gguf, `${name}.lora_a`, a), b: await readFloats(gguf, `${name}.lora_b`, b) }
}
