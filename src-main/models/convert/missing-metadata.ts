/**
 * Some GGUF files that Ollama publishes lack keys that llama.cpp reads, because Ollama supplies the values as it loads
 * them. Any other program would silently use wrong defaults, so Whetstone trains a copy that has the keys.
 */
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Gguf } from '../../formats/gguf'
import { copyGguf } from '../../formats/gguf-copy'
import { findFamily } from '../families/registry'
import type { Metadata } from './plan'

export function missingMetadata(gguf: Gguf): Metadata {
  return findFamily(gguf.string('general.architecture') ?? '')?.missingMetadata?.(gguf) ?? {}
}

export const lacksMetadata = (gguf: Gguf) => Object.keys(missingMetadata(gguf)).length > 0

/** Writes a copy of the file that has the missing keys. Its tensors are unchanged. */
export function writeCompleted(gguf: Gguf, out: string, call: Partial<CallContext<Progress>>): Promise<void> {
  return copyGguf([gguf], out, { ...gguf.metadata(), ...missingMetadata(gguf) }, 'Copying the model', call)
}
