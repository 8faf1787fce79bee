/** The weights of a Hugging Face folder: one safetensors file, or shards with an index. */
import { existsSync } from 'node:fs'
import { readdir } from 'node:fs/promises'
import { join } from 'node:path'
import { z } from 'zod'
import type { WhetstoneError } from '../../contract/errors'
import { readPieces, readRange } from '../../formats/files'
import { elementCount, GgmlType } from '../../formats/ggml-types'
import { readSafetensors, type SafeTensor } from '../../formats/safetensors'
import { faulty, readJson, unsupported } from './folder'
import { separateExperts } from './joined-experts'
import { textNameOf } from './multimodal'
import type { Plan, PlannedTensor } from './plan'

export const SINGLE_FILE = 'model.safetensors'
export const INDEX_FILE = 'model.safetensors.index.json'

const ShardName = z.string().regex(/^\w[\w.-]*\.safetensors$/, 'a shard must be a .safetensors file beside the index')
const Index = z.object({ weight_map: z.record(z.string(), ShardName) })

/** One part of a checkpoint, as the name that a plan gives each of its tensors. Any other tensor has no name. */
type Part = (stored: string) => string | undefined

export interface Weight extends PlannedTensor {
  source: SafeTensor & { type: number }
  /** The exponents of an MXFP4 stack. */
  scales?: SafeTensor
}

/** The error for a model whose files, `names`, include no weights that can be converted. */
export function noWeights(names: string[]): WhetstoneError {
  if (names.includes('adapter_config.json')) {
    return unsupported('it is a LoRA adapter, not a whole model', 'Add its base model, or a merged copy.')
  }
  if (names.some((name) => /^(pytorch_model.*\.bin|consolidated.*\.pth)$/.test(name))) {
    return unsupported('its weights are PyTorch pickles', 'Use a copy of it in safetensors or GGUF.')
  }
  return faulty(`there is neither a ${SINGLE_FILE} nor a ${INDEX_FILE}`)
}

/** Picks the files of one part's weights from `names`. Only the index needs to have been downloaded to `folder`. */
export async function weightFiles(folder: string, names: string[], nameOf: Part = textNameOf): Promise<string[]> {
  // transformers also prefers the single file to shards.
  if (names.includes(SINGLE_FILE)) return [SINGLE_FILE]
  const index = await readJson(folder, INDEX_FILE, Index)
  if (!index) throw noWeights(names)
  const wanted = Object.entries(index.weight_map).filter(([tensor]) => nameOf(tensor))
  const shards = [...new Set(wanted.map(([, shard]) => shard))].sort()
  const absent = shards.filter((shard) => !names.includes(shard))
  if (absent.length > 0) throw faulty(`the shard ${andOthers(absent)} is missing`)
  return shards
}

/** Finds the source of each planned tensor. Anything missing, left over or of another shape is refused. */
export async function matchWeights(folder: string, plan: Plan, nameOf: Part = textNameOf): Promise<Weight[]> {
  const stored = await readTables(folder, nameOf)
  separateExperts(stored, plan)
  const packed = new Set(plan.tensors.flatMap(({ from, stack }) => (stack?.scales ? [from, stack.scales] : [])))
  const quantized = [...stored].find(([name, { type }]) => type === undefined && !packed.has(name))?.[1]
  if (quantized) {
    const hint = 'Add the original model in F32, F16 or BF16, or a GGUF file of it.'
    throw unsupported(`it stores ${quantized.name} as ${quantized.dtype}`, hint)
  }
  for (const [copy, original] of Object.entries(plan.tied)) {
    const [first, second] = [stored.get(copy), stored.get(original)]
    if (first && second && !(await areEqual(first, second))) {
      const hint = 'If the output layer was trained apart, set "tie_word_embeddings" to false in config.json.'
      throw faulty(`config.json ties ${copy} to ${original}, but they differ`, hint)
    }
    // A tied tensor may have been saved under either name.
    if (first) stored.set(original, first)
    stored.delete(copy)
  }

  const planned = new Set([...plan.tensors.map(({ from }) => from), ...packed])
  const missing = [...planned].filter((name) => !stored.has(name))
  if (missing.length > 0) throw faulty(`the tensor ${andOthers(missing)} is missing`)
  const stray = [...stored.keys()].filter((name) => !planned.has(name) && !plan.ignored.test(name))
  if (stray.length > 0) throw unsupported(`the tensor ${andOthers(stray)} has no place in its architecture`)

  function sourceOf(name: string, shape: number[]): SafeTensor {
    const source = stored.get(name)!
    const [found, expected] = [source.shape.join(' × '), shape.join(' × ')]
    if (found !== expected) throw faulty(`${name} is ${found}, where config.json implies ${expected}`)
    if (packed.has(name) && (source.dtype !== 'U8' || source.bytes !== elementCount(shape)))
      throw faulty(`${name} is not stored as bytes, as MXFP4 must be`)
    return source
  }
  return plan.tensors.map((tensor) => {
    const source = sourceOf(tensor.from, tensor.shape)
    if (!tensor.stack?.scales) return { ...tensor, source: source as Weight['source'] }
    const scales = sourceOf(tensor.stack.scales, tensor.shape.slice(0, -1))
    return { ...tensor, source: { ...source, type: GgmlType.MXFP4 }, scales }
  })
}

async function readTables(folder: string, nameOf: Part): Promise<Map<string, SafeTensor>> {
  // A folder in the hub's cache holds symbolic links, which dangle until their download ends.
  const names = (await readdir(folder)).filter((name) => existsSync(join(folder, name)))
  const stored = new Map<string, SafeTensor>()
  for (const file of await weightFiles(folder, names, nameOf)) {
    for (const tensor of await readSafetensors(join(folder, file))) {
      const name = nameOf(tensor.name)
      if (!name) continue
      if (stored.has(name)) throw faulty(`two shards hold the tensor ${tensor.name}`)
      stored.set(name, tensor)
    }
  }
  return stored
}

async function areEqual(first: SafeTensor, second: SafeTensor): Promise<boolean> {
  if (first.dtype !== second.dtype || first.bytes !== second.bytes) return false
  let offset = second.offset
  for await (const piece of readPieces(first.path, first.offset, first.bytes)) {
    if (Buffer.compare(piece, await readRange(second.path, offset, piece.length)) !== 0) return false
    offset += piece.length
  }
  return true
}

function andOthers(names: string[]): string {
  return names.length > 1 ? `${names[0]} (with ${names.length - 1} more)` : names[0]!
}
