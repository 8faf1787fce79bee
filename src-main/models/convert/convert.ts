import { rm, stat } from 'node:fs/promises'
import type { Quant } from '../../contract/model'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { writeAtomically } from '../../formats/atomic'
import { readGguf } from '../../formats/gguf'
import { quantizedTensors, refuseRequantizing } from './file-types'
import { convertFolder } from './from-safetensors'
import { quantize } from './quantize'

export interface Conversion {
  /** A Hugging Face folder, or a GGUF file that is not quantized. */
  source: string
  quant: Quant
  out: string
  threads: number
  /** The file's `general.name`. The default is the folder's name. */
  name?: string | undefined
}

/** Converts and quantizes a model, and writes `out` atomically. It loads llama.cpp, so it must run in a worker. */
export async function convert(
  { source, quant, out, threads, name }: Conversion,
  { signal, report }: Partial<CallContext<Progress>> = {},
): Promise<void> {
  const isFolder = (await stat(source)).isDirectory()
  if (!isFolder) refuseRequantizing(await readGguf(source), quant)

  await writeAtomically(out, async (temporary) => {
    if (isFolder && quant === 'f32') return convertFolder(source, temporary, { precision: 'f32', name, signal, report })
    // The quantizer reads only GGUF.
    const unquantized = `${temporary}.source`
    try {
      if (isFolder) await convertFolder(source, unquantized, { precision: 'stored', name, signal, report })
      const input = isFolder ? unquantized : source
      // Experts that were published in MXFP4 stay in it, since any other small type would round them again.
      const kept = quantizedTensors(await readGguf(input))
      await quantize(input, temporary, { quant, threads, types: kept, fromQuantized: kept.length > 0, report })
      signal?.throwIfAborted()
    } finally {
      await rm(unquantized, { force: true })
    }
  })
}
