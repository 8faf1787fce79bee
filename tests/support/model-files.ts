/** Altered copies of the tiny model, in each form that a model can arrive in. */
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { type Failure, toFailure } from '../../src-main/contract/errors'
import { readRange } from '../../src-main/formats/files'
import { GgmlType } from '../../src-main/formats/ggml-types'
import { type GgufValue, readGguf, readTensor, writeGguf } from '../../src-main/formats/gguf'
import { readSafetensors } from '../../src-main/formats/safetensors'
import { TINY_LLAMA, tinyFolder } from './models'

export type Json = Record<string, unknown>
export type Weights = Record<string, { dtype: string; shape: number[]; data: Uint8Array }>

/** Returns the failure that a user would be shown when `work` rejects. Throws if `work` succeeds. */
export async function failureOf(work: Promise<unknown>): Promise<Failure> {
  const failure = await work.then(() => undefined, toFailure)
  if (!failure) throw new Error('It was expected to fail, and succeeded.')
  return failure
}

export function encodeSafetensors(weights: Weights): Buffer {
  let end = 0
  const table = Object.entries(weights).map(
    ([name, { dtype, shape, data }]) => [name, { dtype, shape, data_offsets: [end, (end += data.length)] }] as const,
  )
  const header = Buffer.from(JSON.stringify({ __metadata__: { format: 'pt' }, ...Object.fromEntries(table) }))
  const length = Buffer.alloc(8)
  length.writeBigUInt64LE(BigInt(header.length))
  return Buffer.concat([length, header, ...Object.values(weights).map(({ data }) => data)])
}

export async function tinyWeights(folder = TINY_LLAMA): Promise<Weights> {
  const weights: Weights = {}
  for (const { name, dtype, shape, ...at } of await readSafetensors(join(folder, 'model.safetensors'))) {
    weights[name] = { dtype, shape, data: await readRange(at.path, at.offset, at.bytes) }
  }
  return weights
}

/** A copy of a tiny model's Hugging Face folder. */
export class ModelFolder {
  constructor(
    readonly path: string,
    name = 'llama',
  ) {
    if (name === 'llama') cpSync(TINY_LLAMA, path, { recursive: true })
    else tinyFolder(name, path)
  }

  read(name: string): Json {
    return JSON.parse(readFileSync(join(this.path, name), 'utf8')) as Json
  }

  write(name: string, content: string | Uint8Array): this {
    writeFileSync(join(this.path, name), content)
    return this
  }

  /** Replaces top-level fields of a JSON file. `undefined` removes one. */
  set(name: string, fields: Json): this {
    return this.write(name, JSON.stringify({ ...this.read(name), ...fields }))
  }

  remove(name: string): this {
    rmSync(join(this.path, name))
    return this
  }

  async changeWeights(change: (weights: Weights) => unknown): Promise<this> {
    const weights = await tinyWeights(this.path)
    change(weights)
    return this.write('model.safetensors', encodeSafetensors(weights))
  }

  /** Makes it the text part of a multimodal checkpoint. `prefix` replaces `model.`, and `encoder` names a new tensor. */
  async wrap(modelType: string, className: string, prefix: string, encoder: string): Promise<this> {
    const config = { model_type: modelType, architectures: [className], text_config: this.read('config.json') }
    return this.write('config.json', JSON.stringify(config)).changeWeights((weights) => {
      for (const name of Object.keys(weights).filter((name) => name.startsWith('model.'))) {
        weights[name.replace('model.', prefix)] = weights[name]!
        delete weights[name]
      }
      weights[encoder] = { dtype: 'F32', shape: [8], data: new Uint8Array(32) }
    })
  }

  /** Splits the weights alternately between `model-1.safetensors` and `model-2.safetensors`. */
  async shard(): Promise<this> {
    const weights = Object.entries(await tinyWeights(this.path))
    const shardOf = (index: number) => `model-${(index % 2) + 1}.safetensors`
    for (const shard of [shardOf(0), shardOf(1)]) {
      this.write(shard, encodeSafetensors(Object.fromEntries(weights.filter((_, index) => shardOf(index) === shard))))
    }
    const weight_map = Object.fromEntries(weights.map(([name], index) => [name, shardOf(index)]))
    return this.remove('model.safetensors').write('model.safetensors.index.json', JSON.stringify({ weight_map }))
  }
}

async function contentsOf(path: string) {
  const gguf = await readGguf(path)
  return {
    metadata: gguf.metadata(),
    tensors: [...gguf.tensors.values()].map((tensor) => ({ ...tensor, data: () => readTensor(gguf, tensor.name) })),
  }
}

export interface TensorChanges {
  renamed?: [RegExp, string][]
  /** Vectors of zeros to add, and their lengths. */
  added?: Record<string, number>
}

/** Copies a GGUF file with some of its metadata replaced. `undefined` removes a key. */
export async function alterGguf(
  source: string,
  out: string,
  changes: Record<string, GgufValue | undefined>,
  { renamed = [], added = {} }: TensorChanges = {},
) {
  const { metadata, tensors } = await contentsOf(source)
  const kept = Object.entries({ ...metadata, ...changes }).flatMap(([key, value]) => (value ? [[key, value]] : []))
  for (const tensor of tensors) for (const [from, to] of renamed) tensor.name = tensor.name.replace(from, to)
  const zeros = Object.entries(added).map(([name, length]) => ({
    name,
    type: GgmlType.F32,
    shape: [length],
    data: async () => new Uint8Array(4 * length),
  }))
  await writeGguf(out, Object.fromEntries(kept), [...tensors, ...zeros])
  return out
}

/** Cuts a GGUF file in two as `llama-gguf-split` does, and returns the paths of the parts. */
export async function splitGguf(source: string, prefix: string): Promise<[string, string]> {
  const { metadata, tensors } = await contentsOf(source)
  const paths: [string, string] = [`${prefix}-00001-of-00002.gguf`, `${prefix}-00002-of-00002.gguf`]
  const marks = (part: number): Record<string, GgufValue> => ({
    'split.no': { type: 'u16', value: part },
    'split.count': { type: 'u16', value: 2 },
    'split.tensors.count': { type: 'i32', value: tensors.length },
  })
  await writeGguf(paths[0], { ...metadata, ...marks(0) }, tensors.slice(0, 7))
  await writeGguf(paths[1], marks(1), tensors.slice(7))
  return paths
}
