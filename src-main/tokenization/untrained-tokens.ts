/**
 * Detects control tokens that a model was never trained on. Base models often ship with the template of their chat
 * version, whose tokens pretraining never used.
 */
import { closeSync, openSync } from 'node:fs'
import { readBytes } from '../formats/arrays/raw'
import { toFloat32 } from '../formats/floats'
import { byteSize, GgmlType, typeName } from '../formats/ggml-types'
import type { Gguf, GgufTensor } from '../formats/gguf'
import { loadBase } from '../tensor/ggml/libraries'

/**
 * Two embedding rows with a cosine above this count as the same. Quantization moves a row by about a tenth of its norm,
 * but moves nearly equal rows in the same way, so the threshold can be tight.
 */
const SAME_COSINE = 0.999
/** A row counts as zero if its norm is below this fraction of an ordinary token's. */
const ZERO_NORM_RATIO = 1e-3
const MAX_COMPARED_TOKENS = 300

function readRow(path: string, { type, shape, offset }: GgufTensor, token: number): Float32Array {
  const [length, bytes] = [shape[0]!, byteSize(type, [shape[0]!])]
  const descriptor = openSync(path, 'r')
  try {
    const stored = readBytes({ path, descriptor }, offset + token * bytes, bytes)
    if (([GgmlType.F32, GgmlType.F16, GgmlType.BF16] as number[]).includes(type)) return toFloat32(type, stored)
    const values = new Float32Array(length)
    const name = typeName(type).toLowerCase().replace(/_k$/, '_K')
    loadBase().func(`void dequantize_row_${name}(const void *, _Out_ float *, int64_t)`)(stored, values, length)
    return values
  } finally {
    closeSync(descriptor)
  }
}

const dot = (one: Float32Array, other: Float32Array) => one.reduce((total, value, at) => total + value * other[at]!, 0)

/**
 * Whether the model cannot generate `token` on purpose, because its row in the output embedding is nearly zero or
 * nearly equal to the row of one of the `others`.
 */
export function isUntrained(gguf: Gguf, token: number, others: number[]): boolean {
  const table = gguf.tensors.get('output.weight') ?? gguf.tensors.get('token_embd.weight')
  if (!table) return false
  const [own, ordinary] = [token, table.shape[1]! >> 1].map((id) => readRow(gguf.path, table, id)) as [
    Float32Array,
    Float32Array,
  ]
  if (dot(own, own) < ZERO_NORM_RATIO ** 2 * dot(ordinary, ordinary)) return true
  return others.slice(0, MAX_COMPARED_TOKENS).some((id) => {
    const other = readRow(gguf.path, table, id)
    return dot(own, other) > SAME_COSINE * Math.sqrt(dot(own, own) * dot(other, other))
  })
}
