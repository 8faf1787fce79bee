/** Writes the picture encoder of a Hugging Face folder as an mmproj file, which stock llama.cpp loads. */
import { basename } from 'node:path'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { writeAtomically } from '../../formats/atomic'
import { GgmlType } from '../../formats/ggml-types'
import { type TensorToWrite, writeGguf } from '../../formats/gguf'
import { ggml } from '../../tensor/ggml/functions'
import { matchWeights } from '../convert/checkpoint'
import { convertWeight, writtenShape } from '../convert/convert-weight'
import { fileTypes } from '../convert/file-types'
import { unsupported } from '../convert/folder'
import { visionNameOf } from '../convert/multimodal'
import { text, u32 } from '../convert/plan'
import { planMmproj } from './plan-mmproj'

interface Options extends Partial<CallContext<Progress>> {
  /** The type of the matrices. The kernels multiply F16 as fast as any quantized type, and it loses almost nothing. */
  precision?: 'f16' | 'f32' | undefined
  name?: string | undefined
}

function toHalves(floats: Uint8Array): Uint8Array {
  const halves = new Uint8Array(floats.length / 2)
  ggml().quantize(GgmlType.F16, floats, halves, 0, 1, floats.length / 4, null)
  return halves
}

/** Writes `out` atomically. It loads ggml, so it must run in a worker. */
export async function convertMmproj(folder: string, out: string, options: Options = {}): Promise<void> {
  const { precision = 'f16', name = basename(folder), signal, report } = options
  const plan = await planMmproj(folder)
  if (!plan) throw unsupported('it has no picture encoder of a known family')
  const weights = await matchWeights(folder, plan, visionNameOf)
  const tensors = weights.map((weight, index): TensorToWrite => {
    const shape = writtenShape(weight)
    const isWide = precision === 'f32' || shape.length === 1 || weight.isWide
    async function* data() {
      for await (const floats of convertWeight(weight, GgmlType.F32)) {
        signal?.throwIfAborted()
        yield isWide ? floats : toHalves(floats)
      }
      report?.({ label: 'Converting the picture encoder', done: index + 1, total: weights.length, unit: 'tensors' })
    }
    return { name: weight.to, type: isWide ? GgmlType.F32 : GgmlType.F16, shape: shape.toReversed(), data }
  })
  for (const [name, values] of Object.entries(plan.computed)) {
    tensors.push({ name, type: GgmlType.F32, shape: [values.length], data: () => new Uint8Array(values.buffer) })
  }
  const metadata = { ...plan.metadata, 'general.name': text(name), 'general.file_type': u32(fileTypes[precision]) }
  await writeAtomically(out, (temporary) => writeGguf(temporary, metadata, tensors))
}
