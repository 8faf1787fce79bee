/** `general.file_type`, llama.cpp's name for the mix of tensor types in a file. */
import { basename } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import type { Quant } from '../../contract/model'
import { blockSize, typeName } from '../../formats/ggml-types'
import type { Gguf } from '../../formats/gguf'

// prettier-ignore
export const fileTypes = {
  f32: 0, f16: 1, q4_0: 2, q4_1: 3, q8_0: 7, q5_0: 8, q5_1: 9, q2_k: 10, q3_k_s: 11, q3_k_m: 12, q3_k_l: 13,
  q4_k_s: 14, q4_k_m: 15, q5_k_s: 16, q5_k_m: 17, q6_k: 18, iq2_xxs: 19, iq2_xs: 20, q2_k_s: 21, iq3_xs: 22,
  iq3_xxs: 23, iq1_s: 24, iq4_nl: 25, iq3_s: 26, iq3_m: 27, iq2_s: 28, iq2_m: 29, iq4_xs: 30, iq1_m: 31, bf16: 32,
  tq1_0: 36, tq2_0: 37, mxfp4_moe: 38, nvfp4: 39, q1_0: 40, q2_0: 41,
}

export const quantizedTensors = (gguf: Gguf) => [...gguf.tensors.values()].filter(({ type }) => blockSize(type) > 1)

/** The quantization that a file states, such as `q4_k_m`, or else the tensor type that holds most of its bytes. */
export function quantOf(gguf: Gguf): string {
  const stated = gguf.number('general.file_type')
  const label = Object.entries(fileTypes).find(([, id]) => id === stated)
  if (label) return label[0]
  const bytesOfType = new Map<number, number>()
  for (const { type, bytes } of gguf.tensors.values()) bytesOfType.set(type, (bytesOfType.get(type) ?? 0) + bytes)
  const [largest] = [...bytesOfType].sort((a, b) => b[1] - a[1])
  return largest ? typeName(largest[0]).toLowerCase() : 'unknown'
}

/** Refuses a file that is already quantized, since quantizing it again would add a second rounding error. */
export function refuseRequantizing(gguf: Gguf, quant: Quant): void {
  if (quantizedTensors(gguf).length === 0) return
  throw new WhetstoneError(
    'bad_request',
    `${basename(gguf.path)} is already quantized (${quantOf(gguf)}), and is not converted again to ${quant}.`,
    `Leave the quantization unset to use it as it is, or add the original model to get ${quant}.`,
  )
}
