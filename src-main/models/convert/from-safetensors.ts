import { basename } from 'node:path'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { GgmlType, typeName } from '../../formats/ggml-types'
import { type TensorToWrite, writeGguf } from '../../formats/gguf'
import { matchWeights, type Weight } from './checkpoint'
import { convertWeight, writtenShape } from './convert-weight'
import { fileTypes } from './file-types'
import { text, u32 } from './plan'
import { planConversion } from './plan-conversion'
import { tokenizerMetadata } from './tokenizer'

export interface FolderOptions extends Partial<CallContext<Progress>> {
  /** Whether matrices are widened to F32, or kept as they are stored. Neither loses a bit. MXFP4 is always kept. */
  precision: 'f32' | 'stored'
  name?: string | undefined
}

/** Writes a Hugging Face folder as a GGUF file, a few megabytes at a time. */
export async function convertFolder(folder: string, out: string, options: FolderOptions): Promise<void> {
  const { precision, name = basename(folder), signal, report } = options
  const plan = await planConversion(folder)
  const weights = await matchWeights(folder, plan)
  const tokenizer = await tokenizerMetadata(folder, plan.vocabularySize, name, plan.pieces)

  const stacks = new Map<string, Weight[]>()
  for (const weight of weights) stacks.set(weight.to, [...(stacks.get(weight.to) ?? []), weight])
  const tensors = [...stacks].map(([name, stack], index): TensorToWrite => {
    const first = stack[0]!
    const [shape, { source }] = [writtenShape(first), first]
    // Vectors are F32 because ggml's element-wise operations require it. A stack of mixed types is widened too.
    const isWide =
      shape.length === 1 || first.isWide || first.map || stack.some((each) => each.source.type !== source.type)
    const type = (precision === 'f32' && !first.scales) || isWide ? GgmlType.F32 : source.type
    async function* data() {
      for (const weight of stack) {
        for await (const piece of convertWeight(weight, type)) {
          signal?.throwIfAborted()
          yield piece
        }
      }
      report?.({ label: 'Converting', done: index + 1, total: stacks.size, unit: 'tensors' })
    }
    return { name, type, shape: [...shape.toReversed(), ...(stack.length > 1 ? [stack.length] : [])], data }
  })
  const fileType = typeName(tensors[0]!.type).toLowerCase() as 'f32' | 'f16' | 'bf16'
  for (const [name, values] of Object.entries(plan.computed)) {
    tensors.push({ name, type: GgmlType.F32, shape: [values.length], data: () => new Uint8Array(values.buffer) })
  }
  const general = {
    'general.type': text('model'),
    'general.name': text(name),
    'general.file_type': u32(fileTypes[fileType]),
  }
  await writeGguf(out, { ...plan.metadata, ...general, ...tokenizer }, tensors)
}
