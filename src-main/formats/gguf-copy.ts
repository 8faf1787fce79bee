import type { Progress } from '../contract/progress'
import type { CallContext } from '../contract/protocol'
import { readPieces } from './files'
import { type Gguf, type GgufValue, writeGguf } from './gguf'

/** Writes the tensors of one or more GGUF files, unchanged, into one file with the given metadata. */
export function copyGguf(
  sources: readonly Gguf[],
  out: string,
  metadata: Record<string, GgufValue>,
  label: string,
  { signal, report }: Partial<CallContext<Progress>>,
): Promise<void> {
  const stored = sources.flatMap(({ path, tensors }) => [...tensors.values()].map((tensor) => ({ ...tensor, path })))
  const tensors = stored.map((tensor, index) => ({
    ...tensor,
    async *data() {
      signal?.throwIfAborted()
      yield* readPieces(tensor.path, tensor.offset, tensor.bytes)
      report?.({ label, done: index + 1, total: stored.length, unit: 'tensors' })
    },
  }))
  return writeGguf(out, metadata, tensors)
}
