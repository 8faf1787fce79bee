/** Calls llama.cpp's quantizer, so that the result equals that of `llama-quantize`. It runs only in workers. */
import koffi from 'koffi'
import { WhetstoneError } from '../../contract/errors'
import type { Quant } from '../../contract/model'
import type { Progress } from '../../contract/progress'
import { GgmlType } from '../../formats/ggml-types'
import { loadLibraries, wrongLlamaVersion } from '../../tensor/ggml/libraries'
import { captureLog } from '../../tensor/ggml/llama-log'
import { fileTypes } from './file-types'

/** How much of one tensor the quantizer holds at a time. Its default is 8 GiB. */
const BUFFER_BYTES = 2 ** 28

/** `llama_model_tensor_override` in llama.h. A list of them ends with a null pattern. */
const Override = koffi.struct({ pattern: 'const char *', type: 'int' })

/** `llama_model_quantize_params` in llama.h. */
const Params = koffi.struct({
  nthread: 'int32_t',
  ftype: 'int',
  output_tensor_type: 'int',
  token_embedding_type: 'int',
  allow_requantize: 'bool',
  quantize_output_tensor: 'bool',
  only_copy: 'bool',
  pure: 'bool',
  keep_split: 'bool',
  dry_run: 'bool',
  imatrix: 'void *',
  kv_overrides: 'void *',
  tt_overrides: koffi.pointer(Override),
  prune_layers: 'void *',
  max_buf_size: 'size_t',
})

export interface QuantizeOptions {
  quant: Quant
  threads: number
  fromQuantized?: boolean
  /** The types of particular tensors. One that has its type already is copied. F16 ignores these. */
  types?: readonly { name: string; type: number }[]
  report?: ((progress: Progress) => void) | undefined
}

/**
 * Quantizes a GGUF file. Only ending the process cancels it. It reads progress from llama.cpp's global log callback, so
 * run one at a time.
 */
export async function quantize(
  source: string,
  out: string,
  { quant, threads, fromQuantized = false, types = [], report }: QuantizeOptions,
) {
  const { llama } = loadLibraries('cpu')
  const defaults = llama.func('llama_model_quantize_default_params', Params, [])() as Record<string, unknown>
  const run = llama.func('llama_model_quantize', 'uint32_t', ['const char *', 'const char *', koffi.pointer(Params)])
  checkLayout(defaults)
  const overrides = types.map(({ name, type }) => ({ pattern: `^${name.replaceAll('.', '\\.')}$`, type }))
  const params = {
    ...defaults,
    nthread: threads,
    ftype: fileTypes[quant],
    allow_requantize: fromQuantized,
    tt_overrides: [...overrides, { pattern: null, type: 0 }],
    max_buf_size: BUFFER_BYTES,
  }

  let reason = 'no reason was given'
  using _log = captureLog((line) => {
    const [, current, total] = /^\[\s*(\d+)\/\s*(\d+)\]/.exec(line) ?? []
    if (total) report?.({ label: 'Quantizing', done: Number(current), total: Number(total), unit: 'tensors' })
    reason = /failed to quantize: (.*)/.exec(line)?.[1] ?? reason
  })
  const status = await new Promise((resolve, reject) => {
    run.async(source, out, params, (error: Error | null, result: number) => (error ? reject(error) : resolve(result)))
  })
  if (status !== 0) throw explain(reason, quant)
}

/** Checks that `Params` matches the loaded llama.cpp: if a field had moved, it would not read as its known default. */
function checkLayout(defaults: Record<string, unknown>): void {
  const unset = Math.max(...Object.values(GgmlType)) + 1
  const expected = { token_embedding_type: unset, allow_requantize: false, quantize_output_tensor: true, imatrix: null }
  if (Object.entries(expected).some(([field, value]) => defaults[field] !== value)) throw wrongLlamaVersion()
}

function explain(reason: string, quant: Quant): WhetstoneError {
  if (/iostream|ios_base|basic_ios/.test(reason)) {
    const message = 'The quantized model could not be written. The disk is probably full.'
    return new WhetstoneError('disk_full', message, 'Free some space and try again.')
  }
  const message = `llama.cpp could not quantize the model to ${quant}: ${reason}.`
  if (/bad_alloc/.test(reason))
    return new WhetstoneError('out_of_memory', message, 'Close other programs and try again.')
  const hint = /invalid data|validation/.test(reason)
    ? 'Its weights hold NaN or infinity, or are too large for this type. Use another copy of the model.'
    : 'Try another quantization, or add a GGUF file of this model.'
  return new WhetstoneError('bad_model', message, hint)
}
