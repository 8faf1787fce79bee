/** Merges an adapter into its model, and writes the result as one GGUF file, a few megabytes at a time. */
import { readPieces } from '../../formats/files'
import { byteSize, GgmlType } from '../../formats/ggml-types'
import { type GgufValue, type TensorToWrite, writeGguf } from '../../formats/gguf'
import { Random } from '../../formats/random'
import { ggml } from '../../tensor/ggml/functions'
import { Graph } from '../../tensor/graph'
import { evenRanges } from '../../tensor/ranges'
import { unpackedRows } from '../../tensor/unpacked-rows'
import { CHAT_TEMPLATE } from '../../tokenization/vocabulary'
import { fileTypes } from '../convert/file-types'
import type { LanguageModel } from '../language-model'
import type { Adapter, Factors } from './adapter'
import { ditherForQ8 } from './dither'
import { mergedType } from './merged-size'

const FLOATS_AT_ONCE = 2 ** 22

async function* mergedRows(model: LanguageModel, name: string, { rank, a, b }: Factors, alpha: number, type: number) {
  const weight = model.weight(name)
  const [inputs, outputs, matrices] = weight.shape
  const ranges = evenRanges(outputs, Math.ceil(FLOATS_AT_ONCE / inputs))
  const pieces = Array.from({ length: matrices }).flatMap((_, matrix) => ranges.map((range) => ({ matrix, ...range })))
  for (const { matrix, start, length } of pieces) {
    using graph = new Graph(model.device)
    const rows = (values: Float32Array, width: number, first: number, count: number) =>
      graph.input(values.subarray(first * width, (first + count) * width), [width, count])
    const own = unpackedRows(graph, graph.slice(weight, 2, matrix, 1), { start, length })
    const columns = graph.transpose(rows(a, inputs, matrix * rank, rank))
    const change = graph.matmul(columns, rows(b, rank, matrix * outputs + start, length))
    const values = await graph.evaluate(graph.add(own, graph.scale(change, alpha / rank)))
    if (type === GgmlType.Q8_0) ditherForQ8(values, new Random(start, name, matrix))
    const packed = new Uint8Array(byteSize(type, [inputs, length]))
    ggml().quantize(type, values, packed, 0, length, inputs, null)
    yield packed
  }
}

export interface MergeOptions {
  /** The chat template that takes the place of all the model's own. */
  template?: string | undefined
  /** The token that the adapter was trained to end a reply with, if the model does not mark it as a stop token. */
  ending?: number | undefined
  /** Reports progress before each tensor. It may throw, to cancel the merge. */
  onTensor?: (done: number, total: number) => void
}

export async function writeMerged(path: string, model: LanguageModel, adapter: Adapter, options: MergeOptions = {}) {
  const { gguf } = model
  const metadata: Record<string, GgufValue> = Object.fromEntries(gguf.keys().map((key) => [key, gguf.value(key)!]))
  if (options.template) {
    // llama.cpp would prefer a template named `tool_use` to this one.
    for (const key of gguf.keys()) if (key.startsWith(CHAT_TEMPLATE)) delete metadata[key]
    metadata[CHAT_TEMPLATE] = { type: 'string', value: options.template }
  }
  if (options.ending !== undefined) metadata['tokenizer.ggml.eot_token_id'] = { type: 'u32', value: options.ending }

  const tensors = [...gguf.tensors.values()].map(
    ({ name, type: stored, shape, offset, bytes }, index): TensorToWrite => {
      const factors = adapter.layers.get(name)
      const type = factors ? mergedType(stored) : stored
      if (factors && type === GgmlType.Q8_0) metadata['general.file_type'] = { type: 'u32', value: fileTypes.q8_0 }
      function data() {
        options.onTensor?.(index, gguf.tensors.size)
        return factors ? mergedRows(model, name, factors, adapter.alpha, type) : readPieces(gguf.path, offset, bytes)
      }
      return { name, type, shape, data }
    },
  )
  await writeGguf(path, metadata, tensors)
}
