/** The size of a merged model. It is apart from merge.ts, which loads native code, so that hosts can import it. */
import { blockSize, byteSize, GgmlType } from '../../formats/ggml-types'
import type { Gguf } from '../../formats/gguf'

/** Rounding back to 4 bits can erase a fine-tune, so a quantized tensor that the adapter changes is stored as Q8_0. */
export const mergedType = (stored: number) => (blockSize(stored) === 1 ? stored : GgmlType.Q8_0)

export function mergedBytes(gguf: Gguf, adapter: Gguf): number {
  const changes = (name: string) => adapter.tensors.has(`${name}.lora_a`)
  return [...gguf.tensors.values()].reduce(
    (total, { name, type, shape }) => total + byteSize(changes(name) ? mergedType(type) : type, shape),
    0,
  )
}
