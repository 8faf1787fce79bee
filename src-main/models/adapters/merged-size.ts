/** Nothing here loads native code, so a host may ask. */
import { blockSize, byteSize, GgmlType } from '../../formats/ggml-types'
import type { Gguf } from '../../formats/gguf'

/** Rounding back to 4 bits can erase a fine-tune, so a quantized tensor that changes gets 8. */
export const mergedType = (stored: number) => (blockSize(stored) === 1 ? stored : GgmlType.Q8_0)

export function mergedBytes(gguf: Gguf, adapter: Gguf): number {
  const changes = (name: string) => adapter.tensors.has(`${name}.lora_a`)
  return [...gguf.tensors.values()].reduce(
    (total, { name, type, shape }) => total + byteSize(changes(name) ? mergedType(type) : type, shape),
    0,
  )
}
